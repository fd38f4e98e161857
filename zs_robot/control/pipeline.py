"""The interface between the Controller and a kind of robot: a task encoder and a pipeline.

A kind's `control` part provides both. Only the abstract methods are required: the defaults suit a
robot that takes no obstacles, overlays or scans, and that needs no states in order to stop.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np

from zs_robot.control.settings import Settings
from zs_robot.control.status import Phase
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.kinds import registry
from zs_robot.robots.obstacles import Obstacle
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.types import Feedback, Overlay

NO_POINTS = np.empty((0, 3))
STALE_TICKS = 2
"""The ticks without a state that are a fault. One may only mean that this process was delayed."""
_MAX_WAIT = 5.0  # s that a task may wait for its start; a later start would surprise people

PipelineT = TypeVar("PipelineT", bound="Pipeline")
PolicyFactory = Callable[[Any], Any]
"""A function from a kind's pipeline to a policy of that kind, such as a baseline."""


class FaultError(Exception):
    """A fault that must stop the robot and latch. The message gives the cause."""


class Target(Protocol):
    """The current task's z_R and best points, for display. A changed target is a new object."""

    @property
    def task_vector(self) -> np.ndarray:
        """z_R (d,)."""

    @property
    def points(self) -> np.ndarray:
        """The best positions (k, 3) in metres. A task that has no place has none."""


@runtime_checkable
class EncodedOverlay(Protocol):
    """An overlay, prepared for one model."""

    @property
    def samples(self) -> Overlay:
        """The samples that are in force."""


class Progress(NamedTuple):
    """The part of the `Status` that a pipeline reports."""

    phase: Phase
    detail: str = ""
    error_m: float | None = None
    error_rad: float | None = None
    explained_variance: float | None = None


class TaskEncoder(ABC):
    """Reward inference for one model. Its results pickle, so it may run in another process."""

    @abstractmethod
    def encode(self, task: Any, context: Any = None) -> Any:
        """The task with its z_R, or an InputError. An encoded task passes through.

        `context` is the pipeline's `task_context`.
        """

    def encode_overlay(self, overlay: Overlay) -> EncodedOverlay | None:
        """The overlay, ready to be added to any task. None if it is empty."""
        if overlay.rewards.any():
            raise InputError("this kind of robot takes no overlay")
        return None


