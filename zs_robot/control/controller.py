"""The controller that evaluation, the node and the Python API all run."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from zs_robot.control.guidance import Assisted, Policy, aimed_at
from zs_robot.control.pursuit import Pursuit
from zs_robot.control.safety import FaultError, SafetyFilter
from zs_robot.control.settings import Settings
from zs_robot.control.status import Phase, Status
from zs_robot.errors import InputError
from zs_robot.model.folder import Model
from zs_robot.robots.geometry import Geometry
from zs_robot.schema import validate
from zs_robot.tasks.inference import Inference
from zs_robot.tasks.kinds import Task
from zs_robot.tasks.objective import Objective, make_objective

_STALE_TICKS = 2  # one may only mean that this process was held up before it read the state
_MAX_WAIT = 5.0  # s that a task waits for a state; later, its start would surprise people


class Controller:
    """Takes a task and joint states, and gives safe joint targets. Call `step` at `rate`."""

    def __init__(self, model: Model, settings: Settings) -> None:
        self.model, self.settings = model, settings
        self.objective: Objective | None = None
        """The current task, as inferred."""
        self._period = 1 / settings.rate
        self._networks = model.networks()
        self._inference = Inference(self._networks.backward)
        self._geometry = Geometry(model.arm, horizon=0.0)
        self._safety = SafetyFilter(model.arm, self._period, settings.speed_scale)
        self._pursuit: Pursuit | None = None
        self._task_id = 0
        self._rejected = ""
        self._hindrance: tuple[Phase, str] | None = ("waiting", "no joint state yet")
        self._latch: tuple[Phase, str] | None = None
        self._estop = False
        self._ticks_without_state = 0

    @classmethod
    def load(
        cls,
        model: str | Path,
        *,
        mode: str = "assisted",
        rate: float = 100.0,
        speed_scale: float = 1.0,
        robot: str | Path | None = None,
    ) -> "Controller":
        """Load a shipped model or a model folder. `robot` replaces its limits and shapes."""
        settings = validate(Settings, {"mode": mode, "rate": rate, "speed_scale": speed_scale}, "")
        return cls(Model.load(model, robot), settings)

    @property
    def status(self) -> Status:
        """What the controller is doing, as of the last call."""
        phase, detail = self._latch or self._hindrance or self._task_phase()
        error = self._pursuit.error if self._pursuit else None
        return Status(phase, detail, self._task_id, error, self._rejected)

    def infer(self, task: Task) -> Objective:
        """The slow part of `set_task`. It changes nothing, so another thread may run it."""
        return make_objective(task, self._inference, self.model.arm.description.workspace)

    def set_task(self, task: Task | Objective) -> None:
        """Replace the task. A refusal raises InputError, and leaves the current task as it was."""
        try:
            objective = task if isinstance(task, Objective) else self.infer(task)
            phase, detail = self._latch or self._hindrance or ("idle", "")
            if phase in ("stopped", "fault", "blocked"):
                raise InputError(f"no task is taken now: {detail}")
        except InputError as error:
            self.reject(str(error))
            raise
        if self.objective is None or not objective.same_as(self.objective):
            self.objective, self._pursuit = objective, None
            self._task_id += 1
            self._ticks_without_state = 0

    def reject(self, reason: str) -> None:
        """Note in the status that a task was refused."""
        self._rejected = reason

    def cancel(self) -> None:
        """Drop the task. The steps that follow brake."""
        self.objective = self._pursuit = None

    def wind_down(self) -> list[np.ndarray]:
        """Drop the task before the steps end. Send these targets, one a tick, to come to rest."""
        self.cancel()
        return self._safety.release()

    def estop(self, pressed: bool) -> None:
        """True brakes, drops the task and latches, until it is False and `resume` is called."""
        self._estop = pressed
        if pressed:
            self._halt("stopped", "estop is true: set it to false, then call resume")
        elif self._latch and self._latch[0] == "stopped":
            self._halt("stopped", "estop was true: call resume")

    def resume(self) -> bool:
        """Release a latched stop or fault, and say if there was one. No task comes back."""
        if self._estop:
            raise InputError("estop is still true")
        latch, self._latch = self._latch, None
        return latch is not None

    def step(
        self, state: ArrayLike | Mapping[str, float] | None, absence: str = "no joint state"
    ) -> np.ndarray | None:
        """One tick: joint positions in, joint targets out. None means that nothing is to be sent.

        `state` is in the order of the robot's joints, or by name. Pass None, with the reason as
        `absence`, when there is no fresh state.
        """
        joints = None if state is None else self.model.arm.in_order(state)
        if joints is None or not np.isfinite(joints).all():
            self._miss_state(absence if joints is None else "the joint state is not finite")
            return self._safety.stop(None)
        self._ticks_without_state, self._hindrance = 0, None
        if self._pursuit is None and not self._safety.moving:
            self._check_start(joints)
        if self.objective is None:
            return self._safety.stop(joints)
        try:
            return self._pursue(self.objective, joints)
        except FaultError as fault:
            self._halt("fault", f"{fault}: call resume")
            return self._safety.stop(joints)

    def _pursue(self, objective: Objective, joints: np.ndarray) -> np.ndarray:
        tool = self._geometry.place(joints).tool()
        pursuit = self._pursuit = self._pursuit or self._begin(objective, tool)
        pursuit.update(joints, tool, self._period)
        if pursuit.settled:
            return self._safety.hold(joints)
        return self._safety.move(joints, *pursuit.guide(joints))

    def _begin(self, objective: Objective, tool: np.ndarray) -> Pursuit:
        points, speed = objective.best_points, self.model.arm.description.limits.joint_speed
        target = points[np.linalg.norm(points - tool, axis=1).argmin()]
        guide: Policy | Assisted = Policy(self._networks, objective.latent, speed)
        if self.settings.mode == "assisted":
            policy = Policy(
                self._networks, aimed_at(target, objective.latent, self._inference), speed
            )
            guide = Assisted(policy, self._geometry, target)
        return Pursuit(objective, target, guide, self.settings.speed_scale)

    def _check_start(self, joints: np.ndarray) -> None:
        objection = self._safety.objection(joints)
        if objection:
            detail = f"cannot start from this pose: {objection}"
            self._hindrance = ("blocked", detail)
            if self.objective:
                self.reject(detail)
                self.cancel()

    def _miss_state(self, reason: str) -> None:
        self._ticks_without_state += 1
        if self._pursuit or self._safety.moving:
            if self._ticks_without_state >= _STALE_TICKS and not self._latch:
                self._halt("fault", f"{reason}: call resume once the state is back")
            return
        self._hindrance = ("waiting", reason)
        if self.objective and self._ticks_without_state * self._period > _MAX_WAIT:
            self.reject(f"the task was dropped after {_MAX_WAIT:g} s of waiting: {reason}")
            self.cancel()

    def _halt(self, phase: Phase, detail: str) -> None:
        self._latch = (phase, detail)
        self.cancel()

    def _task_phase(self) -> tuple[Phase, str]:
        if self._pursuit is None:
            return ("running", "") if self.objective else ("idle", "no task")
        if self._pursuit.phase == "blocked":
            return "blocked", "the tool gets no nearer"
        return self._pursuit.phase, ""
