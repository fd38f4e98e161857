"""The controller of an arm."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from zs_robot.control.assistance.assisted import Assisted
from zs_robot.control.assistance.devices import rollouts_on
from zs_robot.control.assistance.foresight import Foresight, KinematicForesight, LearnedForesight
from zs_robot.control.climb import Climb
from zs_robot.control.controller import Controller
from zs_robot.control.guide import Guide
from zs_robot.control.policy import Policy
from zs_robot.control.safety import SafetyFilter
from zs_robot.control.settings import Settings
from zs_robot.model.folder import Model
from zs_robot.robots.obstacles import Obstacle
from zs_robot.robots.scene import Scene
from zs_robot.robots.winding import Winding
from zs_robot.tasks.agenda import Agenda
from zs_robot.tasks.inference import Inference
from zs_robot.tasks.interpreter import Interpreter

GuideFactory = Callable[["ArmController"], Guide]


def guide_of_mode(controller: "ArmController") -> Guide:
    """The guide that the controller's mode stands for."""
    runtime, inference = controller.runtime, controller.interpreter.inference
    model, (rollouts, candidates) = controller.model, controller.rollouts
    if controller.settings.mode == "policy":
        return (
            Policy(runtime, inference)
            if model.pretrained
            else Climb(runtime.networks, model.places)
        )
    foresight: Foresight = (
        LearnedForesight(runtime, inference, rollouts)
        if model.pretrained
        else KinematicForesight(controller.scene, model.architecture)
    )
    return Assisted(foresight, controller.scene, controller.settings, candidates=candidates)


class ArmController(Controller):
    """Joint positions in, joint targets out."""

    _STATE = "joint state"
    _TOLERANCES: ClassVar = {
        "assisted": (0.002, math.radians(1)),
        "policy": (0.01, math.radians(5)),
    }
    _KEEPS_STATION = True
    _safety: SafetyFilter
    agenda: Agenda
    interpreter: Interpreter

    def __init__(
        self, model: Model, settings: Settings, make_guide: GuideFactory = guide_of_mode
    ) -> None:
        super().__init__(model, settings)
        self._make_guide, self.scene = make_guide, Scene(model.arm)
        self.rollouts = rollouts_on(settings.device, model)
        self.runtime.prepare(np.array([model.arm.description.home]))
        workspace = model.arm.description.workspace
        self.interpreter = Interpreter(Inference(self.networks.backward), workspace)
        self.agenda = Agenda(self.interpreter)
        self._safety, self._kinematics = SafetyFilter(self.scene, self.settings), self.scene.bare
        self._winding, self._at_rest = Winding(model.arm), True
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

    def _furnish(self, obstacles: Iterable[Obstacle]) -> bool:
        return self.scene.furnish(obstacles)

    def _way_may_clear(self) -> bool:
        return bool(self.obstacles or self.overlay)

    def _check_way(self, joints: np.ndarray) -> None:
        pair = self._safety.check_obstacles(joints) if self._pose_in_doubt else None
        if pair and self.agenda.aim:
            self._block(f"stopped for an obstacle that appeared too near to avoid ({pair})")
        super()._check_way(joints)

    def _pursue(self, joints: np.ndarray, tool: np.ndarray) -> np.ndarray | None:
        """A task begins once the arm is known to stand still, and is out of any obstacle."""
        if self.agenda.aim and not (self._pursuit or self._hindrance):
            if not self._safety.ready(joints):
                self._preparation = "waiting for the joint state to be steady"
                if self._waited_too_long():
                    self._block("the arm does not stand still, or its joint state jumps")
                return self._safety.stop(joints)
            if self._safety.must_back_out(joints):
                self._preparation = "backing out of an obstacle"
                return self._safety.back_out(joints)
        return super()._pursue(joints, tool)
