"""A base's objectives, in the odometry's frame."""

from dataclasses import dataclass

import numpy as np

from zs_robot.kinds.diff_drive.tasks.reward_map import RewardLayer
from zs_robot.reaching.tasks.feedback import FeedbackObjective, IsFree
from zs_robot.reaching.tasks.inference import Inference, goal_reward
from zs_robot.reaching.tasks.named_reward import Origin
from zs_robot.reaching.tasks.search import Reward
from zs_robot.reaching.workspace import Box, Workspace
from zs_robot.robots.poses import placed_by, point_at, seen_from

_SEARCHED = 0.85  # of the window
_PATIENCE = 2.0  # times an arm's, since a base turns before it drives


@dataclass(frozen=True, eq=False)
class Destination:
    """A task's present target on the floor."""

    points: np.ndarray
    """(k, 3) equally good places."""
    goal: np.ndarray | None = None
    """The position that the user named, if any."""
    heading: float | None = None
    reward: Reward | None = None
    """The task's reward, in units of its range. None is a cone around the first of `points`."""
    penalties: RewardLayer | None = None
    """The depth of that reward's local dips, which the base steers clear of."""
    activity: str = ""
    on_path: bool = False
    """Whether `points` is the next stretch of a path, and not merely a place to get to."""
    speed: float = np.inf
    max_speed: float = np.inf
    shortfall: str = ""
    remark: str = ""
    endless: bool = False
    """`max_speed`, `shortfall`, `remark` and `endless` are as in `Setpoint`."""

    def rewards(self, points: np.ndarray) -> np.ndarray:
        """The rewards (n,) at points (n, 3)."""
        if self.reward:
            return self.reward(points)
        return goal_reward(np.linalg.norm(points - self.points[0], axis=1), np)


class DriveObjective:
    """An encoded task with a fixed destination. Paths and searches override `advance`."""

    origin: Origin | None = None
    """Where a reward came from, so that it can be encoded again under another constraint."""

    def __init__(self, destination: Destination) -> None:
        self.destination = destination

    def advance(self, pose: np.ndarray, is_free: IsFree, period: float) -> None:
        """Move the destination on by one tick."""

    def continue_from(self, earlier: "DriveObjective") -> None:
        """Take over the progress of `earlier`: the same task, before its frame moved."""

    def same_as(self, other: "DriveObjective") -> bool:
        """Whether both ask for the same motion, rounding aside."""
        ours, theirs = self.destination, other.destination
        if type(self) is not type(other) or ours.points.shape != theirs.points.shape:
            return False
        if ours.heading is None or theirs.heading is None:
            alike = ours.heading is theirs.heading
        else:
            alike = np.cos(ours.heading - theirs.heading) > 1 - 1e-12
        return bool(
            alike
            and ours.penalties == theirs.penalties
            and np.abs(ours.points - theirs.points).max() < 1e-6
        )


class DriveFeedbackObjective(DriveObjective):
    """A search by feedback, in the model's window around the pose of the first score."""

    def __init__(
        self, inference: Inference, window: float, pose: np.ndarray, reward: float
    ) -> None:
        radius = _SEARCHED * window
        disc = Workspace(
            centre=(0, 0, 0),
            min_radius=0,
            max_radius=radius,
            min_height=-1e-4,
            box=Box(lower=(-radius, -radius, -1e-4), upper=(radius, radius, 1e-4)),
        )
        self._anchor = pose
        self._search = FeedbackObjective(inference, disc, np.zeros(3), reward, _PATIENCE)
        super().__init__(self._destination())

    def score(self, pose: np.ndarray, reward: float) -> None:
        """Record the reward of the place under `pose`."""
        self._search.score(seen_from(self._anchor, point_at(pose)), reward)

    def advance(self, pose: np.ndarray, is_free: IsFree, period: float) -> None:
        """Update the search's target, if there are new scores."""
        before = self._search.setpoint
        self._search.is_free = lambda points: is_free(point_at(placed_by(self._anchor, points)))
        self._search.advance(seen_from(self._anchor, point_at(pose)), 0.0, period)
        if self._search.setpoint is not before:
            self.destination = self._destination()

    def same_as(self, other: DriveObjective) -> bool:
        """False: each search has its own history."""
        return False

    def _destination(self) -> Destination:
        setpoint = self._search.setpoint
        return Destination(
            point_at(placed_by(self._anchor, setpoint.points)),
            activity=setpoint.activity,
            max_speed=setpoint.max_speed,
            remark=setpoint.remark,
        )
