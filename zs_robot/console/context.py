"""What the parts of the page share, and the queue from the browser to the node's thread."""

import contextlib
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from rclpy.node import Node
from viser import ViserServer

from zs_robot.console.bar import StickEvent
from zs_robot.console.runtime_client import RuntimeClient
from zs_robot.console.subscribers import ActiveTask, Subscribers
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.ros.messages.frames import Lookup
from zs_robot.ros.parameters import RuntimeParameters
from zs_robot.tasks.task_file import Sendable, TaskFile
from zs_robot.tasks.types import Imitate

Action = Callable[[], object]
_MAX_WAIT = 5.0  # s; later, a motion would surprise whoever asked for it


class Drag:
    """The drag in progress, of which there is one at a time: a newer drag replaces it."""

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
        """Ignore the rest of the drag."""
        self.target = None


class ActionQueue:
    """Operators' actions, which the node's thread runs in order. A stop clears the queue."""

    def __init__(self) -> None:
        self.drag = Drag()
        self._queue: deque[tuple[Action, Callable[[], bool]]] = deque()

    def __bool__(self) -> bool:
        return bool(self._queue)

    def post(self, action: Action, ready: Callable[[], bool] = lambda: True) -> None:
        """Queue an action, from any thread. Until it is `ready`, it holds up those behind it."""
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


@dataclass(frozen=True)
class Context:
    """What the parts of one model's page share."""

    node: Node
    server: ViserServer
    lookup: Lookup
    runtime: RuntimeParameters
    """The runtime's parameters that name the model, the robot and its joints."""
    model: Model
    subscribers: Subscribers
    active: ActiveTask
    client: RuntimeClient
    actions: ActionQueue
    checks: list[Callable[[], object]] = field(default_factory=list)
    """Checks before any motion. Each raises InputError while its field is not valid."""
    stick_handlers: list[Callable[[StickEvent], object]] = field(default_factory=list)
    """Functions that are given each report of the joystick, on the server's thread."""
    _controls: list[Any] = field(default_factory=list)
    _latched: list[Any] = field(default_factory=list)

    @property
    def task(self) -> Sendable | None:
        """The task in force, if the console knows it and it is not the demo's tour."""
        touring = self.subscribers.status.get("source") == "tour"
        return self.active.task if self.subscribers.has_task and not touring else None

    def latch(self, control: Any) -> Callable[[], Any]:
        """A getter, for use in actions, of the value `control` had when the action was queued."""
        self._controls.append(control)
        return partial(self._latched.__getitem__, len(self._controls) - 1)

    def queued(
        self, action: Callable[[Any], object], after_reply: bool = False
    ) -> Callable[[Any], Coroutine[Any, Any, None]]:
        """A viser callback that queues `action` and its event for the node's thread.

        With `after_reply` the action waits for the reply to the last command, as it must if it
        builds on the task in force. Of a drag, only the end waits.
        """

        def run(event: Any) -> None:
            connected = event.client_id in self.server.get_clients()
            if not hasattr(event, "phase") or self.actions.drag.accepts(event, connected):
                action(event)

        async def callback(event: Any) -> None:
            if event.client:  # and not a value that we have set ourselves
                waits = after_reply and getattr(event, "phase", "end") == "end"
                self.post(
                    partial(run, event),
                    lambda: not waits or self.client.caught_up(self.active.task_id),
                )

        return callback

    def post(self, action: Action, ready: Callable[[], bool] = lambda: True) -> None:
        """Queue an action, with the controls' present values for the getters of `latch`."""
        values = [control.value for control in self._controls]
        deadline = time.monotonic() + _MAX_WAIT

        def run() -> None:
            if time.monotonic() > deadline:
                self.actions.drag.abandon()
                raise InputError("the console was too busy to do that in time")
            self._latched[:] = values
            action()

        self.actions.post(run, ready)

    def check(self) -> None:
        """Raise InputError if the panel's state permits no motion."""
        for check in self.checks:
            check()

    def start(self, what: TaskFile | Imitate) -> None:
        """Send a new task, or a whole file."""
        self.check()
        self.client.start(what)
