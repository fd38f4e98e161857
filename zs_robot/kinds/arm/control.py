"""The `control` part of an arm: joint positions in, joint targets out."""

import math
from collections.abc import Callable, Mapping
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from zs_robot.control.settings import Settings
from zs_robot.fb.model_folder import Model
from zs_robot.imitation.kind import task_space_of
from zs_robot.kinds.arm.angle_unwrapper import AngleUnwrapper
from zs_robot.kinds.arm.constraint import ArmConstraint
from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.planning.assisted import Assisted
from zs_robot.kinds.arm.planning.devices import rollouts_on
from zs_robot.kinds.arm.planning.evasion import Evasion
from zs_robot.kinds.arm.planning.mpc import KinematicRolloutModel, LearnedRolloutModel
from zs_robot.kinds.arm.planning.vetting import Vetted
from zs_robot.kinds.arm.policy import ActorPolicy
from zs_robot.kinds.arm.safety import SafetyFilter
from zs_robot.kinds.arm.tasks.encoder import ArmTaskEncoder
from zs_robot.kinds.arm.tasks.paths import PathObjective
from zs_robot.reaching.control.greedy_policy import GreedyPolicy
from zs_robot.reaching.control.pipeline import ReachingPipeline
from zs_robot.reaching.control.policy import Policy, VelocityCommand
from zs_robot.reaching.control.progress import ProgressMonitor
from zs_robot.reaching.control.rollout_model import RolloutModel
from zs_robot.reaching.control.task_manager import TaskManager
from zs_robot.reaching.tasks.feedback import FeedbackObjective
from zs_robot.reaching.tasks.named_reward import Situation
from zs_robot.reaching.tasks.objective import Objective, PointEncoder, PositionReward, Setpoint
from zs_robot.robots.obstacles import Obstacle
from zs_robot.tasks.formula import Formula

_TURN_LAG = 0.1  # m of lag behind a path that one radian counts as

PolicyFactory = Callable[["ArmPipeline"], Policy]


def policy_of_mode(pipeline: "ArmPipeline") -> Policy:
    """A new policy for the mode in the pipeline's settings."""
    runtime, inference = pipeline.runtime, pipeline.inference
    model, (rollouts, candidates) = pipeline.model, pipeline.rollouts
    if pipeline.settings.mode == "policy":
        policy: Policy = (
            ActorPolicy(runtime, inference)
            if model.pretrained
            else GreedyPolicy(runtime.networks, task_space_of(model))
        )
        return Vetted(policy, pipeline.scene) if pipeline.scene.constraint else policy
    rollout_model: RolloutModel = (
        LearnedRolloutModel(runtime, inference, rollouts)
        if model.pretrained
        else KinematicRolloutModel(pipeline.scene, model.architecture)
    )
    return Assisted(rollout_model, pipeline.scene, pipeline.settings, candidates=candidates)


