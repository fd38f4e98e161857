"""The pipeline that arms and bases share: drive a point to a setpoint, and come to rest there."""

import math
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np

from zs_robot.control.pipeline import NO_POINTS, Progress, TaskEncoder
from zs_robot.control.settings import Settings
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.imitation.demonstrators import members
from zs_robot.imitation.gpi_control import DemonstratorGPI
from zs_robot.reaching.control.policy import InfeasibleError, Policy, VelocityCommand
from zs_robot.reaching.control.progress import Kinematics, ProgressMonitor
from zs_robot.reaching.control.task_intake import TaskIntake
from zs_robot.reaching.model.runtime import Runtime
from zs_robot.reaching.tasks.inference import Inference
from zs_robot.reaching.tasks.objective import PositionReward, Setpoint
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.types import Goal

_PREDICTED_STEPS = 16  # at most
_AT_PEAK = 0.1  # the `TaskState.peak_gap` at which a prediction ends


class ReachingPipeline(TaskIntake):
    """The tick: progress, demonstrators and giving way, around a policy and a safety filter.

    A subclass sets the attributes of both classes and then calls `_encode_imitations`.
    """

    inference: Inference
    _kinematics: Kinematics
    _HOLDS_TARGET: ClassVar[bool] = False
    """Whether the robot keeps servoing to a reached target, against a load or a push."""

    def __init__(
        self,
        model: Model,
        settings: Settings,
        encoder: TaskEncoder,
        make_policy: Callable[[Any], Policy],
    ) -> None:
        super().__init__(model, settings, encoder)
        self.networks = model.networks()
        self.runtime = Runtime(self.networks)
        self._make_policy = make_policy
        self._gpi = DemonstratorGPI(members(model), settings) if model.demo_weights else None
        self._explained: tuple[Setpoint | None, float] = None, 0.0
        self._recheck_pose = False
        self._checked_conditions: tuple[Formula, ...] = ()
        """The constraint under which the task was last checked and planned."""

    def progress(self) -> Progress:
        """The monitor's phase and errors."""
        monitor, setpoint = self.monitor, self.task_manager.setpoint
        if setpoint is None:
            return Progress("idle", "no task")
        if self._explained[0] is not setpoint:
            self._explained = setpoint, self._explained_variance(setpoint)
        if monitor is None:
            return Progress("running", self._preparation, None, None, self._explained[1])
        error = monitor.error if monitor.error < math.inf else None
        return Progress(monitor.phase, monitor.detail, error, monitor.angle, self._explained[1])

    # The tick

    def observe(self, state: np.ndarray | None) -> str:
        """Keep the state, if it is finite."""
        finite = state is None or math.isfinite(sum(state.tolist()))
        self._state = state if finite else None
        return "" if finite else f"the {self.state_name} is not finite"

    def objection(self) -> str | None:
        """The safety filter's objection: asked before a start, and when obstacles have changed."""
        assert self._state is not None
        if self.conditions is not self._checked_conditions:
            self._on_constraint_change()
        if self.conditions and self.monitor and self.safety.violation(self._state):
            self._recheck_pose = True
        monitor, setpoint = self.monitor, self.task_manager.setpoint
        if monitor and monitor.ended and setpoint and monitor.goal_has_moved(setpoint):
            monitor = self.monitor = None
        recheck, self._recheck_pose = self._recheck_pose, False
        blocked = monitor is not None and monitor.phase == "blocked"
        if monitor and not (recheck or blocked):
            return None
        objection = self.safety.objection(self._state)
        if objection and setpoint and not blocked:
            self._block(f"stopped where it may not go on: {objection}")
        return objection

    def act(self) -> np.ndarray | None:
        """Monitor the progress, ask the demonstrators or the policy, and filter the answer."""
        joints, monitor, setpoint = self._state, self.monitor, self.task_manager.setpoint
        assert joints is not None
        assert setpoint
        if monitor and monitor.ended:
            monitor.update(setpoint, joints, self._kinematics)
            reached = monitor.phase == "reached"
            return self.safety.hold(joints) if reached else self.safety.stop(joints)
        action, gpi_detail = None, ""
        if self._gpi:
            action, gpi_detail = self._ask_demonstrators(self._gpi, joints)
            setpoint = self.task_manager.setpoint or setpoint
        monitor = self.monitor = monitor or self._new_monitor()
        if monitor.waiting and self._way_changed:
            self._way_changed = False
            monitor.retry(self._make_policy(self))
        monitor.may_wait |= self._way_may_clear()
        self.safety.max_speed = min(setpoint.max_speed or math.inf, self._max_speed)
        if evasion := self._give_way(joints):
            monitor.update(setpoint, joints, self._kinematics, "giving way to a moving obstacle")
            return self.safety.move(joints, *evasion)
        monitor.update(setpoint, joints, self._kinematics, gpi_detail)
        if monitor.settled and not self._HOLDS_TARGET:
            self._end_if_reached()
        if setpoint.max_speed == 0 or monitor.settled:
            return self.safety.hold(joints)
        if action is not None:
            return self.safety.move(joints, self.networks.speeds * action, None)
        try:
            command = self._velocity(monitor.policy, joints)
        except InfeasibleError as error:
            self._block(str(error))
            return self.safety.stop(joints)
        if self._HOLDS_TARGET and monitor.policy.activity and not command.velocity.any():
            return self.safety.hold(joints)  # nothing moves while a task may yet be refused
        return self.safety.move(joints, *command)

    def stop(self) -> np.ndarray | None:
        """The next command on the way to rest."""
        return self.safety.stop(self._state)

    @property
    def started(self) -> bool:
        """Whether the task has a progress monitor."""
        return self.monitor is not None

    @property
    def moving(self) -> bool:
        """Whether the commands still move the robot."""
        return self.safety.moving

    def release(self) -> list[np.ndarray]:
        """All the commands from here to rest."""
        return self.safety.release()

    # What a kind provides

    @abstractmethod
    def _position_reward(self) -> PositionReward | None:
        """The task, if it is a reward of the position alone, with no overlay or map."""

    def _explained_variance(self, setpoint: Setpoint) -> float:
        return setpoint.explained_variance(self.inference)

    def _velocity(self, policy: Policy, joints: np.ndarray) -> VelocityCommand:
        return policy(joints)

    def _give_way(self, joints: np.ndarray) -> VelocityCommand | None:
        """Velocities in place of the policy's, for as long as a moving obstacle needs room."""
        return None

    def _way_may_clear(self) -> bool:
        """Whether to wait at a dead end. A base's navigator does its own waiting."""
        return False

    # Helpers

    def _on_constraint_change(self) -> None:
        """Plan a running task again, or block it if it cannot keep the new constraint."""
        before, self._checked_conditions = self._checked_conditions, self.conditions
        objective, monitor = self.task_manager.objective, self.monitor
        if before == self.conditions or not objective or (monitor and monitor.phase != "running"):
            return
        if self.conditions and (conflict := self._conflict(objective)):
            self._block(conflict)
        else:
            self.monitor = None

    def _new_monitor(self) -> ProgressMonitor:
        self._way_changed, self._preparation = False, ""
        return ProgressMonitor(self._make_policy(self), self.settings, self._tolerance)

    def _block(self, reason: str) -> None:
        """End the task as `blocked`. The task is kept, so that a repeat of it starts nothing."""
        self.monitor = self.monitor or self._new_monitor()
        self.monitor.block(reason)
        self.rejected = reason

    def _ask_demonstrators(
        self, gpi: DemonstratorGPI, joints: np.ndarray
    ) -> tuple[np.ndarray | None, str]:
        """The demonstrators' action and their activity, if they are in control."""
        fresh = self.monitor is None
        gpi.track(self._position_reward(), self._demonstrator, fresh, joints, self.predicted_path)
        action = gpi.action(joints)
        if gpi.ending is not None:
            with suppress(InputError):  # outside the workspace, the inferred reward stands
                self.move_task(Goal(gpi.ending))
            gpi.hand_over()
        return action, gpi.activity

    def _rollout(self, start: np.ndarray | None) -> np.ndarray:
        """The tool's positions (n, 3) under the actor and the dynamics model, while a task runs."""
        setpoint, networks = self.task_manager.setpoint, self.networks
        running = self.monitor is None or self.monitor.phase == "running"
        actor_drives = self.model.pretrained and not (self._gpi and self._gpi.activity)
        if start is None or self._state is None or not (setpoint and running and actor_drives):
            return NO_POINTS
        views = [networks.view(networks.observe(start[None].astype(np.float32)), setpoint.latent)]
        while len(views) < _PREDICTED_STEPS and views[-1].peak_gap[0, 0] > _AT_PEAK:
            views.append(networks.after(views[-1], networks.act(views[-1])))
        return np.concatenate([view.state.tool for view in views]).astype(float)
