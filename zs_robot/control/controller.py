"""The controller that evaluation, the node and the Python API all run."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from zs_robot.control.counsel import Counsel
from zs_robot.control.goal_stream import MAX_GAP, NEARBY, Change, GoalStream, RepeatCounter
from zs_robot.control.guide import Guide, InfeasibleError, Mode, Wish
from zs_robot.control.interlock import Hindrance, Interlock
from zs_robot.control.policy import view_of
from zs_robot.control.pursuit import Kinematics, Pursuit
from zs_robot.control.safeguard import FaultError, Safety
from zs_robot.control.settings import Settings
from zs_robot.control.status import Status
from zs_robot.errors import InputError
from zs_robot.model.folder import Model
from zs_robot.model.runtime import Runtime
from zs_robot.robots.arm import Arm
from zs_robot.robots.obstacles import Obstacle
from zs_robot.robots.units import check_units
from zs_robot.schema import validate
from zs_robot.tasks.kinds import Goal, Imitate, Overlay, RewardSamples, Task
from zs_robot.tasks.mobile.patches import Patches
from zs_robot.tasks.objective import Objective
from zs_robot.tasks.overlay import OverlayTerm
from zs_robot.tasks.protocols import Interprets, KeepsAgenda

_STALE_TICKS = 2  # one may only mean that this process was held up before it read the state
_MAX_WAIT = 5.0  # s that a task waits for a state; later, its start would surprise people
_TURN_LAG = 0.1  # m of lag behind a path that a radian counts as
_IMAGINED_STEPS, _AT_PEAK = 16, 0.1  # at most; the `View.remoteness` at which a prediction ends


class Controller(ABC):
    """Takes a task and states, and gives safe commands. Call `step` at `settings.rate`.

    A task, overlay or score that is refused raises InputError, shows in the status, and changes
    nothing else. Each kind of robot has a subclass, which provides the attributes below.
    """

    interpreter: Interprets
    agenda: KeepsAgenda
    _safety: Safety
    _kinematics: Kinematics
    _STATE: str
    """What its state is called."""
    _TOLERANCES: ClassVar[dict[str, tuple[float, float]]]
    """Of each mode, in metres and radians."""
    _KEEPS_STATION: ClassVar[bool] = False
    """Whether it goes on holding a target that it has reached, against a load or a push."""
    _make_guide: Callable[[Any], Guide]

    def __init__(self, model: Model, settings: Settings) -> None:
        self.model, self.settings = model, settings.for_robot(model.robot)
        self.gate: Hindrance | None = None
        """Why no task may run, if whoever sends the commands knows a reason."""
        self.overlay: OverlayTerm | Patches | None = None
        """The one in force, as it was worked out."""
        self.networks = model.networks()
        self.runtime = Runtime(self.networks)
        self._interlock = Interlock()
        self._hindrance: Hindrance | None = Hindrance("waiting", f"no {self._STATE} yet")
        self._pursuit: Pursuit | None = None
        self._state: np.ndarray | None = None
        self._tool: np.ndarray | None = None
        self._rejected = ""
        self._ticks_without_state = self._ticks_waited = 0
        self._pose_in_doubt = False
        self._counsel = Counsel(model.members(), self.settings) if model.lessons else None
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
        pursuit, known = self._pursuit, (self.agenda.task_id, self._rejected)
        if hindrance := self._interlock.latch or self._hindrance:
            return Status(*hindrance, *known)
        if self.agenda.aim is None:
            return Status("idle", "no task", *known)
        explained = self.agenda.explained_variance
        if pursuit is None:
            return Status("running", self._preparation, *known, explained_variance=explained)
        error = pursuit.error if pursuit.error < math.inf else None
        return Status(pursuit.phase, pursuit.detail, *known, error, pursuit.angle, explained)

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
                agent = self.model.demonstrator(task.name)
                task = self._imitations[agent]
            objective = self.interpreter.objective(task)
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
                    self.agenda.shift(objective)
                elif change == "new" and self.agenda.replace(objective):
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
            if self._searching and self._pursuit and self._pursuit.ended and not streamed:
                self.cancel()
            if self._admit(streamed) and self.agenda.score(self._tool, reward):
                self._pursuit = self._goal = None
                self._take_new_task(None)
                self._searching = True

    def set_overlay(self, overlay: Overlay | OverlayTerm | Patches | None) -> None:
        """Add rewards to this and every later task. None, or an empty overlay, clears them."""
        with self.noting_refusal():
            term = self.interpreter.overlay(overlay) if isinstance(overlay, Overlay) else overlay
            if not isinstance(term, OverlayTerm | Patches | None):
                raise InputError(f"an overlay is an Overlay, not a {type(overlay).__name__}")
            if term != self.overlay:
                self._way_changed = True
                self._end_if_reached()
            try:
                with self._dropping_on_error(refuse=True):
                    self.agenda.set_overlay(term)
            except InputError:
                self.agenda.set_overlay(self.overlay)  # or it would fail every later task too
                raise
        self.overlay = term

    def set_obstacles(self, obstacles: Iterable[Obstacle]) -> None:
        """Replace the obstacles. A refusal stops the robot, until good ones come and `resume`."""
        try:
            obstacles = tuple(obstacles)
            if not all(isinstance(obstacle, Obstacle) for obstacle in obstacles):
                raise InputError("each obstacle must be an Obstacle")
            changed = self._furnish(obstacles)
        except InputError as error:
            self.distrust("obstacles", str(error))
            raise
        self._trust("obstacles")
        if changed:
            self._pose_in_doubt = self._way_changed = True

    def distrust(self, topic: str, reason: str) -> None:
        """Stop, because that input was refused, and what is in the way is no longer known."""
        self._rejected = reason
        self._halt(Hindrance("fault", f"{reason}: send good {topic}, then resume"), topic)

    def set_mode(self, mode: Mode) -> None:
        """Go on in that mode. A task that has ended stays ended."""
        if mode != self.settings.mode:
            validate(Settings, {"mode": mode}, "")
            self.settings.mode = mode
            self._end_if_reached()
            if self._pursuit and not self._pursuit.ended:
                self._pursuit = None

    def fault(self, reason: str) -> None:
        """Brake, drop the task and latch, until `resume` is called."""
        self._halt(Hindrance("fault", f"{reason}: call resume"))

    def cancel(self) -> None:
        """Drop the task. The steps that follow brake."""
        self.agenda.clear()
        self._interrupted |= self._pursuit is not None
        self._pursuit = self._imitated = self._goal = None
        self._searching, self._preparation = False, ""

    def wind_down(self) -> list[np.ndarray]:
        """Drop the task before the steps end. Send these commands, one a tick, to come to rest."""
        self.cancel()
        return self._safety.release()

    def estop(self, pressed: bool, why: str = "estop is true") -> None:
        """True brakes, drops the task and latches, until it is False and `resume` is called."""
        if pressed:
            self._halt(Hindrance("stopped", f"{why}: send false, then resume"), "estop")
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
        self._ticks_without_state, self._hindrance = 0, None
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
    def _furnish(self, obstacles: Iterable[Obstacle]) -> bool:
        """Replace the obstacles, and say whether that changed them."""

    @property
    def _tolerance(self) -> tuple[float, float]:
        return self._TOLERANCES[self.settings.mode]

    def _begin(self) -> Pursuit:
        self._way_changed, self._preparation = False, ""
        return Pursuit(self._make_guide(self), self.settings, self._tolerance)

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
        if self.agenda.aim is None:
            if streamed and self._interrupted:
                self._rejected = f"this repeats a task that was dropped: pause it for {MAX_GAP:g} s"
                return False
            self._repeats.restart()
        return True

    def _classify(self, goal: Goal | None, agent: int | None) -> Change:
        """How a task differs from the current one. Of other kinds, the agenda knows a repeat."""
        if agent is not None and agent == self._imitated:
            return "same"
        aim = self.agenda.aim
        if not (goal and self._goal and aim and aim.goal is not None):
            return "new"
        current = Goal(aim.goal, self._goal.orientation)  # which may have moved with its frame
        blocked = self._pursuit is not None and self._pursuit.phase == "blocked"
        return self._stream.classify(goal, current, self._tolerance, self._time, blocked)

    def _take_new_task(self, agent: int | None) -> None:
        """Start afresh, unless the target has only been corrected: then a detour goes on."""
        pursuit, aim = self._pursuit, self.agenda.aim
        corrected = (
            pursuit
            and aim
            and pursuit.aim
            and pursuit.phase == "running"
            and not (pursuit.settled or self._searching or aim.activity or pursuit.aim.activity)
            and agent is self._imitated is None
            and (aim.orientation is None) == (pursuit.aim.orientation is None)
            and math.dist(aim.nearest(pursuit.target), pursuit.target) < NEARBY * self._tolerance[0]
        )
        self._pursuit = pursuit if corrected else None
        self._ticks_waited, self._imitated = 0, agent
        self._searching = self._interrupted = False

    def _end_if_reached(self) -> None:
        """A search by feedback is left open: it moves for as long as its scores ask for that."""
        if self._pursuit and not self._searching:
            self._pursuit.end_if_reached()

    def _block(self, reason: str) -> None:
        """End the task as `blocked`. It is kept, so that a repeat of it starts nothing."""
        self._pursuit = self._pursuit or self._begin()
        self._pursuit.block(reason)
        self._rejected = reason

    def _pursue(self, joints: np.ndarray, tool: np.ndarray) -> np.ndarray | None:
        if self._pursuit and not self._pursuit.ended:
            lag = max(self._pursuit.lag, _TURN_LAG * (self._pursuit.angle or 0))
            lag = math.inf if self._pursuit.guide.activity else lag
            self.agenda.advance(tool, lag, 1 / self.settings.rate)
        if self.agenda.aim is None or self._hindrance:
            return self._safety.stop(joints)
        if self._pursuit and self._pursuit.ended:
            self._pursuit.update(self.agenda.aim, joints, self._kinematics)
            reached = self._pursuit.phase == "reached"
            return self._safety.hold(joints) if reached else self._safety.stop(joints)
        action, led = self._consult(self._counsel, joints) if self._counsel else (None, "")
        pursuit = self._pursuit = self._pursuit or self._begin()
        if pursuit.waiting and self._way_changed:
            self._way_changed = False
            pursuit.retry(self._make_guide(self))
        pursuit.may_wait |= self._way_may_clear()
        pursuit.update(self.agenda.aim, joints, self._kinematics, led)
        if pursuit.settled and not self._KEEPS_STATION:
            self._end_if_reached()
        self._safety.max_speed = self.agenda.aim.max_speed
        if self._safety.max_speed == 0 or pursuit.settled:
            return self._safety.hold(joints)
        if action is not None:
            return self._safety.move(joints, self.networks.speeds * action, None)
        try:
            wish = self._wish(pursuit, joints)
        except InfeasibleError as error:
            self._block(str(error))
            return self._safety.stop(joints)
        return self._safety.move(joints, *wish)

    def _way_may_clear(self) -> bool:
        """Whether to wait at a dead end. A base's navigator does its own waiting."""
        return False

    def _consult(self, counsel: Counsel, joints: np.ndarray) -> tuple[np.ndarray | None, str]:
        """The demonstrators' action if they lead, and what they are doing."""
        fresh = self._pursuit is None
        counsel.attend(self.agenda.wanted, self._imitated, fresh, joints, self.predicted_path)
        action = counsel.action(joints)
        if counsel.ending is not None:
            with suppress(InputError):  # outside the workspace, the inferred reward stands
                self.agenda.shift(self.interpreter.objective(Goal(counsel.ending)))
            counsel.stand_back()
        return action, counsel.activity

    def _prepare_imitations(self) -> None:
        """Work out the task of each demonstrator now, so that no tick need wait for that."""
        self._imitations = [
            self.interpreter.objective(RewardSamples(*group.samples(agent)))
            for group, agent in self.model.members()
        ]

    def _wish(self, pursuit: Pursuit, joints: np.ndarray) -> Wish:
        return pursuit.guide(joints)

    def _imagine(self, start: np.ndarray | None) -> np.ndarray:
        """The tool's positions (n, 3) under the policy and the step model, if a task is running."""
        own = self.model.pretrained and not (self._counsel and self._counsel.activity)
        if start is None or self.agenda.aim is None or self.status.message != "running" or not own:
            return np.empty((0, 3))
        views = [view_of(self.networks, start[None], self.agenda.aim.latent)]
        while len(views) < _IMAGINED_STEPS and views[-1].remoteness[0, 0] > _AT_PEAK:
            views.append(self.networks.after(views[-1], self.networks.act(views[-1])))
        return np.concatenate([view.state.tool for view in views]).astype(float)

    def _trust(self, topic: str) -> None:
        self._interlock.clear(topic, f"a message on {topic} was refused: call resume")

    def _require_freedom(self) -> None:
        hindrance = self._interlock.latch or self._hindrance or self.gate
        if hindrance and hindrance.phase != "waiting":
            raise InputError(f"no task is taken now: {hindrance.detail}")

    def _check_way(self, joints: np.ndarray) -> None:
        pursuit, aim = self._pursuit, self.agenda.aim
        if pursuit and pursuit.ended and aim and pursuit.goal_has_moved(aim):
            pursuit = self._pursuit = None
        starting, doubt, self._pose_in_doubt = pursuit is None, self._pose_in_doubt, False
        blocked = pursuit is not None and pursuit.phase == "blocked"
        if (starting or doubt or blocked) and (objection := self._safety.objection(joints)):
            if aim and not blocked:
                self._block(f"stopped where it may not go on: {objection}")
            self._hindrance = Hindrance("blocked", f"cannot start from this pose: {objection}")
        elif self.gate and (starting or self.gate.phase == "blocked"):
            self._hinder(self.gate)

    def _miss_state(self, reason: str) -> None:
        self._state = self._tool = None
        self._ticks_without_state += 1
        if not (self._pursuit or self._safety.moving):
            self._hinder(Hindrance("waiting", reason))
        elif self._ticks_without_state >= _STALE_TICKS:
            self.fault(reason)

    def _hinder(self, hindrance: Hindrance) -> None:
        """Keep the task from beginning in this tick. It may wait a little, and no more."""
        self._hindrance = hindrance
        if self.agenda.aim and (hindrance.phase != "waiting" or self._waited_too_long()):
            self._rejected = f"the task was dropped: {hindrance.detail}"
            self.cancel()

    def _waited_too_long(self) -> bool:
        """Count one more tick that the task has waited for its start."""
        self._ticks_waited += 1
        return self._ticks_waited >= _MAX_WAIT * self.settings.rate

    def _halt(self, hindrance: Hindrance, cause: str | None = None) -> None:
        self._interlock.trip(hindrance, cause)
        self.cancel()
