"""Decodes and works out bulky messages in another process, where they cannot hold up a tick."""

from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from functools import cached_property
from typing import Any

from rclpy.serialization import deserialize_message

from zs_robot.control.kinds import interpreter_of
from zs_robot.messages.frames import Placement
from zs_robot.model.folder import Model
from zs_robot.tasks.kinds import Overlay, RewardSamples
from zs_robot.tasks.protocols import Interprets
from zs_robot.workers import Workers

_NICENESS = 10

Reader = Callable[[Any, Placement], Any]
"""From a message and the placement of its frame, to a task, an overlay or a map."""


class BackOffice:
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
            return self._interpreter.overlay(given)
        return self._interpreter.objective(given) if isinstance(given, RewardSamples) else given

    @cached_property
    def _interpreter(self) -> Interprets:
        return interpreter_of(self._model)
