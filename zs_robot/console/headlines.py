"""What the bar says."""

import math
import time

from zs_robot.console.watch import Watch, number

_SHOWN = 12.0  # s for which a refusal is shown, unless a new task makes it stale sooner
# The runtime words these for people with a terminal.
_BUTTONS = {
    "estop is true: send false, then resume": "press Resume to go on",
    ": call resume": ": press Resume",
}


class Headlines:
    """The runtime's refusals and the console's own share one place."""

    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._refusal, self._until = "", 0.0
        self._rejection: tuple[str, str] | None = None
        self._task_id = ""

    def complain(self, reason: str) -> None:
        """Say why something was not done."""
        self._refusal, self._until = f"Refused: {reason}", time.monotonic() + _SHOWN

    def texts(self, robot: str, warning: str) -> dict[str, str]:
        """The text of each of the bar's elements."""
        status, online = self._watch.status, self._watch.online
        self._note_refusal(status)
        texts = {"robot": robot, "warning": warning}
        if time.monotonic() < self._until:
            texts["refusal"] = self._refusal
        if not status:
            return texts | {"phase": "waiting", "detail": "for zs_runtime"}
        if not online:
            return texts | {"phase": "disconnected", "lost": "Connection to zs_runtime lost."}
        detail, error = status.get("detail", ""), number(status, "error_m")
        for words, button in _BUTTONS.items():
            detail = detail.replace(words, button)
        distance = "" if math.isnan(error) else f"error {1000 * error:.1f} mm"
        return texts | {"phase": status["message"], "detail": detail, "error": distance}

    def _note_refusal(self, status: dict[str, str]) -> None:
        if not status:
            return
        task_id = status.get("task_id", "")
        rejection = status.get("rejected", ""), status.get("rejected_stamp", "")
        if self._rejection not in (None, rejection) and rejection[0]:
            self.complain(rejection[0])
        elif task_id != self._task_id:
            self._until = 0.0
        self._rejection, self._task_id = rejection, task_id
