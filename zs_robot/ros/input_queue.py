"""Input queues, which transform messages, encode them off the tick, and follow their frames."""

from collections import deque
from collections.abc import Callable, Collection
from concurrent.futures import BrokenExecutor, Future
from typing import Any, NamedTuple

from geometry_msgs.msg import PointStamped, PoseStamped
from nav_msgs.msg import Path
from rclpy.serialization import deserialize_message
from std_msgs.msg import Header

from zs_robot.control.controller import Controller
from zs_robot.control.limits import TaskLimits
from zs_robot.control.pipeline import task_encoder
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.ros.messages.frames import UNMOVED, Frames, Placement, name_of
from zs_robot.ros.messages.paths import unpack_poses
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.types import Overlay, RewardSamples
from zs_robot.workers import Workers

_IMMEDIATE = (PointStamped, PoseStamped)  # the types that are too small to hold up a tick
_BACKLOG = 2  # messages; a flood pushes the oldest out
_NICENESS = 10

Reader = Callable[[Any, Placement], Any]
"""From a message and the placement of its frame, to a task, an overlay or a map."""


def decode(raw: bytes, msg_type: type) -> Any:
    """A serialised message, in the form that its `Reader` takes."""
    return unpack_poses(raw) if msg_type is Path else deserialize_message(raw, msg_type)


class QueuedMessage(NamedTuple):
    """A message that is still serialised, and the function that reads it."""

    read: Reader
    msg_type: type
    raw: bytes
    placement: Placement = UNMOVED
    shifted: bool = False
    """Whether this is the message in force, queued again because its frame has moved."""
    given_header: Header | None = None
    """The header to use for a message type that has none, or in place of a command's."""
    command: str = ""
    """The stamp of the command that the task belongs to, if any."""
    limits: TaskLimits | None = None
    """The limits under which a task is encoded. Other messages have none."""

    @property
    def header(self) -> Header:
        """The header, which comes first and so can be decoded alone."""
        return self.given_header or deserialize_message(self.raw, Header)


class TaskWorker:
    """A process that decodes messages and encodes rewards, so that no tick waits for either."""

    def __init__(self, controller: Controller) -> None:
        self._controller, self._job = controller, _Job(controller.model)
        self._start()

    def submit(self, message: QueuedMessage) -> Future[Any]:
        """Start on a message. The result is for `set_task`, `set_overlay` or `set_map`."""
        try:
            arguments = (
                *message[:4],
                message.limits and self._controller.context_for(message.limits),
            )
        except InputError as error:
            return _refused(error)
        try:
            return self._workers.submit(*arguments)
        except BrokenExecutor:  # the process was killed, perhaps for want of memory
            self._start()
            return self._workers.submit(*arguments)

    def close(self) -> None:
        """End the process."""
        self._workers.close()

    def _start(self) -> None:
        self._workers = Workers(self._job.run, 1, _NICENESS)
        self._workers.start()


class _Job:
    """The worker process's side of `TaskWorker`."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Make the encoder as the process starts, so that the first task need not wait for it."""
        self._encoder = task_encoder(state["_model"])

    def run(
        self, read: Reader, msg_type: type, raw: bytes, placement: Placement, context: Any
    ) -> Any:
        given = read(decode(raw, msg_type), placement)
        if isinstance(given, Overlay):
            return self._encoder.encode_overlay(given)
        if isinstance(given, RewardSamples | Formula):
            return self._encoder.encode(given, context)
        return given


class InputQueue:
    """Delivers goals at once, and other messages when the worker is done. The newest wins.

    `deliver` gets each message with a function that returns its result or raises its refusal. It
    returns whether it accepted the result.
    """

    def __init__(
        self,
        frames: Frames,
        worker: TaskWorker,
        deliver: Callable[[QueuedMessage, Callable[[], Any]], bool],
    ) -> None:
        self._frames, self._worker, self._deliver = frames, worker, deliver
        self._waiting: deque[QueuedMessage] = deque(maxlen=_BACKLOG)
        self._busy: tuple[QueuedMessage, Future[Any]] | None = None
        self._current: QueuedMessage | None = None

    @property
    def pending(self) -> list[QueuedMessage]:
        """The new messages that are not yet delivered, oldest first."""
        messages = [*(self._busy[:1] if self._busy else ()), *self._waiting]
        return [message for message in messages if not message.shifted]

    def submit(self, message: QueuedMessage) -> None:
        """Look up a message's frame, and deliver or queue the message."""
        try:
            place = self._frames.latest if message.shifted else self._frames.place
            message = message._replace(placement=place(message.header))
        except InputError as error:
            self._deliver(message, _refused(error).result)
            return
        read, msg_type, raw, placement = message[:4]
        if msg_type not in _IMMEDIATE:
            self._waiting.append(message)
            self._start_next()
        elif self._deliver(message, lambda: read(deserialize_message(raw, msg_type), placement)):
            self.adopt(message)

    def collect(self) -> None:
        """Deliver what the worker has finished, and give it the next message."""
        if self._busy and self._busy[1].done():
            (message, job), self._busy = self._busy, None
            if self._deliver(message, job.result):
                self._current = message
        self._start_next()

    def follow(self, frames: Collection[str]) -> None:
        """Queue the message in force again, if it is in one of `frames` and that has moved.

        Raises InputError if the frame is lost.
        """
        if self._current and name_of(header := self._current.header) in frames:
            moved = self._frames.latest(header).differs_from(self._current.placement)
            if moved and not (self._busy or self._waiting):
                self.submit(self._current._replace(shifted=True))

    def adopt(self, message: QueuedMessage) -> None:
        """Follow a message that was put in force elsewhere, and forget all earlier ones."""
        self.clear()
        self._current = message

    def forget_current(self) -> None:
        """Stop following the frame of the message in force."""
        self._current = None

    def clear(self) -> None:
        """Forget every message, delivered or not."""
        self._waiting.clear()
        self._busy = self._current = None

    def _start_next(self) -> None:
        if self._waiting and not self._busy:
            message = self._waiting.popleft()
            self._busy = message, self._worker.submit(message)


def _refused(error: InputError) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_exception(error)
    return future
