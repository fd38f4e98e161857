"""The controller that evaluation, the node and the Python API all run, for every kind of robot."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from zs_robot.control.limits import NO_LIMITS, TaskLimits, conditions_of
from zs_robot.control.pipeline import (
    STALE_TICKS,
    EncodedOverlay,
    FaultError,
    PolicyFactory,
    Target,
    control_part,
)
from zs_robot.control.settings import Mode, Settings
from zs_robot.control.status import InhibitReason, Interlock, Status
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.robots.config import check_units
from zs_robot.robots.obstacles import MAX_OBSTACLES, Obstacle
from zs_robot.schema import validate
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.types import Feedback, Overlay

_TIMED_OUT = InhibitReason("blocked", "the task's time limit has passed")


class Controller:
    """Turns a task and states into safe commands. Call `step` at `settings.rate`.

    A refused input raises InputError, shows in the status, and changes nothing else. This class
    decides when a task may run. How it runs is up to the `Pipeline` of the robot's kind.

    Args:
        model: The pretrained model, with its robot.
        settings: The mode, rate, speed scale and device.
        policy: A factory of policies to run in place of the mode's own, such as a baseline.
    """

    def __init__(
        self, model: Model, settings: Settings, policy: PolicyFactory | None = None
    ) -> None:
        self.model, self.settings = model, settings.for_robot(model.robot)
        self.pipeline = control_part(model).pipeline(model, self.settings, policy)
        self.task_id = 0
        """The number of tasks accepted so far."""
        self.gate: InhibitReason | None = None
        """An outside reason why no task may start, such as an inactive driver."""
        self.overlay: EncodedOverlay | None = None
        """The overlay in force."""
        self.constraint = ""
        """The condition that every task keeps, or an empty string."""
        self.timed_out = False
        """Whether the last task was ended by its time limit."""
        self._limits, self._accepted_at = NO_LIMITS, 0.0
        self._interlock, self._ticks_without_state = Interlock(), 0
        self._inhibit_reason: InhibitReason | None = InhibitReason(
            "waiting", f"no {self.pipeline.state_name} yet"
        )

    @staticmethod
    def load(
        model: str | Path,
        *,
        mode: str = "assisted",
        rate: float | None = None,
        speed_scale: float = 1.0,
        device: str = "cpu",
        robot: str | Path | None = None,
    ) -> "Controller":
        """Load a shipped model or a model folder. `robot` replaces its limits and shapes."""
        given = {"mode": mode, "speed_scale": speed_scale, "device": device}
        settings = validate(Settings, given | ({} if rate is None else {"rate": rate}), "")
        loaded = Model.load(model, robot)
        source = f"the robot of the model {model} (give `robot` a mended copy of its robot.yaml)"
        check_units(loaded.robot.description, source)
        return Controller(loaded, settings)

    # What the controller is doing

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

    @property
    def target(self) -> Target | None:
        """The task's z_R and best points. A changed target is a new object."""
        return self.pipeline.target

    @property
    def task_context(self) -> Any:
        """The `context` with which another process encodes a task for this controller."""
        return self.pipeline.task_context

    def context_for(self, limits: TaskLimits = NO_LIMITS) -> Any:
        """The `task_context` for a new task with these limits. Bad ones are an InputError."""
        before, reason = self._limits, self._inhibit_reason
        try:
            self._set_limits(limits)
            return self.pipeline.task_context
        finally:
            self._set_limits(before)
            self._inhibit_reason = reason

    @property
    def imitating(self) -> str:
        """The name of the demonstrator whose task is set, or an empty string."""
        return self.pipeline.imitating

    @property
    def obstacles(self) -> tuple[Obstacle, ...]:
        """The obstacles in force."""
        return self.pipeline.obstacles

    def predicted_path(self) -> np.ndarray:
        """Points (n, 3) that the tool or the base is likely to pass next."""
        return self.pipeline.predicted_path()

    # Tasks

    def set_task(self, task: Any, restart: bool = False, limits: TaskLimits = NO_LIMITS) -> None:
        """Replace the task, from the next step on. It is a `Task`, or the encoder's result for one.

        The same task again, or a goal within tolerance of it, changes nothing, unless `restart`
        makes it a new one. A goal that drifts is followed as one task. `limits` last as long
        as the task does, and a task with other limits is a new one.
        """
        with self.noting_refusal():
            before = self._limits
            try:
                self._set_limits(limits)
                prepared = self.pipeline.prepare(task)
                self._require_permission()
                with self._dropping_task_on_bug():
                    new = self.pipeline.set_task(prepared, restart or limits != before)
            except Exception:
                self._set_limits(before if self.has_task else NO_LIMITS)
                raise
            if new:
                self.task_id += 1
                self.pipeline.ticks_waited = 0
                self._accepted_at, self.timed_out = self.pipeline.time, False

    def give_feedback(self, reward: float) -> None:
        """Score the position of the last step. The first score starts a search for the best place.

        Once that search is `blocked`, a stream of scores must pause before it starts another.
        """
        self.set_task(Feedback(reward))

    def move_task(self, task: Any) -> None:
        """Continue the current task, given again at the place to which its frame has moved."""
        with self.noting_refusal(), self._dropping_task_on_bug():
            self.pipeline.move_task(task)

    def set_mode(self, mode: Mode) -> None:
        """Continue in that mode. A task that has ended stays ended."""
        if mode != self.settings.mode:
            validate(Settings, {"mode": mode}, "")
            self.settings.mode = mode
            self.pipeline.on_mode_change()

    # Surroundings

    def set_overlay(self, overlay: Overlay | EncodedOverlay | None) -> None:
        """Add rewards to this and every later task. None, or an empty overlay, clears them."""
        with self.noting_refusal():
            if isinstance(overlay, Overlay):
                overlay = self.pipeline.encoder.encode_overlay(overlay)
            elif not (overlay is None or isinstance(overlay, EncodedOverlay)):
                raise InputError(f"an overlay is an Overlay, not a {type(overlay).__name__}")
            try:
                with self._dropping_task_on_bug():
                    self.pipeline.set_overlay(overlay)
            except InputError:
                self.pipeline.set_overlay(self.overlay)  # or every later task would fail too
                raise
        self.overlay = overlay

    def set_constraint(self, text: str) -> None:
        """Replace the condition that this and every later task must keep. Empty text clears it.

        A refusal stops the robot, until a good or an empty one comes and `resume` is called. If the
        condition is already broken, the robot is `blocked` until it is cleared or holds.
        """
        with self._stopping_on_refusal("constraint"):
            conditions = conditions_of(text, self._limits.constraint)
            if text.strip() != self.constraint:
                self._set_conditions(conditions)
        self.constraint = text.strip()
        self._trust("constraint")

    def set_obstacles(self, obstacles: Iterable[Obstacle]) -> None:
        """Replace the obstacles. A refusal stops the robot, until good ones come and `resume`."""
        with self._stopping_on_refusal("obstacles"):
            obstacles = tuple(obstacles)
            if not all(isinstance(obstacle, Obstacle) for obstacle in obstacles):
                raise InputError("each obstacle must be an Obstacle")
            if len(obstacles) > MAX_OBSTACLES:
                raise InputError(f"there are more than {MAX_OBSTACLES} obstacles")
            self.pipeline.set_obstacles(obstacles)
        self._trust("obstacles")

    def set_scan(
        self,
        scan: Any,
        pose: np.ndarray | None = None,
        mount: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        """Take the lidar's latest `Scan`, from the next step on.

        Args:
            scan: The ranges and their angles.
            pose: The robot's x, y and heading when it was measured, if not the next step's.
            mount: The lidar's axes (3, 3) and origin (3,) on the robot, if not its `scan_frame`.
        """
        with self._stopping_on_refusal():
            self.pipeline.set_scan(scan, pose, mount)
        self._trust("scan")

    def set_map(self, cost_map: Any | None) -> None:
        """Replace a base's `CostMap` of the floor. None clears it."""
        with self._stopping_on_refusal():
            self.pipeline.set_map(cost_map)
        self._trust("reward_map")

    def set_odometry(self, odometry: Any) -> None:
        """Take a legged robot's latest `Odometry`, which goals, paths and obstacles need."""
        with self.noting_refusal():
            self.pipeline.set_odometry(odometry)

    def distrust(self, topic: str, reason: str) -> None:
        """Stop and latch, because that input was refused and the surroundings are unknown."""
        self.pipeline.rejected = reason
        remedy = "a good or an empty constraint" if topic == "constraint" else f"good {topic}"
        self._halt(InhibitReason("fault", f"{reason}: send {remedy}, then resume"), topic)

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

    @contextmanager
    def noting_refusal(self) -> Iterator[None]:
        """A context that shows any InputError in the status, and raises it again."""
        try:
            yield
        except InputError as error:
            self.pipeline.rejected = str(error)
            raise

    @contextmanager
    def _dropping_task_on_bug(self) -> Iterator[None]:
        """Turn an unexpected error into a refusal, and drop the task that it may have damaged."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            self.cancel()
            raise InputError(f"the task could not be worked out: {error!r}") from error

    @contextmanager
    def _stopping_on_refusal(self, topic: str | None = None) -> Iterator[None]:
        """Latch a fault if an input that guards the robot is refused. See also `distrust`."""
        try:
            yield
        except InputError as error:
            self.pipeline.rejected = str(error)
            if topic:
                self.distrust(topic, str(error))
            else:
                self.fault(str(error))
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

    def _trust(self, topic: str) -> None:
        self._interlock.clear(topic, f"a message on {topic} was refused: call resume")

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
