"""The status bar at the top of the page, with the stop button.

The bar has its own websocket, so that a stop never waits behind the scene's messages.
"""

import contextlib
import json
import math
import time
from collections.abc import Callable, Mapping
from typing import Literal

import pydantic
from websockets.asyncio.server import ServerConnection, broadcast
from websockets.exceptions import ConnectionClosed

from zs_robot.console.subscribers import Subscribers, number

_REFUSAL_TIME = 12.0  # s for which a refusal is shown, at most
# Advice that the runtime gives for a terminal, and its equivalent on the page.
_BUTTONS = {
    "estop is true: send false, then resume": "press Resume to go on",
    ": call resume": ": press Resume",
}


class StickEvent(pydantic.BaseModel):
    """A page's report of the joystick: at the press, ten times a second, and at the release."""

    phase: Literal["start", "update", "end"]
    right: float = pydantic.Field(0.0, ge=-1, le=1)
    up: float = pydantic.Field(0.0, ge=-1, le=1)
    stamp: float = -math.inf
    """The last steady-clock time that the page had from the bar: the event is no older."""
    client_id: int = 0


class Bar:
    """The bar's websocket. It calls each button's function on the server's event loop."""

    def __init__(
        self,
        buttons: Mapping[str, Callable[[], None]],
        on_stick: Callable[[StickEvent], None] = lambda _: None,
    ) -> None:
        self._buttons, self._on_stick = buttons, on_stick
        self._connections: set[ServerConnection] = set()

    async def serve(self, connection: ServerConnection) -> None:
        """Listen to one page until it closes, which releases its joystick."""
        self._connections.add(connection)
        stick = None
        try:
            with contextlib.suppress(ConnectionClosed):
                async for word in connection:
                    if isinstance(word, str) and word in self._buttons:
                        self._buttons[word]()
                        continue
                    with contextlib.suppress(pydantic.ValidationError):
                        stick = StickEvent.model_validate_json(word)
                        stick.client_id = id(connection)
                        self._on_stick(stick)
        finally:
            if stick and stick.phase != "end":
                self._on_stick(StickEvent(phase="end", client_id=stick.client_id))
            self._connections.remove(connection)

    def show(self, texts: Mapping[str, str]) -> None:
        """Send the bar's texts to every page. A page shows a second's silence as a lost link."""
        broadcast(self._connections, json.dumps({**texts, "stamp": time.monotonic()}))


class StatusText:
    """The bar's texts: the runtime's status, a warning, and the last refusal from either node.

    A refusal goes when its cause may have gone: the operator acts again, another task starts, a
    stop is released, the runtime is lost or found, or the warning changes.
    """

    def __init__(self, subscribers: Subscribers) -> None:
        self._subscribers = subscribers
        self._refusal, self._until = "", 0.0
        self._rejection: tuple[str, str] | None = None
        self._situation: tuple[object, ...] | None = None  # in which the refusal was first shown

    def refuse(self, reason: str) -> None:
        """Show why an action was refused."""
        self._refusal, self._situation = f"Refused: {reworded(reason)}", None
        self._until = time.monotonic() + _REFUSAL_TIME

    def dismiss(self) -> None:
        """Hide the refusal."""
        self._until = 0.0

    def texts(self, robot: str, warning: str) -> dict[str, str]:
        """The text of each of the bar's elements, by HTML id."""
        status, online = self._subscribers.status, self._subscribers.online
        self._note_refusal(status)
        situation = status.get("task_id"), self._subscribers.halted, online, warning
        if self._situation not in (None, situation):
            self.dismiss()
        self._situation = situation
        texts = {"robot": robot, "warning": warning}
        if time.monotonic() < self._until:
            texts["refusal"] = self._refusal
        if not status:
            return texts | {"phase": "waiting", "detail": "for zs_runtime"}
        if not online:
            return texts | {"phase": "disconnected", "lost": "Connection to zs_runtime lost."}
        detail, error = reworded(status.get("detail", "")), number(status, "error_m")
        distance = "" if math.isnan(error) else f"error {1000 * error:.1f} mm"
        if status.get("source") == "tour" and status["message"] in ("running", "reached"):
            texts["tour"] = "The demo's tour is driving. Use any control to take over."
        if constraint := status.get("constraint"):
            texts["constraint"] = f"Constraint: {constraint}"
        return texts | {"phase": status["message"], "detail": detail, "error": distance}

    def _note_refusal(self, status: dict[str, str]) -> None:
        if not status:
            return
        rejection = status.get("rejected", ""), status.get("rejected_stamp", "")
        if self._rejection not in (None, rejection) and rejection[0]:
            self.refuse(rejection[0])
        self._rejection = rejection


def reworded(text: str) -> str:
    """A message of the runtime, with its advice in terms of the page's buttons."""
    for words, button in _BUTTONS.items():
        text = text.replace(words, button)
    return text
