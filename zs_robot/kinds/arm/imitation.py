"""The arm's part of learning from demonstrations. `imitation.kind` describes the interface."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from zs_robot.arrays import NUMPY
from zs_robot.control.controller import Controller
from zs_robot.control.settings import Settings
from zs_robot.fb.model_folder import Model
from zs_robot.imitation.kind import PolicyFactory, Projection
from zs_robot.kinds.arm.bags import joint_states
from zs_robot.kinds.arm.batch import BatchSimulation
from zs_robot.kinds.arm.control import ArmPipeline
from zs_robot.kinds.arm.evaluation.rollout import Rollout
from zs_robot.kinds.arm.geometry import Geometry
from zs_robot.kinds.arm.observation import Observer
from zs_robot.kinds.arm.planning.servo import GAIN, ToolError
from zs_robot.kinds.arm.robot import Arm
from zs_robot.reaching.control.policy import Policy, VelocityCommand
from zs_robot.reaching.task_space import LINE_SEARCH, TaskSpace, Values
from zs_robot.reaching.tasks.objective import Setpoint
from zs_robot.robots.recordings import tabulated

_DELTA = 0.05  # of an action, for finite differences
_ROUNDS = 2  # of gradient ascent
_MAX_STEP = 2.0  # times the action at which the busiest joint reaches its speed limit


class ArmTaskSpace(TaskSpace):
    """The position of the tool."""

    def __init__(self, arm: Arm, period: float) -> None:
        self._arm, self._observe = arm, Observer(arm, NUMPY)
        self._max_move = arm.speeds * period
        self.stride = arm.description.limits.tool_speed * period
        self._deltas = _DELTA * np.vstack([np.eye(len(arm.speeds)), -np.eye(len(arm.speeds))])

    def of(self, states: np.ndarray) -> np.ndarray:
        """Forward kinematics."""
        return self._observe(states.astype(np.float32)).tool

    def speed_shares(self, states: np.ndarray) -> np.ndarray:
        """The speed of the tool or of the fastest joint, which may move while the tool does not."""
        joints = (np.abs(np.diff(states, axis=0)) / self._max_move).max(1)
        return np.maximum(super().speed_shares(states), joints)

    def best_action(
        self, state: np.ndarray, values: Values, effort: float, guess: np.ndarray | None = None
    ) -> np.ndarray:
        """Gradient ascent on the joint velocities, by finite differences and a line search."""

        def objective(actions: np.ndarray) -> np.ndarray:
            joints = (state + self._max_move * actions).clip(self._arm.lower, self._arm.upper)
            return values(self.of(joints)) - effort * (actions**2).sum(1)

        action = np.zeros(len(state))
        if guess is not None:
            action = (LINE_SEARCH * guess)[objective(LINE_SEARCH * guess).argmax()]
        for _ in range(_ROUNDS):
            slope = np.subtract(*objective(action + self._deltas).reshape(2, -1))
            slope *= action * np.sign(slope) < 1  # a joint at full speed can give no more
            actions = (action + _MAX_STEP * LINE_SEARCH * slope / (abs(slope).max() + 1e-12)).clip(
                -1, 1
            )
            action = actions[objective(actions).argmax()]
        return action


class Imitation:
    """Demonstrations of an arm are tracks of its tool, inside its workspace."""

    reward_width, timeout = 0.15, 10.0

    def __init__(self, arm: Arm) -> None:
        self.robot, self._workspace = arm, arm.description.workspace

    def task_space(self, period: float) -> ArmTaskSpace:
        """The tool's position."""
        return ArmTaskSpace(self.robot, period)

    def read_states(self, bag: Path, topic: str | None) -> tuple[np.ndarray, np.ndarray]:
        """The times and joint positions in a recording."""
        return tabulated(joint_states(bag, self.robot, topic).series)

    def region(
        self, visited: list[np.ndarray], count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, Projection]:
        """The whole workspace, and the visited positions."""
        return np.vstack([self._workspace.sample(count, rng), *visited]), self._workspace.pull_in

    def reachable(self, positions: np.ndarray) -> np.ndarray:
        """Whether each position is in the workspace."""
        return self._workspace.contains(positions)

    def pull_in(self, position: np.ndarray) -> np.ndarray:
        """The position, moved into the workspace."""
        return self._workspace.pull_in(position)

    def random_state(self, rng: np.random.Generator) -> np.ndarray:
        """A collision-free configuration."""
        return Geometry(self.robot, self.robot.description.limits.standoff).place_at_random(rng)

    def random_position(self, rng: np.random.Generator) -> np.ndarray:
        """A point of the workspace."""
        return self._workspace.sample(1, rng)[0]

    def servo(self, pipeline: ArmPipeline) -> Policy:
        """Damped least squares on the tool's error."""
        return _Servo(pipeline)

    def rollout(
        self, model: Model, settings: Settings, start: np.ndarray, policy: PolicyFactory | None
    ) -> tuple[Rollout, list[np.ndarray]]:
        """A rollout, and its joint positions."""
        rollout = Rollout(Controller(model, settings, policy), start)
        return rollout, rollout.states

    def commands(self, before: np.ndarray, after: np.ndarray, period: float) -> np.ndarray:
        """Joint velocities, by finite differences."""
        return (after - before) / period

    def simulator(self, start: np.ndarray, period: float) -> Callable[[np.ndarray], np.ndarray]:
        """A function from joint velocities to the next joint positions."""
        simulation, joints = BatchSimulation(self.robot, period), start[None]

        def step(velocities: np.ndarray) -> np.ndarray:
            nonlocal joints
            joints = simulation.step(joints, velocities[None])
            return joints[0]

        return step


class _Servo:
    activity = ""

    def __init__(self, pipeline: ArmPipeline) -> None:
        self._kinematics = pipeline.scene.bare

    def track(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        self._target = setpoint.points[0]
        return self._target

    def __call__(self, joints: np.ndarray) -> VelocityCommand:
        error = ToolError.of(self._kinematics.place(joints), self._target, None)
        return error.steer(0 * joints, GAIN * error.vector)


if TYPE_CHECKING:
    from zs_robot.imitation import kind

    _: Callable[[Arm], kind.Imitation] = Imitation
