"""The arm's part of learning from demonstrations. `imitation.kind` describes the interface."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from zs_robot.control.controller import Controller
from zs_robot.control.settings import Settings
from zs_robot.fb.model_folder import Model
from zs_robot.imitation.kind import PolicyFactory, Projection
from zs_robot.kinds.arm.bags import joint_states
from zs_robot.kinds.arm.batch import BatchSimulation
from zs_robot.kinds.arm.control import ArmPipeline
from zs_robot.kinds.arm.evaluation.rollout import Rollout
from zs_robot.kinds.arm.geometry import Geometry
from zs_robot.kinds.arm.planning.servo import GAIN, ToolError
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.arm.task_space import ArmTaskSpace
from zs_robot.reaching.control.policy import Policy, VelocityCommand
from zs_robot.reaching.tasks.objective import Setpoint
from zs_robot.robots.recordings import tabulated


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
