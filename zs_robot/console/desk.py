"""What the parts of the page share, and the way from the browser to the node's thread."""

import html
import time
from collections import deque
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any

from viser import ViserServer

from zs_robot.console.asked import Asked
from zs_robot.console.bodies import Body
from zs_robot.console.remote import Remote
from zs_robot.console.watch import Watch
from zs_robot.errors import InputError
from zs_robot.model.folder import Model
from zs_robot.ros.runtime_parameters import Parameters

_MAX_WAIT = 5.0  # s; later, a motion would surprise whoever asked for it

Inbox = deque[Callable[[], object]]


@dataclass(frozen=True)
class Desk:
    """One model's page."""

    server: ViserServer
    runtime: Parameters
    """Those of the runtime's parameters that say what to draw."""
    model: Model
    body: Body
    watch: Watch
    asked: Asked
    remote: Remote
    inbox: Inbox
    """What operators have done, for the node's thread to carry out in order. A stop empties it."""

    def later(self, action: Callable[[Any], object]) -> Callable[[Any], Coroutine[Any, Any, None]]:
        """A callback for viser, which leaves `action` and its event in the inbox."""

        def carry_out(event: Any, deadline: float) -> None:
            if time.monotonic() > deadline:
                raise InputError("the console was too busy to do that in time")
            action(event)

        async def post(event: Any) -> None:
            if event.client:  # and not a value that we have set ourselves
                self.inbox.append(partial(carry_out, event, time.monotonic() + _MAX_WAIT))

        return post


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