class Pipeline(ABC):
    """A robot's policy and safety filter, which turn a state and a task into a command.

    In each tick the Controller calls `read` and `observe`, and then either `act` or `stop`.
    `observe` and `act` may raise FaultError.
    """

    state_name = "state"
    """The name of the robot's state in messages to the user."""
    imitating = ""
    """The name of the demonstrator whose task is running, if any."""

    def __init__(self, model: Model, settings: Settings, encoder: TaskEncoder) -> None:
        self.model, self.settings, self.encoder = model, settings, encoder
        self.time = 0.0
        """Seconds of ticks so far. The Controller advances it."""
        self.rejected = ""
        """The reason why the last input was refused, or the last task dropped."""
        self.ticks_waited = 0

    @classmethod
    def of(cls: type[PipelineT], controller: Any) -> PipelineT:
        """A controller's pipeline, typed for code that belongs to its kind."""
        assert isinstance(controller.pipeline, cls)
        return controller.pipeline

    # Tasks

    @property
    @abstractmethod
    def target(self) -> Target | None:
        """The current task's target, or None without a task."""

    @property
    def task_context(self) -> Any:
        """The small, picklable part of the present situation that encoding a task depends on."""
        return None

    def prepare(self, task: Any) -> Any:
        """Encode a task for `set_task`. The Controller may still refuse it."""
        if isinstance(task, Feedback):
            raise self._unsupported("feedback")
        return self.encoder.encode(task, self.task_context)

    @abstractmethod
    def set_task(self, task: Any, restart: bool) -> bool:
        """Take a prepared task, and return whether it is new. An InputError changes nothing."""

    def move_task(self, task: Any) -> None:
        """Continue the current task at the place to which its frame has moved."""
        raise self._unsupported("task in a moving frame")

    @abstractmethod
    def clear(self) -> None:
        """Drop the task."""

    def progress(self) -> Progress:
        """The state of the task."""
        return Progress("idle", "no task") if self.target is None else Progress("running")

    def predicted_path(self) -> np.ndarray:
        """Points (n, 3) that the robot is likely to pass next."""
        return NO_POINTS

    def count_wait(self) -> bool:
        """Count a tick in which the task could not start. Return whether it has waited too long."""
        self.ticks_waited += 1
        return self.ticks_waited >= _MAX_WAIT * self.settings.rate

    # The tick

    def read(self, state: Any) -> Any:
        """Convert the user's state for `observe`. A state of the wrong form is an InputError."""
        return state

    @abstractmethod
    def observe(self, state: Any | None) -> str:
        """Take this tick's state, or None. Return why the state cannot be used, or else ""."""

    def objection(self) -> str | None:
        """The reason why no motion may start from the observed state, if there is one."""
        return None

    @abstractmethod
    def act(self) -> Any | None:
        """The next command for the task."""

    @abstractmethod
    def stop(self) -> Any | None:
        """The next command without a task or a usable state. None sends nothing."""

    @property
    def started(self) -> bool:
        """Whether the task has begun to drive the robot."""
        return self.target is not None

    @property
    def preparing(self) -> bool:
        """Whether the task is `running` but not yet carried out, as while a robot stands up."""
        return False

    @property
    def moving(self) -> bool:
        """Whether the robot depends on commands, so that the loss of its state is a fault."""
        return False

    # Coming to rest

    def park(self) -> None:  # noqa: B027
        """Begin to bring the robot to a rest in which it needs no commands."""

    @property
    def parking(self) -> bool:
        """Whether `park` still needs ticks with states."""
        return False

    def release(self) -> list[Any]:
        """The last commands, one for each tick, when no more states will come."""
        return []

    # Optional inputs

    @property
    def obstacles(self) -> tuple[Obstacle, ...]:
        """The obstacles in force."""
        return ()

    def set_obstacles(self, obstacles: tuple[Obstacle, ...]) -> None:
        """Replace the obstacles."""
        if obstacles:
            raise self._unsupported("obstacles")

    def set_constraint(self, conditions: tuple[Formula, ...]) -> None:
        """Replace the conditions that must hold in every tick. An InputError changes nothing.

        From then on `objection` names one that is broken, and `set_task` refuses a task that
        cannot keep them. The present task is left alone until the next tick, because they may
        belong to a new task that is then refused.
        """
        if conditions:
            raise self._unsupported("constraint")

    def set_max_speed(self, speed: float) -> None:
        """Replace the task's own limit on the speed of the tool or the body, in m/s, or inf."""
        if speed < math.inf:
            raise self._unsupported("speed limit for one task")

    def set_overlay(self, overlay: Any | None) -> None:
        """Replace the encoded overlay."""
        if overlay is not None:
            raise self._unsupported("overlay")

    def set_map(self, cost_map: Any | None) -> None:
        """Replace the cost map."""
        if cost_map is not None:
            raise self._unsupported("map")

    def set_scan(self, scan: Any, pose: Any | None, mount: Any | None) -> None:
        """Take a lidar's scan."""
        raise self._unsupported("scan")

    def set_odometry(self, odometry: Any) -> None:
        """Take odometry that is not part of the state."""
        raise self._unsupported("separate odometry")

    def on_mode_change(self) -> None:  # noqa: B027
        """React to a new `settings.mode`."""

    def _unsupported(self, what: str) -> InputError:
        kind = self.model.robot.description.kind
        return InputError(f"a robot of the kind '{kind}' takes no {what}")


class ControlPart(Protocol):
    """The module `control` of a kind."""

    def task_encoder(self, model: Model, /) -> TaskEncoder:
        """A new task encoder."""

    def pipeline(
        self, model: Model, settings: Settings, policy: PolicyFactory | None, /
    ) -> Pipeline:
        """A new pipeline. `policy` replaces the policy that `settings.mode` selects."""


def control_part(model: Model) -> ControlPart:
    """The `control` part of the model's kind of robot."""
    part: ControlPart = registry.part(model.robot.description.kind, "control")
    return part


def task_encoder(model: Model) -> TaskEncoder:
    """A task encoder like that of the model's controller, for use in another process."""
    return control_part(model).task_encoder(model)
