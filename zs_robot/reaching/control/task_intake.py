"""The intake of an arm's or a base's tasks: repeats, streams, feedback, overlays and limits."""

import math
from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np

from zs_robot.control.constraint import WAY_OUT
from zs_robot.control.pipeline import Pipeline, TaskEncoder
from zs_robot.control.settings import Settings
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.imitation.demonstrators import members
from zs_robot.imitation.networks import index_of
from zs_robot.reaching.control.goal_stream import (
    MAX_GAP,
    NEARBY,
    Change,
    GoalStream,
    MovingGoal,
    RepeatCounter,
)
from zs_robot.reaching.control.policy import Safety
from zs_robot.reaching.control.progress import ProgressMonitor
from zs_robot.reaching.control.task_manager import TaskManager
from zs_robot.reaching.tasks.objective import Setpoint
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.types import Feedback, Goal, Imitate, RewardSamples


class _Request(NamedTuple):
    """A task that is prepared, and not yet accepted."""

    objective: Any
    """The encoded task, or a Feedback."""
    streamed: bool
    """Whether it continues a stream of repeats."""
    goal: Goal | None = None
    demonstrator: int | None = None


class TaskIntake(Pipeline):
    """The half of `ReachingPipeline` that runs between ticks, and decides what the task is."""

    task_manager: TaskManager[Any]
    safety: Safety
    _TOLERANCES: ClassVar[dict[str, tuple[float, float]]]
    """The tolerance of each mode, in metres and radians."""
    _AXES: ClassVar[tuple[int, int, int]] = (1, 1, 1)
    """1 for each of x, y and z that counts in a goal."""

    def __init__(self, model: Model, settings: Settings, encoder: TaskEncoder) -> None:
        super().__init__(model, settings, encoder)
        self.monitor: ProgressMonitor | None = None
        """The task's progress monitor, from its first tick of motion."""
        self._state: np.ndarray | None = None
        self._overlay: Any = None
        self._demonstrator: int | None = None
        self._goal: Goal | None = None
        self._stream, self._repeats = GoalStream(np.array(self._AXES)), RepeatCounter()
        self._searching = False
        """Whether the task is a search by feedback."""
        self._interrupted = False
        """Whether the last task was dropped after it had started."""
        self._way_changed = False
        self._max_speed = math.inf
        self.conditions: tuple[Formula, ...] = ()
        """The constraint in force."""
        self._preparation = ""
        """The status's `detail` while the robot prepares to start a task."""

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

    # What a kind provides

    @abstractmethod
    def _score(self, state: np.ndarray, reward: float) -> Any | None:
        """Add a score to the current search by feedback, or else return a new such objective."""

    def _bind_constraint(self, conditions: tuple[Formula, ...]) -> None:
        """Give the conditions to the safety filter and the planners."""
        super().set_constraint(conditions)

    def _conflict(self, objective: Any) -> str:
        """Why a goal or a path cannot keep the constraint, if that shows without planning."""
        return ""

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

    def _end_if_reached(self) -> None:
        """Make `reached` final. A search by feedback stays open for as long as scores come."""
        if self.monitor and not self._searching:
            self.monitor.end_if_reached()

    def _encode_imitations(self) -> None:
        """Encode each demonstrator's task in advance, so that no tick waits for that."""
        self._imitations = [
            self.encoder.encode(RewardSamples(*group.samples(agent)))
            for group, agent in members(self.model)
        ]
