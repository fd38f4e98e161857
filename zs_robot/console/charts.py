"""The runtime's settings and health: mode, speed, error and tick time."""

import time
from typing import Any, get_args

import numpy as np
from viser import GuiApi, GuiUplotHandle

from zs_robot.console.context import Context, table, untouched
from zs_robot.console.fields import SliderField
from zs_robot.console.subscribers import HISTORY
from zs_robot.reaching.control.policy import Mode

_PERIOD = 1.0  # s between drawings of the plots
_SETTLING = 2.0  # s for which a control keeps what the operator set, whatever the runtime reports
_TYPING = 30.0  # s for which a field keeps text that has not been applied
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
    """Controls that set the runtime's parameters, and follow them.

    A typed speed applies on Enter or on leaving the field: 10 must not pass through 1.
    """

    def __init__(self, desk: Context) -> None:
        self._desk, gui = desk, desk.server.gui
        self._mode: Any = gui.add_dropdown(
            "Mode", get_args(Mode), hint="policy is the learned argmax alone"
        )
        self._mode.on_update(desk.later(lambda _: desk.remote.set("mode", self._mode.value)))
        with gui.add_form(None) as form:
            hint = "The share of the speed limits"
            self._speed = SliderField(desk, "Speed", 1.0, (0.01, 1.0), 0.01, hint)
        form.on_submit(desk.later(self._apply_speed))
        self._speed.slider.on_update(desk.later(self._apply_speed))
        desk.checks.append(self._check_speed)
        self._applied, self._hold_until = self._speed.text.value, 0.0

    def refresh(self) -> None:
        """Show the values in force."""
        known, mode, speed = self._desk.remote.parameters, self._mode, self._speed
        offline = not (known and self._desk.watch.online)
        mode.disabled = speed.text.disabled = speed.slider.disabled = offline
        if known and untouched(mode, _SETTLING):
            mode.value = known["mode"]
        typing = speed.text.value != self._applied and not untouched(speed.text, _TYPING)
        if known and not typing and time.monotonic() > self._hold_until:
            speed.show(known["speed_scale"])
            self._applied = speed.text.value

    def _check_speed(self) -> None:
        """No task starts at a speed other than the one shown."""
        if self._speed.text.value != self._applied:
            self._apply_speed()

    def _apply_speed(self, _: object = None) -> None:
        self._desk.remote.set("speed_scale", self._speed.read())
        self._applied, self._hold_until = self._speed.text.value, time.monotonic() + _SETTLING


class Health:
    """The last minute of the error and of the tick time."""

    def __init__(self, desk: Context) -> None:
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
        }
        self._facts.content = table({k: text for k, text in facts.items() if text and watch.online})
