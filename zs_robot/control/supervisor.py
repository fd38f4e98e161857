"""The controller's state machine: the tick, the status, and the ways to stop."""

import math
from typing import Any

from zs_robot.control.limits import NO_LIMITS, TaskLimits, conditions_of
from zs_robot.control.pipeline import STALE_TICKS, FaultError, Pipeline
from zs_robot.control.status import InhibitReason, Interlock, Status
from zs_robot.errors import InputError
from zs_robot.tasks.formula import Formula

_TIMED_OUT = InhibitReason("blocked", "the task's time limit has passed")


class Supervisor:
    """Decides in each tick whether a pipeline's task may run. `Controller` adds the inputs."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline, self.settings = pipeline, pipeline.settings
        self.task_id = 0
        """The number of tasks accepted so far."""
        self.gate: InhibitReason | None = None
        """An outside reason why no task may start, such as an inactive driver."""
        self.constraint = ""
        """The condition that every task keeps, or an empty string."""
        self.timed_out = False
        """Whether the last task was ended by its time limit."""
        self._limits, self._accepted_at = NO_LIMITS, 0.0
        self._interlock, self._ticks_without_state = Interlock(), 0
        self._inhibit_reason: InhibitReason | None = InhibitReason(
            "waiting", f"no {self.pipeline.state_name} yet"
        )

    @property
    def status(self) -> Status:
        """The status, as of the last call."""
        rejected = self.pipeline.rejected
        texts = [text for text in (self.constraint, self._limits.constraint.strip()) if text]
        constraint = "({}) and ({})".format(*texts) if len(texts) > 1 else "".join(texts)
        reason = self._interlock.latch or self._inhibit_reason
        if reason := reason or (_TIMED_OUT if self.timed_out else None):
            return Status(*reason, self.task_id, rejected, constraint=constraint)
        progress = self.pipeline.progress()
        return Status(*progress[:2], self.task_id, rejected, *progress[2:], constraint)

    @property
    def has_task(self) -> bool:
        """Whether a task is set. One that is `reached` or `blocked` still counts."""
        return self.pipeline.target is not None

    # Stopping

    def cancel(self) -> None:
        """Drop the task. The following steps brake, and a legged robot stays standing."""
        self.pipeline.clear()
        self._set_limits(NO_LIMITS)
        self.timed_out = False

    def fault(self, reason: str) -> None:
        """Cancel, and refuse tasks until `resume` is called."""
        self._halt(InhibitReason("fault", f"{reason}: call resume"))

    def estop(self, pressed: bool, why: str = "estop is true") -> None:
        """True stops as `shut_down` does and latches, until it is False and `resume` is called."""
        if pressed:
            self._halt(InhibitReason("stopped", f"{why}: send false, then resume"), "estop")
            self.pipeline.park()
        else:
            self._interlock.clear("estop", "estop has stopped the robot: call resume")

    def resume(self) -> bool:
        """Release a latched stop or fault, and return whether there was one. No task comes back."""
        return self._interlock.resume()

    def shut_down(self) -> None:
        """Drop the task and lay a legged robot down. Keep stepping for as long as `stopping`."""
        self.cancel()
        self.pipeline.park()

    @property
    def stopping(self) -> bool:
        """Whether the robot still needs steps with states in order to come to rest."""
        return self.pipeline.parking

    def wind_down(self) -> list[Any]:
        """Drop the task, and return the last commands to send, one a tick, before the steps end.

        They need no states. A legged robot can then only be damped, so `shut_down` comes first.
        """
        self.cancel()
        return self.pipeline.release()

    # The tick

    def step(self, state: Any | None, absence: str = "") -> Any | None:
        """One tick: a state in, a command out. None means that nothing is to be sent.

        An arm gives joint positions, in order or by name, and gets joint targets. A base gives
        x, y and heading, and gets a speed and a turn speed. A robot of the kind `mujoco` gives a
        `State` and gets a `Command`. Without a fresh state pass None, and the reason as `absence`.
        """
        pipeline = self.pipeline
        pipeline.time += 1 / self.settings.rate
        state = None if state is None else pipeline.read(state)
        if self._limits is not NO_LIMITS:
            self._watch_limits()
        try:
            problem = pipeline.observe(state)
            if state is None or problem:
                self._miss_state(problem or absence or f"no {pipeline.state_name}")
                return pipeline.stop()
            self._ticks_without_state, self._inhibit_reason = 0, None
            if objection := pipeline.objection():
                detail = f"cannot start from this pose: {objection}"
                self._inhibit_reason = InhibitReason("blocked", detail)
            elif self.gate and (self.gate.phase == "blocked" or not pipeline.started):
                self._inhibit(self.gate)
            elif pipeline.target is not None:
                return pipeline.act()
            return pipeline.stop()
        except FaultError as fault:
            self.fault(str(fault))
            return pipeline.stop()
        except Exception as error:  # the task is dropped, so that the next steps can brake
            self.fault(f"internal error ({error!r})")
            raise

    def _set_limits(self, limits: TaskLimits) -> None:
        before, self._limits = self._limits, limits
        if limits.speed != before.speed:
            self.pipeline.set_max_speed(limits.speed)
        if limits.constraint != before.constraint:
            self._set_conditions(conditions_of(self.constraint, limits.constraint))

    def _set_conditions(self, conditions: tuple[Formula, ...]) -> None:
        self.pipeline.set_constraint(conditions)
        if self._inhibit_reason and self._inhibit_reason.phase == "blocked":
            self._inhibit_reason = None  # the next step finds out whether anything still objects

    def _watch_limits(self) -> None:
        """End a task that is out of time, and lift the limits of one that has been dropped."""
        if not self.has_task:
            self._set_limits(NO_LIMITS)
        elif self.pipeline.time - self._accepted_at > self._limits.time_limit:
            if self.pipeline.progress().phase == "running":
                self.cancel()
                self.timed_out = True
            else:  # it ended in time
                self._accepted_at = math.inf

    def _require_permission(self) -> None:
        reason = self._interlock.latch or self._inhibit_reason or self.gate
        if reason and reason.phase != "waiting":
            raise InputError(f"no task is taken now: {reason.detail}")
        if self.stopping:
            raise InputError("no task is taken now: the robot is coming to rest")

    def _miss_state(self, reason: str) -> None:
        self._ticks_without_state += 1
        if not (self.pipeline.started or self.pipeline.moving):
            self._inhibit(InhibitReason("waiting", reason))
        elif self._ticks_without_state >= STALE_TICKS:
            self.fault(reason)

    def _inhibit(self, reason: InhibitReason) -> None:
        """Defer the task's start while `waiting`, for a few seconds. Otherwise drop the task."""
        self._inhibit_reason = reason
        if self.has_task and (reason.phase != "waiting" or self.pipeline.count_wait()):
            self.pipeline.rejected = f"the task was dropped: {reason.detail}"
            self.cancel()

    def _halt(self, reason: InhibitReason, cause: str | None = None) -> None:
        self._interlock.trip(reason, cause)
        self.cancel()
