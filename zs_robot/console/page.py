"""One model's page: the view of its kind of robot, among the panels that every robot has."""

from typing import Protocol

from std_msgs.msg import Header

from zs_robot.console.context import Context
from zs_robot.console.panels import (
    DemonstratorPanel,
    HealthPanel,
    SettingsPanel,
    TaskFilePanel,
    TrainingPanel,
)
from zs_robot.kinds import registry
from zs_robot.ros.messages.frames import Placement

_WIDTH = 350  # pixels


class View(Protocol):
    """The robot in the scene, with its tools and panels. A kind's `view.make_view` adds them."""

    def update(self) -> None:
        """Pose the robot from its latest messages. Called for each frame."""

    def place(self, header: Header) -> Placement:
        """Where the frame of a task's message lies. Raises InputError if that is not known."""

    def refresh(self) -> None:
        """Redraw the scene and the panels. Called for each frame while a page is open."""

    def close(self) -> None:
        """End the view's processes and publishers."""


class Page:
    """The scene and the panel. They replace whatever the server showed before."""

    def __init__(self, context: Context) -> None:
        self.context, gui = context, context.server.gui
        make_view = registry.part(context.model.robot.description.kind, "view").make_view
        context.server.scene.reset()
        context.server.scene.configure_default_lights(cast_shadow=False)
        gui.reset()
        gui.configure_theme(dark_mode=True, show_logo=False, show_share_button=False)
        gui.set_panel_label("Console")
        gui.main_panel.dock_right()
        gui.main_panel.set_width(_WIDTH)
        TaskFilePanel(context)
        self._training = TrainingPanel(gui, context.subscribers)
        self.view: View = make_view(context)
        demonstrators = DemonstratorPanel(context)
        with gui.add_folder("Runtime"):
            self._parts = (self.view, demonstrators, SettingsPanel(context), HealthPanel(context))

    def refresh(self) -> None:
        """Follow the robot and its task, and draw them if a page is open."""
        context = self.context
        self.view.update()
        context.active.refresh(context.subscribers.status, self.view.place)
        self._training.refresh()
        if context.server.get_clients():
            with context.server.atomic():
                for part in self._parts:
                    part.refresh()
