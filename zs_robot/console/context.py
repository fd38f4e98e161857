"""What the parts of the page share, and the way from the browser to the node's thread."""

import html
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from viser import ViserServer

from zs_robot.console.active_task import ActiveTask
from zs_robot.console.bodies import Body
from zs_robot.console.inbox import Inbox
from zs_robot.console.remote import Remote
from zs_robot.console.subscribers import Subscribers
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.ros.parameters import RuntimeParameters
from zs_robot.tasks.task_file import Sendable, TaskFile
from zs_robot.tasks.types import Imitate

_MAX_WAIT = 5.0  # s; later, a motion would surprise whoever asked for it


@dataclass(frozen=True)
class Context:
    """One model's page."""

    server: ViserServer
    runtime: RuntimeParameters
    """Those of the runtime's parameters that say what to draw."""
    model: Model
    body: Body
    watch: Subscribers
    asked: ActiveTask
    remote: Remote
    inbox: Inbox
    """What operators have done, for the node's thread to carry out in order. A stop empties it."""
    checks: list[Callable[[], object]] = field(default_factory=list)
    """Each raises InputError while a field that bears on every motion is not valid."""
    _controls: list[Any] = field(default_factory=list)
    _latched: list[Any] = field(default_factory=list)

    @property
    def task(self) -> Sendable | None:
        """The task in force, if the console has heard it. The demo's tour is nobody's task."""
        touring = self.watch.status.get("source") == "tour"
        return self.asked.task if self.watch.has_task and not touring else None

    def latch(self, control: Any) -> Callable[[], Any]:
        """A getter, for actions, of the value that `control` had when the operator acted."""
        self._controls.append(control)
        return partial(self._latched.__getitem__, len(self._controls) - 1)

    def later(
        self, action: Callable[[Any], object], after_reply: bool = False
    ) -> Callable[[Any], Coroutine[Any, Any, None]]:
        """A callback for viser, which leaves `action` and its event in the inbox.

        An action that builds on the task in force runs `after_reply` to the last command. Of a
        drag, only the end waits for that.
        """

        def carry_out(event: Any, values: list[Any], deadline: float) -> None:
            if time.monotonic() > deadline:
                self.inbox.drag.abandon()
                raise InputError("the console was too busy to do that in time")
            connected = event.client_id in self.server.get_clients()
            if not hasattr(event, "phase") or self.inbox.drag.accepts(event, connected):
                self._latched[:] = values
                action(event)

        async def post(event: Any) -> None:
            if event.client:  # and not a value that we have set ourselves
                values = [control.value for control in self._controls]
                waits = after_reply and getattr(event, "phase", "end") == "end"
                self.inbox.post(
                    partial(carry_out, event, values, time.monotonic() + _MAX_WAIT),
                    lambda: not waits or self.remote.caught_up(self.asked.task_id),
                )

        return post

    def check(self) -> None:
        """Raise InputError if the panel's state permits no motion."""
        for check in self.checks:
            check()

    def start(self, what: TaskFile | Imitate) -> None:
        """Send a new task, or a whole file."""
        self.check()
        self.remote.start(what)


def untouched(control: Any, seconds: float) -> bool:
    """Whether a control may be set without undoing what an operator has just done to it."""
    return bool(time.time() > control.update_timestamp + seconds)


def paragraph(text: str) -> str:
    """Markup that shows `text` as it is."""
    return f'<p class="note">{html.escape(text)}</p>'


def table(rows: dict[str, str]) -> str:
    """Markup that shows names and values as they are."""
    cells = (f"<dt>{html.escape(k)}</dt><dd>{html.escape(v)}</dd>" for k, v in rows.items())
    return f'<dl class="facts">{"".join(cells)}</dl>'
