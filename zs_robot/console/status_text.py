"""What the bar says."""

import math
import time

from zs_robot.console.subscribers import Subscribers, number

_SHOWN = 12.0  # s for which a refusal is shown, at most
# The runtime words these for people with a terminal.
_BUTTONS = {
    "estop is true: send false, then resume": "press Resume to go on",
    ": call resume": ": press Resume",
}


class StatusText:
    """The runtime's refusals and the console's own share one place.

    A refusal goes when its cause may have gone: the operator acts again, another task starts, a
    stop is released, the runtime is lost or found, or the warning changes.
    """

    def __init__(self, watch: Subscribers) -> None:
        self._watch = watch
        self._refusal, self._until = "", 0.0
        self._rejection: tuple[str, str] | None = None
        self._context: tuple[object, ...] | None = None  # in which the refusal was first shown

    def complain(self, reason: str) -> None:
        """Say why something was not done."""
        self._refusal, self._context = f"Refused: {_reworded(reason)}", None
        self._until = time.monotonic() + _SHOWN

    def dismiss(self) -> None:
        """Take the refusal away."""
        self._until = 0.0

    def texts(self, robot: str, warning: str) -> dict[str, str]:
        """The text of each of the bar's elements."""
        status, online = self._watch.status, self._watch.online
        self._note_refusal(status)
        halted = status.get("message") in ("stopped", "fault")
        context = status.get("task_id"), halted, online, warning
        if self._context not in (None, context):
            self.dismiss()
        self._context = context
        texts = {"robot": robot, "warning": warning}
        if time.monotonic() < self._until:
            texts["refusal"] = self._refusal
        if not status:
            return texts | {"phase": "waiting", "detail": "for zs_runtime"}
        if not online:
            return texts | {"phase": "disconnected", "lost": "Connection to zs_runtime lost."}
        detail, error = _reworded(status.get("detail", "")), number(status, "error_m")
        distance = "" if math.isnan(error) else f"error {1000 * error:.1f} mm"
        return texts | {"phase": status["message"], "detail": detail, "error": distance}

    def _note_refusal(self, status: dict[str, str]) -> None:
        if not status:
            return
        rejection = status.get("rejected", ""), status.get("rejected_stamp", "")
        if self._rejection not in (None, rejection) and rejection[0]:
            self.complain(rejection[0])
        self._rejection = rejection


def _reworded(text: str) -> str:
    for words, button in _BUTTONS.items():
        text = text.replace(words, button)
    return text
