"""The pipeline that arms and bases share: drive a point to a setpoint, and come to rest there."""

import math
from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple

import numpy as np

from zs_robot.control.constraint import WAY_OUT
from zs_robot.control.pipeline import NO_POINTS, Pipeline, Progress, TaskEncoder
from zs_robot.control.settings import Settings
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.imitation.demonstrators import members
from zs_robot.imitation.gpi_control import DemonstratorGPI
from zs_robot.imitation.networks import index_of
from zs_robot.reaching.control.goal_stream import (
    MAX_GAP,
    NEARBY,
    Change,
    GoalStream,
    MovingGoal,
    RepeatCounter,
)
from zs_robot.reaching.control.policy import InfeasibleError, Policy, Safety, VelocityCommand
from zs_robot.reaching.control.progress import Kinematics, ProgressMonitor
from zs_robot.reaching.control.task_manager import TaskManager
from zs_robot.reaching.model.runtime import Runtime
from zs_robot.reaching.tasks.inference import Inference
from zs_robot.reaching.tasks.objective import PositionReward, Setpoint
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.types import Feedback, Goal, Imitate, RewardSamples

_PREDICTED_STEPS = 16  # at most
_AT_PEAK = 0.1  # the `TaskState.peak_gap` at which a prediction ends


class _Request(NamedTuple):
    """A task that is prepared, and not yet accepted."""

    objective: Any
    """The encoded task, or a Feedback."""
    streamed: bool
    """Whether it continues a stream of repeats."""
    goal: Goal | None = None
    demonstrator: int | None = None


