"""Give reward feedback; pick a demonstrator."""

from functools import partial

from zs_robot.console.context import Context
from zs_robot.console.tools.tool import Tool
from zs_robot.tasks.types import Imitate

_SCORES = (("Good here", (47, 158, 68), 1.0), ("Bad here", (232, 89, 12), -1.0))


class FeedbackTool(Tool):
    """Scores flow only while a button is held, so a page that is left alone starts nothing."""

    name = "Feedback"
    hint = "Hold a button to score where the robot is. It searches outward while you hold one."

    def __init__(self, desk: Context) -> None:
        super().__init__(desk)
        for label, colour, reward in _SCORES:
            button = desk.server.gui.add_button(label, color=colour)
            button.on_hold(desk.later(partial(self._score, reward)), callback_hz=10.0)

    def _score(self, reward: float, _: object) -> None:
        self.desk.check()
        self.desk.remote.score(reward)


class Demonstrators:
    """Hidden while the runtime knows none."""

    def __init__(self, desk: Context) -> None:
        self._desk, gui = desk, desk.server.gui
        with gui.add_folder("Demonstrators", visible=False) as self._folder:
            self._name = gui.add_dropdown("Name", ("",))
            name = desk.latch(self._name)
            gui.add_button("Imitate").on_click(desk.later(lambda _: desk.start(Imitate(name()))))

    def refresh(self) -> None:
        """List the names in the status."""
        listed = self._desk.watch.status.get("demonstrators", "").split(",")
        names = tuple(dict.fromkeys(filter(None, map(str.strip, listed))))
        self._folder.visible = bool(names)
        if names and names != self._name.options:
            self._name.options = names
