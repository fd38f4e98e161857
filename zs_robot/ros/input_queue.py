"""One kind of input on its way to the controller: placed, worked out, and kept in its frame."""

from collections import deque
from collections.abc import Callable, Collection
from concurrent.futures import Future
from typing import Any, NamedTuple

from nav_msgs.msg import OccupancyGrid, Path
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from zs_robot.errors import InputError
from zs_robot.ros.messages.frames import UNMOVED, Frames, Placement, name_of
from zs_robot.ros.task_worker import Reader, TaskWorker

_BULKY = (PointCloud2, Path, OccupancyGrid)
_BACKLOG = 2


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
