"""Decodes and works out bulky messages in another process, where they cannot hold up a tick."""

from collections import deque
from collections.abc import Callable, Collection
from concurrent.futures import BrokenExecutor, Future
from functools import cached_property
from typing import Any, NamedTuple

from nav_msgs.msg import OccupancyGrid, Path
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from zs_robot.control.kinds import task_encoder_of
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.reaching.tasks.protocols import TaskEncoder
from zs_robot.ros.messages.frames import UNMOVED, Frames, Placement, name_of
from zs_robot.tasks.types import Overlay, RewardSamples
from zs_robot.workers import Workers

_NICENESS = 10

Reader = Callable[[Any, Placement], Any]
"""From a message and the placement of its frame, to a task, an overlay or a map."""
_BULKY = (PointCloud2, Path, OccupancyGrid)
_BACKLOG = 2


class TaskWorker:
    """Its process starts at once, so that the first message need not wait for that."""

    def __init__(self, model: Model) -> None:
        self._clerk = _Clerk(model)
        self._start()

    def submit(self, read: Reader, kind: type, raw: bytes, placement: Placement) -> Future[Any]:
        """The result is for the controller's `set_task`, `set_overlay` or `set_map`."""
        try:
            return self._workers.submit(read, kind, raw, placement)
        except BrokenExecutor:  # the process was killed, perhaps for want of memory
            self._start()
            return self._workers.submit(read, kind, raw, placement)

    def close(self) -> None:
        """End the process."""
        self._workers.close()

    def _start(self) -> None:
        self._workers = Workers(self._clerk.work, 1, _NICENESS)
        self._workers.start()


class _Clerk:
    def __init__(self, model: Model) -> None:
        self._model = model

    def work(self, read: Reader, kind: type, raw: bytes, placement: Placement) -> Any:
        given = read(deserialize_message(raw, kind), placement)
        if isinstance(given, Overlay):
            return self._task_encoder.overlay(given)
        return self._task_encoder.objective(given) if isinstance(given, RewardSamples) else given

    @cached_property
    def _task_encoder(self) -> TaskEncoder:
        return task_encoder_of(self._model)


class QueuedMessage(NamedTuple):
    """A stamped message as it came off the wire, and how to read it."""

    read: Reader
    kind: type
    raw: bytes
    placement: Placement = UNMOVED
    shifted: bool = False
    """Whether this is the current order again, because its frame has moved."""

    @property
    def header(self) -> Header:
        """The header, which comes first and so can be decoded alone."""
        return deserialize_message(self.raw, Header)


class InputQueue:
    """Small orders are delivered at once, and bulky ones when they are done. The newest wins.

    `deliver` gets each order with a call that gives its result or raises its refusal, and says
    whether it took the result.
    """

    def __init__(
        self,
        frames: Frames,
        worker: TaskWorker,
        deliver: Callable[[QueuedMessage, Callable[[], Any]], bool],
    ) -> None:
        self._frames, self._worker, self._deliver = frames, worker, deliver
        self._waiting: deque[QueuedMessage] = deque(
            maxlen=_BACKLOG
        )  # a flood pushes the oldest out
        self._busy: tuple[QueuedMessage, Future[Any]] | None = None
        self._current: QueuedMessage | None = None

    @property
    def news(self) -> list[QueuedMessage]:
        """The new orders that are still being worked out, oldest first."""
        orders = [*(self._busy[:1] if self._busy else ()), *self._waiting]
        return [order for order in orders if not order.shifted]

    def submit(self, order: QueuedMessage) -> None:
        """Take an order."""
        try:
            place = self._frames.latest if order.shifted else self._frames.place
            order = order._replace(placement=place(order.header))
        except InputError as error:
            refusal: Future[Any] = Future()
            refusal.set_exception(error)
            self._deliver(order, refusal.result)
            return
        read, kind, raw, placement, _ = order
        if kind in _BULKY:
            self._waiting.append(order)
        elif self._deliver(order, lambda: read(deserialize_message(raw, kind), placement)):
            self.adopt(order)

    def collect(self) -> None:
        """Deliver what has been worked out, and pass on what is next."""
        if self._busy and self._busy[1].done():
            (order, job), self._busy = self._busy, None
            if self._deliver(order, job.result):
                self._current = order
        if self._waiting and not self._busy:
            order = self._waiting.popleft()
            self._busy = (
                order,
                self._worker.submit(order.read, order.kind, order.raw, order.placement),
            )

    def follow(self, frames: Collection[str]) -> None:
        """If the current order is in one of `frames`, and that has moved, work it out again.

        Raises InputError if the frame is lost.
        """
        if self._current and name_of(header := self._current.header) in frames:
            moved = self._frames.latest(header).differs_from(self._current.placement)
            if moved and not (self._busy or self._waiting):
                self.submit(self._current._replace(shifted=True))

    def adopt(self, order: QueuedMessage) -> None:
        """Follow an order that was put in force elsewhere, and forget all earlier ones."""
        self.clear()
        self._current = order

    def forget_current(self) -> None:
        """Stop following the last order that was taken."""
        self._current = None

    def clear(self) -> None:
        """Forget every order, done or not."""
        self._waiting.clear()
        self._busy = self._current = None
