"""Hands `reward_map` messages to a base's controller."""

from collections.abc import Callable

from zs_robot.errors import InputError
from zs_robot.kinds.diff_drive.control import MobileController
from zs_robot.kinds.diff_drive.mapping.cost_map import CostMap
from zs_robot.ros import topics
from zs_robot.ros.input_queue import InputQueue, QueuedMessage
from zs_robot.ros.messages.frames import Frames
from zs_robot.ros.task_worker import TaskWorker


class MapHandler:
    """A map that is refused, or whose frame is lost, stops the base."""

    def __init__(
        self,
        controller: MobileController,
        frames: Frames,
        worker: TaskWorker,
        followed: tuple[str, ...],
    ) -> None:
        self._controller, self._followed = controller, followed
        self._intake = InputQueue(frames, worker, self._take)
        self._latest: QueuedMessage | None = None
        self._frames, self._unplaced = frames, False

    @property
    def reading(self) -> bool:
        """Whether a new map has come, and is not yet in force."""
        return bool(self._intake.news)

    def submit(self, order: QueuedMessage) -> None:
        """Take a map."""
        self._latest, self._unplaced = order, False
        self._intake.submit(order)

    def look_around(self) -> None:
        """Hand over what has been read, and move the map with its frame."""
        self._intake.collect()
        if self._latest is None:
            return
        try:
            self._intake.follow(self._followed)
            if self._unplaced:  # a latched map is not sent again when its frame appears
                self._frames.latest(self._latest.header)
                self.submit(self._latest)
        except InputError as error:
            self._unplaced = True
            self._controller.distrust(topics.REWARD_MAP, str(error))

    def _take(self, order: QueuedMessage, result: Callable[[], CostMap | None]) -> bool:
        try:
            self._controller.set_map(result())
        except Exception as error:  # whatever a message holds, it must not end the node
            reason = (
                str(error) if isinstance(error, InputError) else f"the map is unreadable: {error!r}"
            )
            self._controller.distrust(topics.REWARD_MAP, reason)
            self._intake.forget_current()
            self._unplaced = not self._frames.knows(order.header)
            return False
        return True
