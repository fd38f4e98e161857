"""Decodes and works out bulky messages in another process, where they cannot hold up a tick."""

from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from functools import cached_property
from typing import Any

from rclpy.serialization import deserialize_message

from zs_robot.control.kinds import task_encoder_of
from zs_robot.fb.model_folder import Model
from zs_robot.reaching.tasks.protocols import TaskEncoder
from zs_robot.ros.messages.frames import Placement
from zs_robot.tasks.types import Overlay, RewardSamples
from zs_robot.workers import Workers

_NICENESS = 10

Reader = Callable[[Any, Placement], Any]
"""From a message and the placement of its frame, to a task, an overlay or a map."""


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
