"""Draw a path; paint rewards and keep-outs."""

import numpy as np
from scipy.spatial import KDTree
from viser import GuiSliderHandle

from zs_robot.console.desk import Desk
from zs_robot.console.marks import NOWHERE
from zs_robot.console.tools.tool import Tool
from zs_robot.tasks.kinds import Overlay, Path, RewardSamples

_BACKGROUND = 1500  # samples of the places that have not been painted
_KEEP_OUT_SPACING = 0.04  # of the robot's reach


class PathTool(Tool):
    """Parts of a stroke that are out of reach follow the edge of the workspace."""

    name, hint = "Path", "Draw on the sheet. The robot sets off when you let go."

    def pen(self, stroke: np.ndarray) -> None:
        """Send the path. A mere click is none."""
        if len(stroke) > 1:
            self.desk.remote.send(Path(self.desk.body.pull_in(stroke)))


class RewardTool(Tool):
    """Each stroke adds a ridge to the reward, which falls off as a Gaussian of the brush's size."""

    name, hint = "Reward", "Paint on the sheet. Strokes add up, and the robot seeks the best place."

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        gui = desk.server.gui
        self._size = _add_brush(desk)
        self._worth = gui.add_slider("Worth", -1.0, 1.0, 0.1, 1.0, marks=((0, "0"),))
        gui.add_button("Start afresh", color="gray").on_click(desk.later(self._clear))
        self._strokes: list[tuple[KDTree, float, float]] = []
        self._places = [desk.body.survey(_BACKGROUND)]

    def pen(self, stroke: np.ndarray) -> None:
        """Send samples of all the strokes so far, closer together near them."""
        size = self._size.value
        self._strokes.append((KDTree(stroke), size, self._worth.value))
        self._places += [stroke[::3], _around(stroke, 2.2 * size, 0.5 * size, self.desk.body.flat)]
        points = np.unique(np.concatenate(self._places).round(3), axis=0)
        rewards = sum(
            worth * np.exp(-0.5 * (line.query(points)[0] / width) ** 2)
            for line, width, worth in self._strokes
        )
        self.desk.remote.send(RewardSamples(points, np.round(rewards, 4)))

    def _clear(self, _: object) -> None:
        self._strokes, self._places = [], [self.desk.body.survey(_BACKGROUND)]
        self.desk.remote.cancel()


class KeepOutTool(Tool):
    """It adds to the overlay in force, whoever sent that."""

    name, hint = "Keep-out", "Paint places to stay out of, in every task. They are soft, not walls."

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._size = _add_brush(desk)
        desk.server.gui.add_button("Clear keep-outs", color="gray").on_click(
            desk.later(lambda _: desk.remote.send(Overlay(NOWHERE, [])))
        )

    def pen(self, stroke: np.ndarray) -> None:
        """Make the places within the brush's size as bad as a task's worst."""
        body, earlier = self.desk.body, self.desk.asked.overlay or Overlay(NOWHERE, [])
        points = _around(stroke, self._size.value, _KEEP_OUT_SPACING * body.robot.reach, body.flat)
        positions = np.concatenate([points.round(3), earlier.positions])
        rewards = np.append(np.full(len(points), -1.0), earlier.rewards)
        positions, first = np.unique(positions, axis=0, return_index=True)
        self.desk.remote.send(Overlay(positions, rewards[first]))


def _add_brush(desk: Desk) -> GuiSliderHandle[float]:
    least, usual, most = (desk.body.robot.reach * np.array([0.06, 0.15, 0.35])).round(2).tolist()
    return desk.server.gui.add_slider("Brush (m)", max(least, 0.01), most, 0.01, usual, marks=())


def _around(stroke: np.ndarray, radius: float, spacing: float, flat: bool) -> np.ndarray:
    """The points of a lattice that are within `radius` of a stroke."""
    lower, upper = (stroke.min(0) - radius) // spacing, (stroke.max(0) + radius) // spacing + 1
    axes = [np.arange(low, high) for low, high in zip(lower, upper, strict=True)]
    lattice = spacing * np.stack(np.meshgrid(*axes[:2], [0] if flat else axes[2]), -1).reshape(
        -1, 3
    )
    return lattice[KDTree(stroke).query(lattice)[0] <= radius]