class ReachingPipeline(Pipeline):
    """Task streams, feedback, overlays, demonstrators and progress, around a policy and a filter.

    A subclass sets the attributes below and then calls `_encode_imitations`.
    """

    task_manager: TaskManager[Any]
    inference: Inference
    safety: Safety
    _kinematics: Kinematics
    _TOLERANCES: ClassVar[dict[str, tuple[float, float]]]
    """The tolerance of each mode, in metres and radians."""
    _AXES: ClassVar[tuple[int, int, int]] = (1, 1, 1)
    """1 for each of x, y and z that counts in a goal."""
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
        self.monitor: ProgressMonitor | None = None
        """The task's progress monitor, from its first tick of motion."""
        self._make_policy = make_policy
        self._state: np.ndarray | None = None
        self._overlay: Any = None
        self._gpi = DemonstratorGPI(members(model), settings) if model.demo_weights else None
        self._demonstrator: int | None = None
        self._goal: Goal | None = None
        self._stream, self._repeats = GoalStream(np.array(self._AXES)), RepeatCounter()
        self._explained: tuple[Setpoint | None, float] = None, 0.0
        self._searching = False
        """Whether the task is a search by feedback."""
        self._interrupted = False
        """Whether the last task was dropped after it had started."""
        self._way_changed = self._recheck_pose = False
        self._max_speed = math.inf
        self.conditions: tuple[Formula, ...] = ()
        """The constraint in force."""
        self._checked_conditions: tuple[Formula, ...] = ()
        """The constraint under which the task was last checked and planned."""
        self._preparation = ""
        """The status's `detail` while the robot prepares to start a task."""

    # Tasks

    @property
    def target(self) -> Setpoint | None:
        """The current setpoint."""
        return self.task_manager.setpoint

    def prepare(self, task: Any) -> _Request:
        """Encode a task, and count it among the repeats even if it is then refused."""
        tolerance, demonstrator = self._tolerance[0], None
        if isinstance(task, Feedback):
            return _Request(task, self._repeats.is_stream(float(task.reward), tolerance, self.time))
        if isinstance(task, Imitate):
            demonstrator = index_of(task.name, self.model.names)
            task = self._imitations[demonstrator]
        objective, goal = super().prepare(task), task if isinstance(task, Goal) else None
        streamed = self._repeats.is_stream(goal or objective, tolerance, self.time)
        return _Request(objective, streamed, goal, demonstrator)

    def set_task(self, task: _Request, restart: bool) -> bool:
        """Start a new task, follow a drifting goal, or ignore a repeat."""
        if self.conditions:
            self._require_constraint(task.objective)
        if isinstance(task.objective, Feedback):
            return self._take_feedback(task.objective.reward, task.streamed)
        if restart:
            self.clear()
        elif not self._admit(task.streamed):
            return False
        change = self._classify(task)
        if change == "drift":
            self.task_manager.shift(task.objective)
        new = change == "new" and self.task_manager.replace(task.objective)
        if task.goal:
            self._stream.record(task.goal, self.time)
        if change != "same":
            self._goal = task.goal
        if new:
            self._begin_task(task.demonstrator)
        return new

    def move_task(self, task: Any) -> None:
        """Continue the current task at the place to which its frame has moved."""
        self.task_manager.shift(self.encoder.encode(task, self.task_context))

    def clear(self) -> None:
        """Drop the task. The overlay stays."""
        self.task_manager.clear()
        self._interrupted |= self.monitor is not None
        self.monitor = self._demonstrator = self._goal = None
        self._searching, self._preparation, self.imitating = False, "", ""

    def set_overlay(self, overlay: Any | None) -> None:
        """Replace the overlay. A reached task stays ended."""
        if overlay != self._overlay:
            self._way_changed = True
            self._end_if_reached()
        self._overlay = overlay
        self.task_manager.refresh()

    def set_constraint(self, conditions: tuple[Formula, ...]) -> None:
        """Replace the constraint. The next tick checks the task against it."""
        self._bind_constraint(conditions)
        self.conditions = conditions

    def set_max_speed(self, speed: float) -> None:
        """Replace the task's own speed limit, in m/s."""
        self._max_speed = speed

    def on_mode_change(self) -> None:
        """Restart an unfinished task with the new mode's policy."""
        self._end_if_reached()
        if self.monitor and not self.monitor.ended:
            self.monitor = None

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
    def _score(self, state: np.ndarray, reward: float) -> Any | None:
        """Add a score to the current search by feedback, or else return a new such objective."""

    @abstractmethod
    def _position_reward(self) -> PositionReward | None:
        """The task, if it is a reward of the position alone, with no overlay or map."""

    def _bind_constraint(self, conditions: tuple[Formula, ...]) -> None:
        """Give the conditions to the safety filter and the planners."""
        super().set_constraint(conditions)

    def _conflict(self, objective: Any) -> str:
        """Why a goal or a path cannot keep the constraint, if that shows without planning."""
        return ""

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

    @property
    def _tolerance(self) -> tuple[float, float]:
        return self._TOLERANCES[self.settings.mode]

    def _require_constraint(self, objective: Any) -> None:
        """Refuse a task that starts or leads where the constraint is broken."""
        if self._state is not None and (broken := self.safety.violation(self._state)):
            raise InputError(f"no task is taken now: {broken}: {WAY_OUT}")
        if not isinstance(objective, Feedback) and (conflict := self._conflict(objective)):
            raise InputError(conflict)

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

    def _take_feedback(self, reward: float, streamed: bool) -> bool:
        if self._state is None:
            raise InputError("feedback needs the robot's state, and there is none")
        if not math.isfinite(reward):
            raise InputError("the feedback is not finite (NaN or infinite)")
        if self._searching and self.monitor and self.monitor.ended and not streamed:
            self.clear()
        if not (self._admit(streamed) and (objective := self._score(self._state, reward))):
            return False
        self.task_manager.replace(objective)
        self.monitor = self._goal = None
        self._begin_task(None)
        self._searching = True
        return True

    def _admit(self, streamed: bool) -> bool:
        """Whether a message may start a task. The stream of a dropped task may not."""
        if self.task_manager.setpoint is None:
            if streamed and self._interrupted:
                self.rejected = f"this repeats a task that was dropped: pause it for {MAX_GAP:g} s"
                return False
            self._repeats.restart()
        return True

    def _classify(self, task: _Request) -> Change:
        """How a goal or imitation differs from the task. The manager detects other repeats."""
        if task.demonstrator is not None and task.demonstrator == self._demonstrator:
            return "same"
        setpoint = self.task_manager.setpoint
        if not (task.goal and self._goal and setpoint and setpoint.goal is not None):
            return "new"
        current = Goal(setpoint.goal, self._goal.orientation)  # which may have moved with its frame
        blocked = self.monitor is not None and self.monitor.phase == "blocked"
        return self._stream.classify(task.goal, current, self._tolerance, self.time, blocked)

    def _begin_task(self, demonstrator: int | None) -> None:
        """Start afresh, unless the goal is only corrected or moving: then a detour continues."""
        monitor, setpoint = self.monitor, self.task_manager.setpoint
        corrected = (
            monitor
            and setpoint
            and monitor.setpoint
            and monitor.phase == "running"
            and not (monitor.settled or self._searching)
            and not (setpoint.activity or monitor.setpoint.activity)
            and demonstrator is self._demonstrator is None
            and (setpoint.orientation is None) == (monitor.setpoint.orientation is None)
            and (
                math.dist(setpoint.nearest(monitor.target), monitor.target)
                < NEARBY * self._tolerance[0]
                or self._moving_goal()
            )
        )
        self.monitor, self._demonstrator = monitor if corrected else None, demonstrator
        self.imitating = "" if demonstrator is None else self.model.names[demonstrator]
        self._searching = self._interrupted = False

    def _moving_goal(self) -> MovingGoal | None:
        """The present state of a streamed goal, for as long as it moves."""
        now = self.time - 0.5 / self.settings.rate  # a message arrives between two ticks
        return self._stream.moving_goal(now) if self._goal else None

    def _new_monitor(self) -> ProgressMonitor:
        self._way_changed, self._preparation = False, ""
        return ProgressMonitor(self._make_policy(self), self.settings, self._tolerance)

    def _end_if_reached(self) -> None:
        """Make `reached` final. A search by feedback stays open for as long as scores come."""
        if self.monitor and not self._searching:
            self.monitor.end_if_reached()

    def _block(self, reason: str) -> None:
        """End the task as `blocked`. The task is kept, so that a repeat of it starts nothing."""
        self.monitor = self.monitor or self._new_monitor()
        self.monitor.block(reason)
        self.rejected = reason

    def _encode_imitations(self) -> None:
        """Encode each demonstrator's task in advance, so that no tick waits for that."""
        self._imitations = [
            self.encoder.encode(RewardSamples(*group.samples(agent)))
            for group, agent in members(self.model)
        ]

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
