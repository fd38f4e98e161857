"""Objectives and setpoints: the tasks of an arm or a base, encoded for one model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from zs_robot.arrays import Array, norm
from zs_robot.fb.tracing import TracedFunction
from zs_robot.reaching.model.backward import ORIENTATION_FEATURES
from zs_robot.reaching.model.networks import Latent
from zs_robot.reaching.tasks.inference import Inference, goal_reward, latent_at
from zs_robot.reaching.tasks.named_reward import Origin
from zs_robot.reaching.tasks.search import Reward
from zs_robot.reaching.tasks.zones import Zones


class PositionReward(NamedTuple):
    """A reward of the position, and one of the points (3,) where it is highest."""

    reward: Reward
    best: np.ndarray


@dataclass(frozen=True, eq=False)
class Setpoint:
    """A task's present target: its reward, z_R and best points."""

    vector: np.ndarray
    """(1, d) w: the reward's regression on B, in units of its range."""
    latent: Latent
    """z_R, as a batch of one."""
    reward: Reward
    """The true reward of the tool's position, in the same units."""
    reference_rewards: np.ndarray
    """(m,) that reward at the model's reference states."""
    points: np.ndarray
    """(k, 3) the equally good places where it is highest."""
    goal: np.ndarray | None = None
    """The position that the user named, if any. An overlay may put `points` elsewhere."""
    orientation: np.ndarray | None = None
    """(3, 3) the tool's axes there, if they matter."""
    good_reward: float = np.inf
    """The reward at which the task counts as reached, wherever the tool is."""
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(3))
    """The velocity of `goal` along a path, in m/s."""
    ahead: np.ndarray | None = None
    """(n, 3) a path that is about to be followed from `goal`."""
    ahead_orientations: np.ndarray | None = None
    """(n, 3, 3) the tool's axes along `ahead`, if the path gives them."""
    angular_velocity: np.ndarray = field(default_factory=lambda: np.zeros(3))
    """The angular velocity of `orientation` along a path, in rad/s."""
    keep_out: Callable[[np.ndarray], np.ndarray] | None = None
    """Whether each of points (n, 3) is in a zone that the tool must not enter."""
    on_path: bool = False
    """Whether the tool is following a path, which it must not leave to find a better posture."""
    activity: str = ""
    """The task's current stage, for as long as arriving at `points` would not finish it."""
    max_speed: float = np.inf
    """The tool's speed limit in m/s. At 0 the robot brakes and holds, and the task runs on."""
    shortfall: str = ""
    """Why `points` is less than was asked for, if it is. Arriving then ends `blocked`."""
    policy_slack: float = 0.0
    """How far below `good_reward` still counts as done in `policy` mode, which blurs rewards."""
    remark: str = ""
    """The status's `detail` once the task is `reached`."""
    endless: bool = False
    """Whether the task has no place to rest at, so that it is neither reached nor stalled."""
    zones: tuple[Zones, ...] = ()
    """The penalised samples behind `keep_out`."""
    posture: Any = None
    """An arm's `PostureTask`, if the reward is of more than the position or is constrained.

    `reward` then holds the other features at their best values.
    """
    explained: float | None = None
    """The explained variance, where it is not that of `reference_rewards`."""

    @property
    def task_vector(self) -> np.ndarray:
        """z_R (d,)."""
        return self.latent.task_vector[0]

    def nearest(self, point: np.ndarray) -> np.ndarray:
        """The best point that is nearest to `point`."""
        if len(self.points) == 1:
            return self.points[0]
        return self.points[np.linalg.norm(self.points - point, axis=1).argmin()]

    def explained_variance(self, inference: Inference) -> float:
        """The share of the reward's variance over ρ that B·w accounts for."""
        if self.explained is not None:
            return self.explained
        fitted = self.vector
        if self.zones:  # which `vector` deepens on purpose
            fitted = inference.from_rewards(self.reference_rewards[None].astype(np.float32))
        residual = np.var(self.reference_rewards - inference.reconstruct(fitted)[0])
        turning = np.sum(self.vector[0, -ORIENTATION_FEATURES:] ** 2)  # which B holds exactly
        return max(0.0, 1 - float(residual / (np.var(self.reference_rewards) + turning + 1e-30)))


class Objective:
    """An encoded task with a fixed setpoint. Paths and searches override `advance`."""

    origin: Origin | None = None
    """Where a reward came from, so that it can be encoded again under another constraint."""

    def __init__(self, setpoint: Setpoint) -> None:
        self.setpoint = setpoint

    def advance(self, tool: np.ndarray, lag: float, period: float) -> None:
        """Move the setpoint on by one tick. `lag` is the tool's error in m, or inf in a detour."""

    def continue_from(self, earlier: "Objective") -> None:
        """Take over the progress of `earlier`: the same task, before its frame moved."""

    def same_as(self, other: "Objective") -> bool:
        """Whether both ask for the same motion, rounding aside."""
        ours, theirs = self.setpoint, other.setpoint
        return (
            type(self) is type(other)
            and ours.points.shape == theirs.points.shape
            and np.allclose(ours.points, theirs.points, rtol=0, atol=1e-6)
            and np.allclose(_identity(ours), _identity(theirs), rtol=0, atol=1e-6)
        )


def _identity(setpoint: Setpoint) -> np.ndarray:
    """Numbers that tell tasks apart. A reward's z_R does not, as it favours the nearest peak."""
    turn = setpoint.vector[0, -ORIENTATION_FEATURES:]
    return np.concatenate([setpoint.reference_rewards / 100, turn])


def point_setpoint(
    point: np.ndarray, inference: Inference, turn: np.ndarray | None = None
) -> Setpoint:
    """The setpoint for the tool at `point`, with the axes `turn` (3, 3) if those are given."""
    peak = point[None].astype(np.float32)
    vector = inference.from_goals(peak, None if turn is None else turn[None].astype(np.float32))
    latent = latent_at(peak, vector / norm(vector), inference.backward)
    return _setpoint_at(point, turn, vector, latent, inference)


class PointEncoder:
    """`point_setpoint`, compiled for a goal that moves in every tick. It is not thread-safe."""

    def __init__(self, inference: Inference) -> None:
        def encode(peak: Array, axes: Array) -> Array:
            vector = inference.from_goals(peak, axes)
            latent = latent_at(peak, vector / norm(vector), inference.backward)
            return np.concatenate([vector, latent.task_vector, latent.peak_features])

        self._inference, self._free = inference, np.zeros((1, 3, 3))
        self._encode = TracedFunction(encode, [inference.references[:1], self._free])

    def __call__(self, point: np.ndarray, turn: np.ndarray | None) -> Setpoint:
        """The setpoint for the tool at `point`, with the axes `turn` (3, 3) if those are given."""
        rows = self._encode(point, self._free if turn is None else turn)
        latent = Latent(rows[1:2], point[None].astype(np.float32), rows[2:])
        return _setpoint_at(point, turn, rows[:1], latent, self._inference)


def _setpoint_at(
    point: np.ndarray,
    turn: np.ndarray | None,
    vector: np.ndarray,
    latent: Latent,
    inference: Inference,
) -> Setpoint:
    def reward(points: np.ndarray) -> np.ndarray:
        return goal_reward(norm(points - point)[..., 0], np)

    return Setpoint(vector, latent, reward, inference.goal_rewards(point), point[None], point, turn)
