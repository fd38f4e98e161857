"""The base's part of learning from demonstrations. `imitation.kind` describes the interface."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from zs_robot.arrays import norm
from zs_robot.control.controller import Controller
from zs_robot.control.settings import Settings
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.imitation.kind import ARENA, PolicyFactory, Projection
from zs_robot.kinds.diff_drive.bags import odometry
from zs_robot.kinds.diff_drive.batch import MobileBatch
from zs_robot.kinds.diff_drive.control import BasePipeline
from zs_robot.kinds.diff_drive.evaluation.rollout import MobileRollout
from zs_robot.kinds.diff_drive.planning.servos import Parking, steer
from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.reaching.control.policy import Policy, VelocityCommand
from zs_robot.reaching.task_space import LINE_SEARCH, TaskSpace, Values
from zs_robot.reaching.tasks.objective import Setpoint
from zs_robot.robots.poses import placed_by, point_at, seen_from, wrapped
from zs_robot.robots.recordings import tabulated

_MAX_SPAN = 30.0  # m of floor that the demonstrations may cover
_MARGIN = 0.6  # around the tracks, as a share of the robot's reach
_COMPASS = np.array([[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]])
_SHORT = 0.3  # of a stride


class BaseTaskSpace(TaskSpace):
    """The position of the base on the floor, without its heading."""

    dimensions, periods = 2, 3

    def __init__(self, base: MobileBase, period: float) -> None:
        self._base, self._period = base, period
        self.stride, self.lag = base.speeds[0] * period * self.periods, np.pi / base.speeds[1]

    def of(self, states: np.ndarray) -> np.ndarray:
        """The point under each pose."""
        return point_at(states)

    def in_model_frame(self, state: np.ndarray) -> np.ndarray:
        """The origin: a base's task vectors are in its own frame."""
        return 0 * state

    def best_action(
        self, state: np.ndarray, values: Values, effort: float, guess: np.ndarray | None = None
    ) -> np.ndarray:
        """Steer to the best position along the gradient. A base turns fast, so any way is open."""

        def objective(shifts: np.ndarray) -> np.ndarray:
            return values(placed_by(state, self.stride * shifts)) - effort * (shifts**2).sum(1)

        slope = objective(_COMPASS) @ _COMPASS
        shifts = LINE_SEARCH * slope / (norm(slope) + 1e-12)
        return self._towards(shifts[objective(shifts).argmax()])

    def _towards(self, shift: np.ndarray) -> np.ndarray:
        """The action for a shift in the base's frame. A short one behind is driven in reverse."""
        (ahead, aside, _), length, speeds = shift, float(np.linalg.norm(shift)), self._base.speeds
        sign = -1 if ahead < 0 and length < _SHORT else 1
        bearing = np.arctan2(sign * aside, sign * ahead)
        turn = np.clip(bearing / self._period / speeds[1], -1, 1) * min(length / _SHORT, 1)
        action = np.array([sign * length * max(np.cos(bearing), 0) ** 3, turn])
        return self._base.feasible(speeds * action) / speeds


class Imitation:
    """Demonstrations of a base are tracks on the floor, in the odometry's frame."""

    reward_width, timeout = 0.3, 120.0

    def __init__(self, base: MobileBase) -> None:
        self.robot = base

    def task_space(self, period: float) -> BaseTaskSpace:
        """The base's position."""
        return BaseTaskSpace(self.robot, period)

    def read_states(self, bag: Path, topic: str | None) -> tuple[np.ndarray, np.ndarray]:
        """The times and poses of the odometry in a recording."""
        return tabulated(odometry(bag, topic).series)

    def region(
        self, visited: list[np.ndarray], count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, Projection]:
        """A box around the visited positions."""
        points, margin = np.vstack(visited), _MARGIN * self.robot.reach * np.array([1, 1, 0])
        if (span := np.ptp(points, axis=0).max()) > _MAX_SPAN:
            raise InputError(
                f"the demonstrations span {span:.0f} m, and the limit is {_MAX_SPAN:g} m: "
                "they must share one odom frame"
            )
        lower, upper = points.min(0) - margin, points.max(0) + margin
        return rng.uniform(lower, upper, (count, 3)), lambda positions: positions.clip(lower, upper)

    def reachable(self, positions: np.ndarray) -> np.ndarray:
        """True everywhere: the floor has no edge."""
        return np.ones(positions.shape[:-1], bool)

    def pull_in(self, position: np.ndarray) -> np.ndarray:
        """The position itself."""
        return position

    def random_state(self, rng: np.random.Generator) -> np.ndarray:
        """A pose in the arena."""
        return rng.uniform(-1, 1, 3) * [ARENA, ARENA, np.pi]

    def random_position(self, rng: np.random.Generator) -> np.ndarray:
        """A point of the arena."""
        return np.append(rng.uniform(-ARENA, ARENA, 2), 0)

    def servo(self, pipeline: BasePipeline) -> Policy:
        """Steering straight to the goal, and parking there."""
        return _Servo()

    def rollout(
        self, model: Model, settings: Settings, start: np.ndarray, policy: PolicyFactory | None
    ) -> tuple[MobileRollout, list[np.ndarray]]:
        """A rollout, and its poses by odometry."""
        controller = Controller(model, settings, policy)
        rollout = MobileRollout(controller, start)
        return rollout, rollout.poses

    def commands(self, before: np.ndarray, after: np.ndarray, period: float) -> np.ndarray:
        """Twists (n, 2): the speed along the mean heading, and the turn rate."""
        (x, y, _), turn = ((after - before) / period).T, wrapped(after[:, 2] - before[:, 2])
        heading = before[:, 2] + turn / 2
        return np.column_stack([x * np.cos(heading) + y * np.sin(heading), turn / period])

    def simulator(self, start: np.ndarray, period: float) -> Callable[[np.ndarray], np.ndarray]:
        """A function from a twist to the next pose."""
        simulation = MobileBatch(self.robot, period, start[None])
        return lambda twist: simulation.step(self.robot.feasible(twist[None]))[0]


class _Servo:
    activity = ""

    def __init__(self) -> None:
        self._parking = Parking()

    def track(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        self._target = setpoint.points[0]
        return self._target

    def __call__(self, joints: np.ndarray) -> VelocityCommand:
        twist = self._parking.twist(joints, self._target, None)
        return VelocityCommand(steer(seen_from(joints, self._target)) if twist is None else twist)


if TYPE_CHECKING:
    from zs_robot.imitation import kind

    _: Callable[[MobileBase], kind.Imitation] = Imitation
