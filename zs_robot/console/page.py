"""The scene and the panel for one model."""

from zs_robot.console.charts import Health, Settings
from zs_robot.console.context import Context
from zs_robot.console.heatmap_view import HeatView
from zs_robot.console.scene import SceneView
from zs_robot.console.task_files import TaskFiles
from zs_robot.console.tools.teaching import Demonstrators
from zs_robot.console.tools.toolbox import Toolbox
from zs_robot.console.training import Training

_WIDTH = 350  # pixels


class Page:
    """It replaces whatever the server showed before."""

    def __init__(self, desk: Context) -> None:
        self.desk, gui = desk, desk.server.gui
        desk.server.scene.reset()
        gui.reset()
        gui.configure_theme(dark_mode=True, show_logo=False, show_share_button=False)
        gui.set_panel_label("Console")
        gui.main_panel.dock_right()
        gui.main_panel.set_width(_WIDTH)
        self._training = Training(gui, desk.watch)
        toolbox, demonstrators = Toolbox(desk), Demonstrators(desk)
        with gui.add_folder("Heat maps"):
            self._heat = HeatView(desk, toolbox.sheet)
        with gui.add_folder("Runtime"):
            settings, health = Settings(desk), Health(desk)
        with gui.add_folder("Task file"):
            TaskFiles(desk)
        self._parts = (SceneView(desk), toolbox, demonstrators, settings, health, self._heat)

    def refresh(self) -> None:
        """Follow the robot and its task, and draw them if anyone is looking."""
        desk = self.desk
        desk.body.refresh(desk.watch)
        desk.asked.refresh(desk.watch.status, desk.body.frames.place)
        self._training.refresh()
        if desk.server.get_clients():
            with desk.server.atomic():
                for part in self._parts:
                    part.refresh()

    def close(self) -> None:
        """End its worker."""
        self._heat.close()
