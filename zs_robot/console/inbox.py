"""The queue of operators' actions, from the server's event loop to the node's thread."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

Action = Callable[[], object]


class Drag:
    """The drag in progress, on the sheet or on a handle. A newer one replaces it."""

    def __init__(self) -> None:
        self._client_id: int | None = None
        self.target: object = None
        """What is being dragged, or None."""

    def accepts(self, event: Any, connected: bool) -> bool:
        """Whether a drag event counts. viser makes up an end for a page that has disconnected."""
        if event.phase == "start":
            self._client_id, self.target = event.client_id, event.target
        current = event.client_id == self._client_id and event.target is self.target
        if current and event.phase == "end":
            self.abandon()
        return current and connected

    def abandon(self) -> None:
        """Ignore the rest of it."""
        self.target = None


class Inbox:
    """Actions are carried out in order: one that is not ready holds up those behind it."""

    def __init__(self) -> None:
        self.drag = Drag()
        self._queue: deque[tuple[Action, Callable[[], bool]]] = deque()

    def __bool__(self) -> bool:
        return bool(self._queue)

    def post(self, action: Action, ready: Callable[[], bool] = lambda: True) -> None:
        """Queue an action, from any thread."""
        self._queue.append((action, ready))

    def take(self) -> Iterator[Action]:
        """The actions that are due, each removed as it is yielded."""
        with contextlib.suppress(IndexError):  # another thread has cleared it
            for _ in range(len(self._queue)):
                if not self._queue[0][1]():
                    return
                yield self._queue.popleft()[0]

    def clear(self) -> None:
        """Drop all that is queued, and the drag in progress."""
        self._queue.clear()
        self.drag.abandon()
