"""Scripted demonstrators, which head straight for what they want with a plain servo."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from zs_robot.control.controller import Controller
from zs_robot.control.settings import Settings
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.imitation.task_space import places_of
from zs_robot.kinds.arm.control import ArmController
from zs_robot.kinds.arm.evaluation.rollout import Rollout
from zs_robot.kinds.arm.geometry import Geometry
from zs_robot.kinds.arm.planning.servo import GAIN, ToolError
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.diff_drive.control import MobileController
from zs_robot.kinds.diff_drive.evaluation.rollout import MobileRollout, is_over
from zs_robot.kinds.diff_drive.planning.servos import Parking, steer
from zs_robot.kinds.diff_drive.poses import seen_from, wrapped
from zs_robot.reaching.control.policy import Policy, VelocityCommand
from zs_robot.reaching.learning.transitions import Transitions
from zs_robot.reaching.tasks.objective import Setpoint
from zs_robot.robots.kinds import Robot
from zs_robot.tasks.types import Goal, Task

ARENA = 2.0
"""In metres from the odometry's origin, along each axis: where a base starts."""
_WIDTHS = {"arm": 0.15, "differential_base": 0.3}  # m: σ of a script's reward
_SECONDS = {"arm": 10.0, "differential_base": 120.0}
_REST = 1.0  # s
_ATTEMPTS = 10  # for each demonstration


@dataclass(frozen=True)
class Script:
    """Wants these coordinates, and does not mind the others: a point, a line or a plane."""

    x: float | None = None
    y: float | None = None
    z: float | None = None

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """The nearest point that it wants, to each of points (..., 3)."""
        wanted = np.array([self.x, self.y, self.z], float)
        return np.where(np.isnan(wanted), points, wanted)

    def reward(self, robot: Robot, points: np.ndarray) -> np.ndarray:
        """Its true reward: a Gaussian of the distance from there."""
        return np.exp(-0.5 * self.miss(robot, points) ** 2)

    def miss(self, robot: Robot, points: np.ndarray) -> np.ndarray:
        """That distance, in units of σ."""
        distances = np.linalg.norm(points - self.nearest(points), axis=-1)
        return distances / _WIDTHS[robot.description.kind]

    def goal(self, robot: Robot, start: np.ndarray) -> Goal:
        """Where it goes from a state."""
        point = self.nearest(places_of(robot, 1.0).of(start[None])[0])
        if isinstance(robot, Arm):
            for _ in range(200):
                point = self.nearest(robot.description.workspace.pull_in(point))
        return Goal(point)


class Servo:
    """A script's guide. It knows no way out of a dead end."""

    activity = ""

    def __init__(self, controller: Controller) -> None:
        self._controller, self._parking = controller, Parking()

    def track(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Take a goal."""
        self._target = setpoint.points[0]
        return self._target

    def __call__(self, joints: np.ndarray) -> VelocityCommand:
        """Damped least squares for an arm, and steering for a base."""
        if isinstance(self._controller, ArmController):
            error = ToolError.of(self._controller.scene.bare.place(joints), self._target, None)
            return error.steer(0 * joints, GAIN * error.vector)
        twist = self._parking.twist(joints, self._target, None)
        return VelocityCommand(steer(seen_from(joints, self._target)) if twist is None else twist)


def draw_start(robot: Robot, rng: np.random.Generator) -> np.ndarray:
    """Any configuration of an arm that is free of collision, or any pose in the arena."""
    if isinstance(robot, Arm):
        return Geometry(robot, robot.description.limits.standoff).place_at_random(rng)
    return rng.uniform(-1, 1, 3) * [ARENA, ARENA, np.pi]


def perform(
    model: Model,
    settings: Settings,
    task: Task,
    start: np.ndarray,
    seconds: float,
    make_guide: Callable[[Any], Policy] | None = None,
) -> tuple[np.ndarray, bool]:
    """The states, a tick apart, until a second after the task's end; and whether it was reached."""
    guide = {"make_guide": make_guide} if make_guide else {}
    trial = (
        Rollout(ArmController(model, settings, **guide), start)
        if isinstance(model.robot, Arm)
        else MobileRollout(MobileController(model, settings, **guide), start)
    )
    trial.controller.set_task(task)
    trial.run(seconds, is_over)
    trial.run(_REST)
    states = trial.poses if isinstance(trial, MobileRollout) else trial.states
    return np.array([start, *states]), trial.statuses[-1].message == "reached"


def record(
    model: Model, scripts: Callable[[], Script], count: int, rng: np.random.Generator
) -> Transitions:
    """That many demonstrations from random starts, each by the next of `scripts`.

    They go through the safety filter, in MuJoCo. Those that do not arrive are left out.
    """
    robot, period, parts = model.robot, model.architecture.period, list[Transitions]()
    settings, seconds = Settings().for_robot(robot), _SECONDS[robot.description.kind]
    for _ in range(_ATTEMPTS * count):
        start = draw_start(robot, rng)
        goal = scripts().goal(robot, start)
        states, arrived = perform(model, settings, goal, start, seconds, Servo)
        if arrived:
            parts.append(_transitions(states[:: round(period * settings.rate)], robot, period))
        if len(parts) == count:
            return Transitions.join(parts)
    raise InputError(f"the robot got there in only {len(parts)} of {_ATTEMPTS * count} attempts")


def _transitions(states: np.ndarray, robot: Robot, period: float) -> Transitions:
    """The motion stands for the commands."""
    before, after = states[:-1].astype(np.float32), states[1:].astype(np.float32)
    velocities = (after - before) / period
    if not isinstance(robot, Arm):
        (x, y, _), turn = velocities.T, wrapped(after[:, 2] - before[:, 2])
        course = before[:, 2] + turn / 2
        velocities = np.column_stack([x * np.cos(course) + y * np.sin(course), turn / period])
    return Transitions(before, velocities, after, period)
