"""Draw a path; paint rewards and keep-outs."""

import numpy as np
from scipy.spatial import KDTree

from zs_robot.console.context import Context
from zs_robot.console.fields import SliderField
from zs_robot.console.marks import NOWHERE
from zs_robot.console.tools.tool import Tool
from zs_robot.errors import InputError
from zs_robot.tasks.task_file import TaskFile
from zs_robot.tasks.types import Overlay, Path, RewardSamples

_BACKGROUND = 1500  # samples of the places that have not been painted
_KEEP_OUT_SPACING = 0.04  # of the robot's reach
_NEIGHBOURS = 4  # samples between which a reward is interpolated


class PathTool(Tool):
    """Parts of a stroke that are out of reach follow the edge of the workspace."""

    name, hint = "Path", "Draw on the sheet. The robot sets off when you let go."

    def pen(self, stroke: np.ndarray) -> None:
        """Send the path. A mere click is none."""
        if len(stroke) > 1:
            self.desk.start(TaskFile(Path(self.trace(stroke))))

    def trace(self, stroke: np.ndarray) -> np.ndarray:
        """The stroke, pulled into the workspace."""
        return self.desk.body.pull_in(stroke)


class RewardTool(Tool):
    """Each stroke adds a Gaussian ridge to the reward in force, whoever sent that.

    It keeps no strokes, so one that was refused or cancelled cannot come back.
    """

    name, hint = "Reward", "Paint on the sheet. Strokes add up, and the robot seeks the best place."

    def __init__(self, desk: Context) -> None:
        super().__init__(desk)
        self._size = _add_brush(desk)
        self._worth = SliderField(desk, "Worth", 1.0, (-1.0, 1.0), 0.1)
        afresh = desk.server.gui.add_button("Start afresh", color="gray")
        afresh.on_click(desk.later(lambda _: desk.remote.cancel()))
        self._unit = 1.0  # the reward that a Worth of 1 adds
        self._painted: tuple[np.ndarray, ...] = ()  # the rewards before and after the last stroke

    def pen(self, stroke: np.ndarray) -> None:
        """Send the samples in force, and more of them near the stroke."""
        desk, size, worth = self.desk, self._size.read(), self._worth.read()
        if desk.watch.has_task and desk.asked.missed and desk.watch.status.get("source") != "tour":
            raise InputError("a stroke would replace a task unknown here: press Start afresh")
        near = np.vstack([stroke[::3], _around(stroke, 2.2 * size, 0.5 * size, desk.body.flat)])
        near = np.unique(near.round(3), axis=0)
        if isinstance(earlier := desk.task, RewardSamples):
            if not any(np.array_equal(earlier.rewards, known) for known in self._painted):
                self._unit = float(np.ptp(earlier.rewards))
            points, before = _refined(earlier, near)
        else:
            points = np.unique(np.vstack([desk.body.survey(_BACKGROUND).round(3), near]), axis=0)
            self._unit, before, earlier = 1.0, np.zeros(len(points)), None
        ridge = worth * np.exp(-0.5 * (KDTree(stroke).query(points)[0] / size) ** 2)
        reward = RewardSamples(points, before + self._unit * ridge.round(4))
        desk.start(TaskFile(reward))
        self._painted = (reward.rewards, earlier.rewards) if earlier else (reward.rewards,)


class KeepOutTool(Tool):
    """It adds to the overlay in force, whoever sent that."""

    name, hint = "Keep-out", "Paint places to stay out of, in every task. They are soft, not walls."

    def __init__(self, desk: Context) -> None:
        super().__init__(desk)
        self._size = _add_brush(desk)
        desk.server.gui.add_button("Clear keep-outs", color="gray").on_click(
            desk.later(lambda _: self._send(Overlay(NOWHERE, [])))
        )

    def pen(self, stroke: np.ndarray) -> None:
        """Make the places within the brush's size as bad as a task's worst."""
        body, earlier = self.desk.body, self.desk.asked.overlay or Overlay(NOWHERE, [])
        points = _around(stroke, self._size.read(), _KEEP_OUT_SPACING * body.robot.reach, body.flat)
        positions = np.concatenate([points.round(3), earlier.positions])
        rewards = np.append(np.full(len(points), -1.0), earlier.rewards)
        positions, first = np.unique(positions, axis=0, return_index=True)
        self._send(Overlay(positions, rewards[first]))

    def _send(self, overlay: Overlay) -> None:
        self.desk.remote.send(overlay)
        self.desk.asked.overlay = overlay  # the next stroke may come before this is overheard


def _add_brush(desk: Context) -> SliderField:
    least, usual, most = (desk.body.robot.reach * np.array([0.06, 0.15, 0.35])).round(2).tolist()
    return SliderField(desk, "Brush (m)", usual, (max(least, 0.01), most), 0.01)


def _refined(reward: RewardSamples, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A reward's positions and values, with those at `points` added by inverse distance."""
    ranks = np.arange(min(_NEIGHBOURS, len(reward.rewards))) + 1
    distances, nearest = KDTree(reward.positions).query(points, ranks)
    new = distances[:, 0] > 1e-6
    weights = distances[new] ** -2
    values = (weights * reward.rewards[nearest[new]]).sum(1) / weights.sum(1)
    return np.vstack([reward.positions, points[new]]), np.append(reward.rewards, values)


def _around(stroke: np.ndarray, radius: float, spacing: float, flat: bool) -> np.ndarray:
    """The points of a lattice that are within `radius` of a stroke."""
    lower, upper = (stroke.min(0) - radius) // spacing, (stroke.max(0) + radius) // spacing + 1
    axes = [np.arange(low, high) for low, high in zip(lower, upper, strict=True)]
    lattice = spacing * np.stack(np.meshgrid(*axes[:2], [0] if flat else axes[2]), -1).reshape(
        -1, 3
    )
    return lattice[KDTree(stroke).query(lattice)[0] <= radius]
