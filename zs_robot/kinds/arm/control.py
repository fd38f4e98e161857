"""The controller of an arm."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from zs_robot.control.controller import Controller
from zs_robot.control.settings import Settings
from zs_robot.fb.model_folder import Model
from zs_robot.imitation.kind import task_space_of
from zs_robot.kinds.arm.angle_unwrapper import AngleUnwrapper
from zs_robot.kinds.arm.planning.assisted import Assisted
from zs_robot.kinds.arm.planning.devices import rollouts_on
from zs_robot.kinds.arm.planning.rollout_model import (
    KinematicRolloutModel,
    LearnedRolloutModel,
    RolloutModel,
)
from zs_robot.kinds.arm.policy import ActorPolicy
from zs_robot.kinds.arm.safety import SafetyFilter
from zs_robot.kinds.arm.scene import Scene
from zs_robot.kinds.arm.tasks.encoder import ArmTaskEncoder
from zs_robot.kinds.arm.tasks.manager import TaskManager
from zs_robot.reaching.control.greedy_policy import GreedyPolicy
from zs_robot.reaching.control.policy import Policy
from zs_robot.reaching.tasks.inference import Inference
from zs_robot.robots.obstacles import Obstacle

PolicyFactory = Callable[["ArmController"], Policy]


def guide_of_mode(controller: "ArmController") -> Policy:
    """The guide that the controller's mode stands for."""
    runtime, inference = controller.runtime, controller.task_encoder.inference
    model, (rollouts, candidates) = controller.model, controller.rollouts
    if controller.settings.mode == "policy":
        return (
            ActorPolicy(runtime, inference)
            if model.pretrained
            else GreedyPolicy(runtime.networks, task_space_of(model))
        )
    rollout_model: RolloutModel = (
        LearnedRolloutModel(runtime, inference, rollouts)
        if model.pretrained
        else KinematicRolloutModel(controller.scene, model.architecture)
    )
    return Assisted(rollout_model, controller.scene, controller.settings, candidates=candidates)


class ArmController(Controller):
    """Joint positions in, joint targets out."""

    _STATE = "joint state"
    _TOLERANCES: ClassVar = {
        "assisted": (0.002, math.radians(1)),
        "policy": (0.01, math.radians(5)),
    }
    _KEEPS_STATION = True
    _safety: SafetyFilter
    task_manager: TaskManager
    task_encoder: ArmTaskEncoder

    def __init__(
        self, model: Model, settings: Settings, make_guide: PolicyFactory = guide_of_mode
    ) -> None:
        super().__init__(model, settings)
        self._make_guide, self.scene = make_guide, Scene(model.arm)
        self.rollouts = rollouts_on(settings.device, model)
        self.runtime.prepare(np.array([model.arm.description.home]))
        workspace = model.arm.description.workspace
        self.task_encoder = ArmTaskEncoder(Inference(self.networks.backward), workspace)
        self.task_manager = TaskManager(self.task_encoder)
        self._safety, self._kinematics = SafetyFilter(self.scene, self.settings), self.scene.bare
        self._winding, self._at_rest = AngleUnwrapper(model.arm), True
        self._prepare_imitations()

    def step(
        self, state: ArrayLike | Mapping[str, float] | None, absence: str = ""
    ) -> np.ndarray | None:
        """One tick. Continuous joints keep the count of turns that `state` began with."""
        targets = super().step(state, absence)
        self._at_rest = targets is None
        return None if targets is None else self._winding.outward(targets)

    def wind_down(self) -> list[np.ndarray]:
        """Drop the task before the steps end. Send these targets, one a tick, to come to rest."""
        return [self._winding.outward(targets) for targets in super().wind_down()]

    @property
    def obstacles(self) -> tuple[Obstacle, ...]:
        """Those that it has been given."""
        return self.scene.obstacles

    def predicted_path(self) -> np.ndarray:
        """Where the policy would take the tool. Detours and obstacles are left out."""
        return self._imagine(self._state)

    def _read(self, state: ArrayLike | Mapping[str, float]) -> np.ndarray:
        joints = self._winding.inward(self.scene.arm.in_order(state), self._at_rest)
        if self._winding.recounted:
            self._safety.forget_position()
        return joints

    def _set_obstacles(self, obstacles: Iterable[Obstacle]) -> bool:
        return self.scene.set_obstacles(obstacles)

    def _way_may_clear(self) -> bool:
        return bool(self.obstacles or self.overlay)

    def _check_way(self, joints: np.ndarray) -> None:
        pair = self._safety.check_obstacles(joints) if self._pose_in_doubt else None
        if pair and self.task_manager.setpoint:
            self._block(f"stopped for an obstacle that appeared too near to avoid ({pair})")
        super()._check_way(joints)

    def _pursue(self, joints: np.ndarray, tool: np.ndarray) -> np.ndarray | None:
        """A task begins once the arm is known to stand still, and is out of any obstacle."""
        if self.task_manager.setpoint and not (self._progress_monitor or self._inhibit_reason):
            if not self._safety.ready(joints):
                self._preparation = "waiting for the joint state to be steady"
                if self._waited_too_long():
                    self._block("the arm does not stand still, or its joint state jumps")
                return self._safety.stop(joints)
            if self._safety.must_back_out(joints):
                self._preparation = "backing out of an obstacle"
                return self._safety.back_out(joints)
        return super()._pursue(joints, tool)