class ArmPipeline(ReachingPipeline):
    """An arm's pipeline. Continuous joints keep the count of turns that the driver began with."""

    state_name = "joint state"
    _TOLERANCES: ClassVar = {
        "assisted": (0.002, math.radians(1)),
        "policy": (0.01, math.radians(5)),
    }
    _HOLDS_TARGET = True
    encoder: ArmTaskEncoder
    task_manager: TaskManager[Objective]
    safety: SafetyFilter

    def __init__(
        self,
        model: Model,
        settings: Settings,
        policy: PolicyFactory | None = None,
        scene: Scene | None = None,
    ) -> None:
        super().__init__(model, settings, ArmTaskEncoder(model), policy or policy_of_mode)
        self.scene, self.inference = scene or Scene(model.arm), self.encoder.inference
        self._point_encoder = PointEncoder(self.inference)
        self.rollouts = rollouts_on(settings.device, model)
        self.runtime.prepare(np.array([model.arm.description.home]))
        blank = self.runtime.blank
        self.runtime.newton_step(blank.peak, blank.task_vector)  # compiled now, and not in a tick
        self.task_manager = TaskManager(self._with_overlay)
        self.safety, self._kinematics = SafetyFilter(self.scene, settings), self.scene.bare
        self._unwrapper, self._at_rest = AngleUnwrapper(model.arm), True
        self._evasion = Evasion(self.scene, settings)
        self._encode_imitations()

    @property
    def task_context(self) -> Situation:
        """The joints, near which a reward's best postures are sought, and the constraint."""
        return Situation(self._state, self.conditions)

    @property
    def obstacles(self) -> tuple[Obstacle, ...]:
        """The obstacles in force."""
        return self.scene.obstacles

    def set_obstacles(self, obstacles: tuple[Obstacle, ...]) -> None:
        """Replace the obstacles."""
        if self.scene.set_obstacles(obstacles):
            self._recheck_pose = self._way_changed = True
            self._evasion.obstacles.update(self.time)

    def predicted_path(self) -> np.ndarray:
        """The actor's path for the tool, without detours and obstacles."""
        return self._rollout(self._state)

    def read(self, state: ArrayLike | Mapping[str, float]) -> np.ndarray:
        """Joint positions in the YAML's order, with continuous joints unwrapped."""
        joints = self._unwrapper.from_driver(self.scene.arm.in_order(state), self._at_rest)
        if self._unwrapper.recounted:
            self.safety.forget_position()
        return joints

    def objection(self) -> str | None:
        """The filter's objection. A new obstacle that braking cannot avoid blocks the task."""
        assert self._state is not None
        pair = self.safety.check_obstacles(self._state) if self._recheck_pose else None
        if pair and self.task_manager.setpoint:
            self._block(f"stopped for an obstacle that appeared too near to avoid ({pair})")
        return super().objection()

    def act(self) -> np.ndarray | None:
        """The next targets. A task starts once the arm stands still, outside every obstacle."""
        joints, monitor, objective = self._state, self.monitor, self.task_manager.objective
        assert joints is not None
        assert objective
        if monitor is None:
            if not self.safety.ready(joints):
                self._preparation = "waiting for the joint state to be steady"
                if self.count_wait():
                    self._block("the arm does not stand still, or its joint state jumps")
                return self.stop()
            if self.safety.must_back_out(joints):
                self._preparation = "backing out of an obstacle"
                return self._for_driver(self.safety.back_out(joints))
        elif not monitor.ended and type(objective) is not Objective:  # a path or a search
            lag = max(monitor.lag, _TURN_LAG * (monitor.angle or 0))
            before, tool = objective.setpoint, self._kinematics.place(joints).tool()
            period, overlaid = 1 / self.settings.rate, self.task_manager.setpoint
            if isinstance(objective, PathObjective) and overlaid and not self._evasion.active:
                swerving = overlaid is not before and not np.array_equal(
                    overlaid.points, before.points
                )
                objective.encoder = self._point_encoder
                objective.steers_by_z = not isinstance(monitor.policy, Assisted)
                objective.check_pose(tool, self._kinematics.orientation(), swerving)
            paused = monitor.policy.activity or self._evasion.active
            objective.advance(tool, math.inf if paused else lag, period)
            if objective.setpoint is not before:
                self.task_manager.refresh()
        return self._for_driver(super().act())

    def stop(self) -> np.ndarray | None:
        """The next targets on the way to rest."""
        return self._for_driver(self.safety.stop(self._state))

    def release(self) -> list[np.ndarray]:
        """All the targets from here to rest."""
        return [self._unwrapper.to_driver(targets) for targets in super().release()]

    def _for_driver(self, targets: np.ndarray | None) -> np.ndarray | None:
        self._at_rest = targets is None
        return None if targets is None else self._unwrapper.to_driver(targets)

    def _bind_constraint(self, conditions: tuple[Formula, ...]) -> None:
        self.scene.constraint = ArmConstraint(self.scene.arm, conditions) if conditions else None

    def _conflict(self, objective: Objective) -> str:
        constraint, setpoint = self.scene.constraint, objective.setpoint
        assert constraint
        if isinstance(objective, PathObjective):
            return constraint.violation_at(*objective.remaining(), "on the path")
        if setpoint.goal is None:
            return ""
        axes = None if setpoint.orientation is None else setpoint.orientation[None]
        return constraint.violation_at(setpoint.goal[None], axes, "at the goal")

    def _give_way(self, joints: np.ndarray) -> VelocityCommand | None:
        safety, setpoint = self.safety, self.task_manager.setpoint
        assert setpoint
        command = self._evasion(
            self.time, joints, safety.velocity, safety.max_speed, setpoint.keep_out
        )
        safety.speed_share = self._evasion.speed_share
        return command

    def _velocity(self, policy: Policy, joints: np.ndarray) -> VelocityCommand:
        if isinstance(policy, Assisted):
            policy.moving_goal = self._moving_goal()
            monitor = self.monitor
            near = monitor and monitor.lag < 1.5 * self.scene.arm.description.limits.standoff
            self.safety.allow_close_work(bool(near and policy.is_servoing_to_pose))
        return policy(joints)

    def _with_overlay(self, objective: Objective) -> Setpoint:
        setpoint = objective.setpoint
        return self._overlay.added_to(setpoint, self.inference) if self._overlay else setpoint

    def _score(self, state: np.ndarray, reward: float) -> Objective | None:
        objective, tool = self.task_manager.objective, self._kinematics.place(state).tool()
        if not isinstance(objective, FeedbackObjective):
            return FeedbackObjective(self.inference, self.encoder.workspace, tool, reward)
        objective.score(tool, reward)
        return None

    def _position_reward(self) -> PositionReward | None:
        setpoint = self.task_manager.setpoint
        if setpoint is None or setpoint.goal is not None or setpoint.posture or self._overlay:
            return None
        return PositionReward(setpoint.reward, setpoint.points[0])

    def _explained_variance(self, setpoint: Setpoint) -> float:
        if isinstance(self.task_manager.objective, FeedbackObjective):
            return self.task_manager.objective.explained_variance
        return super()._explained_variance(setpoint)

    def _new_monitor(self) -> ProgressMonitor:
        self.safety.allow_close_work(False)
        return super()._new_monitor()

    def _way_may_clear(self) -> bool:
        return bool(self.obstacles or self._overlay)


pipeline, task_encoder = ArmPipeline, ArmTaskEncoder
