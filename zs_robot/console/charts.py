"""The runtime's settings and health: mode, speed, error and tick time."""

import time
from typing import Any, get_args

import numpy as np
from viser import GuiApi, GuiUplotHandle

from zs_robot.console.desk import Desk, table, untouched
from zs_robot.console.watch import HISTORY
from zs_robot.control.guide import Mode

_PERIOD = 1.0  # s between drawings of the plots
_SETTLING = 2.0  # s for which a control keeps what the operator set, whatever the runtime reports
_COLOURS = ("#4dabf7", "#fcc419")


def add_plot(
    gui: GuiApi, title: str, lines: int, span: tuple[float, float] | None
) -> GuiUplotHandle:
    """An empty plot over time."""
    axis: Any = {"stroke": "#909296", "grid": {"stroke": "#2c2e33"}, "ticks": {"show": False}}
    x: Any = {"time": False} | ({"auto": False, "range": span} if span else {})
    strokes: list[Any] = [{"stroke": colour, "width": 1.5} for colour in _COLOURS[:lines]]
    return gui.add_uplot(
        data=tuple(np.zeros((1 + lines, 1))),
        series=({}, *strokes),
        title=title,
        scales={"x": x, "y": {"range": (0, None)}},
        axes=(axis | {"size": 24}, axis | {"size": 44}),
        legend={"show": False},
        cursor={"show": False},
        height=100,
        padding=(8, 10, 0, 0),
    )


class Settings:
    """Controls that set the runtime's parameters, and follow them."""

    def __init__(self, desk: Desk) -> None:
        self._desk, gui = desk, desk.server.gui
        self._controls: dict[str, Any] = {
            "mode": gui.add_dropdown(
                "Mode", get_args(Mode), hint="policy is the learned argmax alone"
            ),
            "speed_scale": gui.add_slider(
                "Speed", 0.05, 1.0, 0.05, 1.0, marks=(), hint="The share of the speed limits"
            ),
        }
        for control in self._controls.values():
            control.on_update(desk.later(self._on_change))

    def refresh(self) -> None:
        """Show the values in force."""
        known = self._desk.remote.parameters
        for name, control in self._controls.items():
            control.disabled = name not in known or not self._desk.watch.online
            if name in known and control.value != known[name] and untouched(control, _SETTLING):
                control.value = known[name]

    def _on_change(self, event: Any) -> None:
        value = event.target.value
        name = next(name for name, control in self._controls.items() if control is event.target)
        self._desk.remote.set(name, value if isinstance(value, str) else float(value))


class Health:
    """The last minute of the error and of the tick time."""

    def __init__(self, desk: Desk) -> None:
        self._watch, gui = desk.watch, desk.server.gui
        self._errors = add_plot(gui, "Error (mm)", 1, (-HISTORY, 0))
        self._ticks = add_plot(gui, "Tick time (ms): mean and longest", 2, (-HISTORY, 0))
        self._facts = gui.add_html("")
        self._due = 0.0

    def refresh(self) -> None:
        """Draw the plots now and then."""
        watch, now = self._watch, time.monotonic()
        if now < self._due:
            return
        self._due = now + _PERIOD
        if watch.errors:
            times, errors = np.array(watch.errors).T
            self._errors.data = (times - now, (1000 * errors).round(1))
        if watch.ticks:
            times, *ticks = np.nan_to_num(np.array(watch.ticks).T)
            self._ticks.data = (times - now, *ticks)
        facts = {
            "Rate (Hz)": watch.diagnostics.get("rate_hz", ""),
            "Late ticks": watch.diagnostics.get("overruns", ""),
            "Last refusal": watch.status.get("rejected", ""),
        }
        self._facts.content = table({name: text for name, text in facts.items() if text})
