"""The controller that evaluation, the node and the Python API all run."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from zs_robot.control.interlock import InhibitReason, Interlock
from zs_robot.control.protocols import FaultError, Safety
from zs_robot.control.settings import Settings
from zs_robot.control.status import Status
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.imitation.demonstrators import members
from zs_robot.imitation.gpi_control import DemonstratorGPI
from zs_robot.imitation.networks import index_of
from zs_robot.kinds.arm.policy import view_of
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.arm.tasks.overlay import OverlayTerm
from zs_robot.kinds.diff_drive.tasks.reward_layer import RewardLayer
from zs_robot.reaching.control.goal_stream import MAX_GAP, NEARBY, Change, GoalStream, RepeatCounter
from zs_robot.reaching.control.policy import InfeasibleError, Mode, Policy, VelocityCommand
from zs_robot.reaching.control.progress import Kinematics, ProgressMonitor
from zs_robot.reaching.model.runtime import Runtime
from zs_robot.reaching.tasks.objective import Objective
from zs_robot.reaching.tasks.protocols import TaskEncoder, TaskManagerProtocol
from zs_robot.robots.config import check_units
from zs_robot.robots.obstacles import Obstacle
from zs_robot.schema import validate
from zs_robot.tasks.types import Goal, Imitate, Overlay, RewardSamples, Task

_STALE_TICKS = 2  # one may only mean that this process was held up before it read the state
_MAX_WAIT = 5.0  # s that a task waits for a state; later, its start would surprise people
_TURN_LAG = 0.1  # m of lag behind a path that a radian counts as
_IMAGINED_STEPS, _AT_PEAK = 16, 0.1  # at most; the `View.remoteness` at which a prediction ends


class Controller(ABC):
    """Takes a task and states, and gives safe commands. Call `step` at `settings.rate`.

    A task, overlay or score that is refused raises InputError, shows in the status, and changes
    nothing else. Each kind of robot has a subclass, which provides the attributes below.
    """

    task_encoder: TaskEncoder
    task_manager: TaskManagerProtocol
    _safety: Safety
    _kinematics: Kinematics
    _STATE: str
    """What its state is called."""
    _TOLERANCES: ClassVar[dict[str, tuple[float, float]]]
    """Of each mode, in metres and radians."""
    _KEEPS_STATION: ClassVar[bool] = False
    """Whether it goes on holding a target that it has reached, against a load or a push."""
    _make_guide: Callable[[Any], Policy]

    def __init__(self, model: Model, settings: Settings) -> None:
        self.model, self.settings = model, settings.for_robot(model.robot)
        self.gate: InhibitReason | None = None
        """Why no task may run, if whoever sends the commands knows a reason."""
        self.overlay: OverlayTerm | RewardLayer | None = None
        """The one in force, as it was worked out."""
        self.networks = model.networks()
        self.runtime = Runtime(self.networks)
        self._interlock = Interlock()
        self._inhibit_reason: InhibitReason | None = InhibitReason(
            "waiting", f"no {self._STATE} yet"
        )
        self._progress_monitor: ProgressMonitor | None = None
        self._state: np.ndarray | None = None
        self._tool: np.ndarray | None = None
        self._rejected = ""
        self._ticks_without_state = self._ticks_waited = 0
        self._pose_in_doubt = False
        self._demo_gpi = (
            DemonstratorGPI(members(model), self.settings) if model.demo_weights else None
        )
        self._imitated: int | None = None
        self._goal: Goal | None = None
        self._stream = GoalStream(np.array([1, 1, isinstance(model.robot, Arm)]))
        self._repeats, self._time = RepeatCounter(), 0.0
        self._searching = self._way_changed = self._interrupted = False
        self._preparation = ""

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
        from zs_robot.control.kinds import controller_of  # whose classes derive from this one

        given = {"mode": mode, "speed_scale": speed_scale, "device": device} | (
            {} if rate is None else {"rate": rate}
        )
        settings = validate(Settings, given, "")
        loaded = Model.load(model, robot)
        source = f"the robot of the model {model} (give `robot` a mended copy of its robot.yaml)"
        check_units(loaded.robot.description, source)
        return controller_of(loaded, settings)

    @property
    def status(self) -> Status:
        """What the controller is doing, as of the last call."""
        progress_monitor, known = (
            self._progress_monitor,
            (self.task_manager.task_id, self._rejected),
        )
        if inhibit_reason := self._interlock.latch or self._inhibit_reason:
            return Status(*inhibit_reason, *known)
        if self.task_manager.setpoint is None:
            return Status("idle", "no task", *known)
        explained = self.task_manager.explained_variance
        if progress_monitor is None:
            return Status("running", self._preparation, *known, explained_variance=explained)
        error = progress_monitor.error if progress_monitor.error < math.inf else None
        return Status(
            progress_monitor.phase,
            progress_monitor.detail,
            *known,
            error,
            progress_monitor.angle,
            explained,
        )

    @property
    def imitating(self) -> str:
        """The demonstrator whose task it has, or nothing."""
        return "" if self._imitated is None else self.model.names[self._imitated]

    @property
    @abstractmethod
    def obstacles(self) -> tuple[Obstacle, ...]:
        """Those that it has been given."""

    @abstractmethod
    def predicted_path(self) -> np.ndarray:
        """Points (n, 3) through which the tool or the base is likely to go next."""

    def set_task(self, task: Task | Objective, restart: bool = False) -> None:
        """Replace the task, from the next step on.

        The same task again, or a goal within tolerance of it, changes nothing, unless `restart`
        makes it a new one. A goal that drifts is followed as one task.
        """
        with self.noting_refusal():
            agent = None
            if isinstance(task, Imitate):
                agent = index_of(task.name, self.model.names)
                task = self._imitations[agent]
            objective = self.task_encoder.objective(task)
            goal = task if isinstance(task, Goal) else None
            streamed = self._repeats.is_stream(goal or objective, self._tolerance[0], self._time)
            self._require_freedom()
            if restart:
                self.cancel()
            elif not self._admit(streamed):
                return
            change = self._classify(goal, agent)
            with self._dropping_on_error(refuse=True):
                if change == "drift":
                    self.task_manager.shift(objective)
                elif change == "new" and self.task_manager.replace(objective):
                    self._take_new_task(agent)
        if change != "same":
            self._goal = goal
        if goal:
            self._stream.record(goal, self._time)

    def give_feedback(self, reward: float) -> None:
        """Score where the tool was at the last step. This starts a task, and then refines it.

        Once that is `blocked`, a stream of scores must pause before it starts another.
        """
        with self.noting_refusal():
            streamed = self._repeats.is_stream(float(reward), self._tolerance[0], self._time)
            self._require_freedom()
            if self._tool is None:
                raise InputError("feedback needs the robot's state, and there is none")
            if (
                self._searching
                and self._progress_monitor
                and self._progress_monitor.ended
                and not streamed
            ):
                self.cancel()
            if self._admit(streamed) and self.task_manager.score(self._tool, reward):
                self._progress_monitor = self._goal = None
                self._take_new_task(None)
                self._searching = True

    def set_overlay(self, overlay: Overlay | OverlayTerm | RewardLayer | None) -> None:
        """Add rewards to this and every later task. None, or an empty overlay, clears them."""
        with self.noting_refusal():
            term = self.task_encoder.overlay(overlay) if isinstance(overlay, Overlay) else overlay
            if not isinstance(term, OverlayTerm | RewardLayer | None):
                raise InputError(f"an overlay is an Overlay, not a {type(overlay).__name__}")
            if term != self.overlay:
                self._way_changed = True
                self._end_if_reached()
            try:
                with self._dropping_on_error(refuse=True):
                    self.task_manager.set_overlay(term)
            except InputError:
                self.task_manager.set_overlay(self.overlay)  # or it would fail every later task too
                raise
        self.overlay = term

    def set_obstacles(self, obstacles: Iterable[Obstacle]) -> None:
        """Replace the obstacles. A refusal stops the robot, until good ones come and `resume`."""
        try:
            obstacles = tuple(obstacles)
            if not all(isinstance(obstacle, Obstacle) for obstacle in obstacles):
                raise InputError("each obstacle must be an Obstacle")
            changed = self._set_obstacles(obstacles)
        except InputError as error:
            self.distrust("obstacles", str(error))
            raise
        self._trust("obstacles")
        if changed:
            self._pose_in_doubt = self._way_changed = True

    def distrust(self, topic: str, reason: str) -> None:
        """Stop, because that input was refused, and what is in the way is no longer known."""
        self._rejected = reason
        self._halt(InhibitReason("fault", f"{reason}: send good {topic}, then resume"), topic)

    def set_mode(self, mode: Mode) -> None:
        """Go on in that mode. A task that has ended stays ended."""
        if mode != self.settings.mode:
            validate(Settings, {"mode": mode}, "")
            self.settings.mode = mode
            self._end_if_reached()
            if self._progress_monitor and not self._progress_monitor.ended:
                self._progress_monitor = None

    def fault(self, reason: str) -> None:
        """Brake, drop the task and latch, until `resume` is called."""
        self._halt(InhibitReason("fault", f"{reason}: call resume"))

    def cancel(self) -> None:
        """Drop the task. The steps that follow brake."""
        self.task_manager.clear()
        self._interrupted |= self._progress_monitor is not None
        self._progress_monitor = self._imitated = self._goal = None
        self._searching, self._preparation = False, ""

    def wind_down(self) -> list[np.ndarray]:
        """Drop the task before the steps end. Send these commands, one a tick, to come to rest."""
        self.cancel()
        return self._safety.release()

    def estop(self, pressed: bool, why: str = "estop is true") -> None:
        """True brakes, drops the task and latches, until it is False and `resume` is called."""
        if pressed:
            self._halt(InhibitReason("stopped", f"{why}: send false, then resume"), "estop")
        else:
            self._interlock.clear("estop", "estop has stopped the robot: call resume")

    def resume(self) -> bool:
        """Release a latched stop or fault, and say if there was one. No task comes back."""
        return self._interlock.resume()

    def step(
        self, state: ArrayLike | Mapping[str, float] | None, absence: str = ""
    ) -> np.ndarray | None:
        """One tick: a state in, a command out. None means that nothing is to be sent.

        An arm gives joint positions, in order or by name, and gets joint targets. A base gives
        x, y and heading, and gets a speed and a turn speed. Pass None, with the reason as
        `absence`, when there is no fresh state.
        """
        self._time += 1 / self.settings.rate
        joints = None if state is None else self._read(state)
        if joints is None or not np.isfinite(joints).all():
            broken = f"the {self._STATE} is not finite"
            self._miss_state(absence or f"no {self._STATE}" if joints is None else broken)
            return self._safety.stop(None)
        self._ticks_without_state, self._inhibit_reason = 0, None
        self._state, self._tool = joints, self._kinematics.place(joints).tool()
        with self._dropping_on_error():
            self._check_way(joints)
            try:
                return self._pursue(joints, self._tool)
            except FaultError as fault:
                self.fault(str(fault))
                return self._safety.stop(joints)

    @contextmanager
    def noting_refusal(self) -> Iterator[None]:
        """Show an InputError in the status as it passes."""
        try:
            yield
        except InputError as error:
            self._rejected = str(error)
            raise

    @abstractmethod
    def _read(self, state: ArrayLike | Mapping[str, float]) -> np.ndarray:
        """A state as the user gave it, as an array."""

    @abstractmethod
    def _set_obstacles(self, obstacles: Iterable[Obstacle]) -> bool:
        """Replace the obstacles, and say whether that changed them."""

    @property
    def _tolerance(self) -> tuple[float, float]:
        return self._TOLERANCES[self.settings.mode]

    def _begin(self) -> ProgressMonitor:
        self._way_changed, self._preparation = False, ""
        return ProgressMonitor(self._make_guide(self), self.settings, self._tolerance)

    @contextmanager
    def _dropping_on_error(self, refuse: bool = False) -> Iterator[None]:
        """Drop a task that raises an error, so that later steps brake and do not raise it again.

        With `refuse` the error becomes an InputError, and without it latches a fault.
        """
        try:
            yield
        except Exception as error:
            self.cancel()
            if not refuse:
                self.fault(f"internal error ({error!r})")
            elif not isinstance(error, InputError):
                raise InputError(f"the task could not be worked out: {error!r}") from error
            raise

    def _admit(self, streamed: bool) -> bool:
        """Whether a message may start a task. The stream of a task that was dropped may not."""
        if self.task_manager.setpoint is None:
            if streamed and self._interrupted:
                self._rejected = f"this repeats a task that was dropped: pause it for {MAX_GAP:g} s"
                return False
            self._repeats.restart()
        return True

    def _classify(self, goal: Goal | None, agent: int | None) -> Change:
        """How a task differs from the current one. Of other kinds, the agenda knows a repeat."""
        if agent is not None and agent == self._imitated:
            return "same"
        setpoint = self.task_manager.setpoint
        if not (goal and self._goal and setpoint and setpoint.goal is not None):
            return "new"
        current = Goal(setpoint.goal, self._goal.orientation)  # which may have moved with its frame
        blocked = self._progress_monitor is not None and self._progress_monitor.phase == "blocked"
        return self._stream.classify(goal, current, self._tolerance, self._time, blocked)

    def _take_new_task(self, agent: int | None) -> None:
        """Start afresh, unless the target has only been corrected: then a detour goes on."""
        progress_monitor, setpoint = self._progress_monitor, self.task_manager.setpoint
        corrected = (
            progress_monitor
            and setpoint
            and progress_monitor.setpoint
            and progress_monitor.phase == "running"
            and not (
                progress_monitor.settled
                or self._searching
                or setpoint.activity
                or progress_monitor.setpoint.activity
            )
            and agent is self._imitated is None
            and (setpoint.orientation is None) == (progress_monitor.setpoint.orientation is None)
            and math.dist(setpoint.nearest(progress_monitor.target), progress_monitor.target)
            < NEARBY * self._tolerance[0]
        )
        self._progress_monitor = progress_monitor if corrected else None
        self._ticks_waited, self._imitated = 0, agent
        self._searching = self._interrupted = False

    def _end_if_reached(self) -> None:
        """A search by feedback is left open: it moves for as long as its scores ask for that."""
        if self._progress_monitor and not self._searching:
            self._progress_monitor.end_if_reached()

    def _block(self, reason: str) -> None:
        """End the task as `blocked`. It is kept, so that a repeat of it starts nothing."""
        self._progress_monitor = self._progress_monitor or self._begin()
        self._progress_monitor.block(reason)
        self._rejected = reason

    def _pursue(self, joints: np.ndarray, tool: np.ndarray) -> np.ndarray | None:
        if self._progress_monitor and not self._progress_monitor.ended:
            lag = max(self._progress_monitor.lag, _TURN_LAG * (self._progress_monitor.angle or 0))
            lag = math.inf if self._progress_monitor.guide.activity else lag
            self.task_manager.advance(tool, lag, 1 / self.settings.rate)
        if self.task_manager.setpoint is None or self._inhibit_reason:
            return self._safety.stop(joints)
        if self._progress_monitor and self._progress_monitor.ended:
            self._progress_monitor.update(self.task_manager.setpoint, joints, self._kinematics)
            reached = self._progress_monitor.phase == "reached"
            return self._safety.hold(joints) if reached else self._safety.stop(joints)
        action, led = self._consult(self._demo_gpi, joints) if self._demo_gpi else (None, "")
        progress_monitor = self._progress_monitor = self._progress_monitor or self._begin()
        if progress_monitor.waiting and self._way_changed:
            self._way_changed = False
            progress_monitor.retry(self._make_guide(self))
        progress_monitor.may_wait |= self._way_may_clear()
        progress_monitor.update(self.task_manager.setpoint, joints, self._kinematics, led)
        if progress_monitor.settled and not self._KEEPS_STATION:
            self._end_if_reached()
        self._safety.max_speed = self.task_manager.setpoint.max_speed
        if self._safety.max_speed == 0 or progress_monitor.settled:
            return self._safety.hold(joints)
        if action is not None:
            return self._safety.move(joints, self.networks.speeds * action, None)
        try:
            desired = self._desired(progress_monitor, joints)
        except InfeasibleError as error:
            self._block(str(error))
            return self._safety.stop(joints)
        return self._safety.move(joints, *desired)

    def _way_may_clear(self) -> bool:
        """Whether to wait at a dead end. A base's navigator does its own waiting."""
        return False

    def _consult(
        self, demo_gpi: DemonstratorGPI, joints: np.ndarray
    ) -> tuple[np.ndarray | None, str]:
        """The demonstrators' action if they lead, and what they are doing."""
        fresh = self._progress_monitor is None
        demo_gpi.attend(
            self.task_manager.wanted, self._imitated, fresh, joints, self.predicted_path
        )
        action = demo_gpi.action(joints)
        if demo_gpi.ending is not None:
            with suppress(InputError):  # outside the workspace, the inferred reward stands
                self.task_manager.shift(self.task_encoder.objective(Goal(demo_gpi.ending)))
            demo_gpi.stand_back()
        return action, demo_gpi.activity

    def _prepare_imitations(self) -> None:
        """Work out the task of each demonstrator now, so that no tick need wait for that."""
        self._imitations = [
            self.task_encoder.objective(RewardSamples(*group.samples(agent)))
            for group, agent in members(self.model)
        ]

    def _desired(self, progress_monitor: ProgressMonitor, joints: np.ndarray) -> VelocityCommand:
        return progress_monitor.guide(joints)

    def _imagine(self, start: np.ndarray | None) -> np.ndarray:
        """The tool's positions (n, 3) under the policy and the step model, if a task is running."""
        own = self.model.pretrained and not (self._demo_gpi and self._demo_gpi.activity)
        if (
            start is None
            or self.task_manager.setpoint is None
            or self.status.message != "running"
            or not own
        ):
            return np.empty((0, 3))
        views = [view_of(self.networks, start[None], self.task_manager.setpoint.latent)]
        while len(views) < _IMAGINED_STEPS and views[-1].remoteness[0, 0] > _AT_PEAK:
            views.append(self.networks.after(views[-1], self.networks.act(views[-1])))
        return np.concatenate([view.state.tool for view in views]).astype(float)

    def _trust(self, topic: str) -> None:
        self._interlock.clear(topic, f"a message on {topic} was refused: call resume")

    def _require_freedom(self) -> None:
        inhibit_reason = self._interlock.latch or self._inhibit_reason or self.gate
        if inhibit_reason and inhibit_reason.phase != "waiting":
            raise InputError(f"no task is taken now: {inhibit_reason.detail}")

    def _check_way(self, joints: np.ndarray) -> None:
        progress_monitor, setpoint = self._progress_monitor, self.task_manager.setpoint
        if (
            progress_monitor
            and progress_monitor.ended
            and setpoint
            and progress_monitor.goal_has_moved(setpoint)
        ):
            progress_monitor = self._progress_monitor = None
        starting, doubt, self._pose_in_doubt = progress_monitor is None, self._pose_in_doubt, False
        blocked = progress_monitor is not None and progress_monitor.phase == "blocked"
        if (starting or doubt or blocked) and (objection := self._safety.objection(joints)):
            if setpoint and not blocked:
                self._block(f"stopped where it may not go on: {objection}")
            self._inhibit_reason = InhibitReason(
                "blocked", f"cannot start from this pose: {objection}"
            )
        elif self.gate and (starting or self.gate.phase == "blocked"):
            self._inhibit(self.gate)

    def _miss_state(self, reason: str) -> None:
        self._state = self._tool = None
        self._ticks_without_state += 1
        if not (self._progress_monitor or self._safety.moving):
            self._inhibit(InhibitReason("waiting", reason))
        elif self._ticks_without_state >= _STALE_TICKS:
            self.fault(reason)

    def _inhibit(self, inhibit_reason: InhibitReason) -> None:
        """Keep the task from beginning in this tick. It may wait a little, and no more."""
        self._inhibit_reason = inhibit_reason
        if self.task_manager.setpoint and (
            inhibit_reason.phase != "waiting" or self._waited_too_long()
        ):
            self._rejected = f"the task was dropped: {inhibit_reason.detail}"
            self.cancel()

    def _waited_too_long(self) -> bool:
        """Count one more tick that the task has waited for its start."""
        self._ticks_waited += 1
        return self._ticks_waited >= _MAX_WAIT * self.settings.rate

    def _halt(self, inhibit_reason: InhibitReason, cause: str | None = None) -> None:
        self._interlock.trip(inhibit_reason, cause)
        self.cancel()
