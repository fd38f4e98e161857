"""The tasks of a MuJoCo robot as z_R: formulas, reward samples, velocity commands and braking."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from zs_robot.control.pipeline import NO_POINTS, TaskEncoder
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.mujoco.inference import RECORDED, RewardInference
from zs_robot.kinds.mujoco.robot import VELOCITIES, MujocoRobot
from zs_robot.robots.features import POSITION
from zs_robot.tasks.formula import BoundFormula, Formula
from zs_robot.tasks.sampled_reward import SampledReward
from zs_robot.tasks.types import Goal, Path, RewardSamples, Velocity, not_a_task

_DECELERATION = 2.5  # m/s² or rad/s²: a gait that is stopped at once from a run trips
_ACCELERATION = 5.0  # m/s² or rad/s², more than a gait reaches
_ABRUPT = 0.8  # m/s: the largest drop in speed that a change of task may ask for at once
_BALANCE = "limited for balance: one foot can be raised, while the body is slow and nearly level"
_RECORDINGS = "limited to the values in the model's recordings"
STILL = 0.012
"""In m/s or rad/s. A peak that is slower along every axis does not travel."""


@dataclass(frozen=True, eq=False)
class EncodedTask:
    """A task with its z_R."""

    task_vector: np.ndarray
    source: BoundFormula | SampledReward | Velocity | Goal | Path
    """What was asked for, so that it can be encoded again for another speed scale."""
    speed_scale: float | None
    """The scale that z_R was inferred for. None if the task does not depend on it."""
    travels: bool
    explained_variance: float | None = None
    note: str = ""
    """How z_R departs from what was asked for, for the status."""
    points: np.ndarray = field(default_factory=lambda: NO_POINTS)


class MujocoTaskEncoder(TaskEncoder):
    """Encodes tasks for one model. The context is the `speed_scale`, which limits velocities."""

    def __init__(self, model: Model) -> None:
        self.robot, self._backward = model.robot_as(MujocoRobot), model.networks().backward
        self._inference = RewardInference(self._backward, model.weights.get(RECORDED))
        space = self._backward.space
        self._rows = {space.names[row]: row for row in np.flatnonzero(space.is_velocity)}
        self._axes = [VELOCITIES.index(name) for name in self._rows]
        self._goal = self._inference.traced_goal([*map(int, self._rows.values())])
        self.neutral = self._inference.neutral()
        """The task vector for standing still."""
        self._last_velocities, self._last_vector = [0.0, 0.0, 0.0], self.neutral

    def encode(self, task: Any, context: float | None = None) -> EncodedTask:
        """Infer z_R, with velocities within `context` times their ranges."""
        speed_scale, space = context or 1.0, self._backward.space
        if isinstance(task, EncodedTask):
            if task.speed_scale in (None, speed_scale):
                return task
            task = task.source
        if isinstance(task, Velocity):
            task_vector = self.velocity_vector(self.limited(task, speed_scale))
            return EncodedTask(task_vector, task, speed_scale, task_vector is not self.neutral)
        if isinstance(task, Goal | Path):  # the navigator gives their z_R, tick by tick
            if self._rows.keys() != {*VELOCITIES}:
                raise InputError("a goal or a path needs a floating base with vx, vy and wz")
            return EncodedTask(self.neutral, task, None, travels=True)
        if isinstance(task, Formula):
            point = [name for name in POSITION if name in space.names]
            task = task.bind(space.names, point if point[:2] == ["x", "y"] else ())
        elif isinstance(task, RewardSamples):
            task = SampledReward(space.names, space.values, task)
        elif not isinstance(task, BoundFormula | SampledReward):
            raise not_a_task(task, "Formula, RewardSamples, Velocity, Goal or Path")
        guide = task.guide if isinstance(task, BoundFormula) else None
        task_vector, explained_variance, unstable, unrecorded = self._inference.infer(
            task, task.names, speed_scale, guide
        )
        travels = max(map(abs, self.peak_velocities(task_vector))) > STILL
        scaled = speed_scale if self._rows.keys() & task.names else None
        return EncodedTask(
            task_vector,
            task,
            scaled,
            travels,
            explained_variance,
            _BALANCE * unstable or _RECORDINGS * unrecorded,
        )

    def limited(self, velocity: Velocity, speed_scale: float) -> list[float]:
        """vx, vy and wz, each within `speed_scale` times its range. A missing feature is 0."""
        if not self._rows:
            raise InputError("a velocity command needs a floating base with vx, vy or wz")
        space, limited = self._backward.space, [0.0, 0.0, 0.0]
        for name, row in self._rows.items():
            lower, upper = speed_scale * space.lower[row], speed_scale * space.upper[row]
            limited[VELOCITIES.index(name)] = float(min(max(getattr(velocity, name), lower), upper))
        return limited

    def velocity_vector(self, velocities: list[float]) -> np.ndarray:
        """z_R for vx, vy and wz. The same values again give the same array."""
        if velocities != self._last_velocities:
            values = np.array([velocities[axis] for axis in self._axes])
            self._last_velocities = velocities
            self._last_vector = self._goal(values) if any(velocities) else self.neutral
        return self._last_vector

    def peak_velocities(self, task_vector: np.ndarray) -> list[float]:
        """vx, vy and wz at the peak of B·z."""
        if task_vector is self.neutral:
            return [0.0, 0.0, 0.0]
        if task_vector is self._last_vector:
            return self._last_velocities
        peak = self.peak(task_vector)
        return [peak[name] if name in self._rows else 0.0 for name in VELOCITIES]

    def peak(self, task_vector: np.ndarray) -> dict[str, float]:
        """The value of each feature at the peak of B·z."""
        values = self._backward.describe_one(task_vector)[0].tolist()
        return dict(zip(self._backward.space.names, values, strict=True))

    def slowed(self, task: EncodedTask, max_speed: float) -> EncodedTask:
        """The task with its peak at a planar speed of at most `max_speed`, in m/s."""
        velocities = self.peak_velocities(task.task_vector)
        if (slower := within_speed(velocities, max_speed)) == velocities:
            return task
        if isinstance(task.source, Velocity | Goal | Path):
            return replace(task, task_vector=self.velocity_vector(slower))
        peak = self.peak(task.task_vector) | dict(zip(VELOCITIES, slower, strict=True))
        goal = self._inference.goal({name: peak[name] for name in task.source.names})
        return replace(task, task_vector=goal)


def within_speed(velocities: list[float], max_speed: float) -> list[float]:
    """vx, vy and wz, scaled alike so that the planar speed is at most `max_speed`."""
    speed = math.hypot(*velocities[:2])
    return velocities if speed <= max_speed else [v * max_speed / speed for v in velocities]


class Braking:
    """Slows the robot gradually for a stop, and for a task that is much slower than the last.

    The driver measures no velocity, so this tracks the most that the robot can have reached.
    """

    def __init__(self, encoder: MujocoTaskEncoder) -> None:
        self._encoder, self._period = encoder, encoder.robot.period
        self.reset()

    def reset(self) -> None:
        """Start from a stand."""
        self.velocities = self._asked = [0.0, 0.0, 0.0]
        """The estimate of vx, vy and wz."""
        self._task_vector, self._slowing = self._encoder.neutral, False

    @property
    def standing(self) -> bool:
        """Whether the last task vector was the neutral one."""
        return self._task_vector is self._encoder.neutral and not any(self.velocities)

    def __call__(self, task_vector: np.ndarray | None) -> np.ndarray:
        """This tick's z_R: the task's own, or the next on the way to it. None stands still."""
        encoder, step = self._encoder, _DECELERATION * self._period
        task_vector = encoder.neutral if task_vector is None else task_vector
        if task_vector is not self._task_vector:
            self._task_vector, self._asked = task_vector, encoder.peak_velocities(task_vector)
        if self.velocities == self._asked:
            return task_vector
        if math.dist(self.velocities, self._asked) <= step:
            self.velocities, self._slowing = self._asked, False
            return task_vector
        pairs = [*zip(self.velocities, self._asked, strict=True)]
        excess = [now - min(max(asked, min(0, now)), max(0, now)) for now, asked in pairs]
        stopping = task_vector is encoder.neutral
        top = max(map(abs, excess)) if stopping else math.hypot(*excess[:2])
        self._slowing = top > (step if stopping or self._slowing else _ABRUPT)
        if not self._slowing:
            most = _ACCELERATION * self._period
            self.velocities = [
                asked if abs(asked - now) <= most else now + math.copysign(most, asked - now)
                for now, asked in pairs
            ]
            return task_vector
        self.velocities = [
            now - over * step / top for now, over in zip(self.velocities, excess, strict=True)
        ]
        return encoder.velocity_vector(self.velocities)
