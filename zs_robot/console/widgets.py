"""The panel's building blocks: number fields, plots and escaped markup.

viser's number fields rewrite the text between keystrokes (-0 becomes 0), cut decimals off, and
keep their old value while blank. Ours are text fields, parsed when the number is used.
"""

import contextlib
import html
import math
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from viser import GuiApi, GuiUplotHandle

from zs_robot.console.context import Context
from zs_robot.errors import InputError

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_COLOURS = ("#4dabf7", "#fcc419")


def parse_number(text: str, name: str, lower: float = -math.inf, upper: float = math.inf) -> float:
    """The number in the field `name`, written with a decimal point or a decimal comma."""
    text = text.strip().replace("−", "-")
    if not text:
        raise InputError(f"{name} is blank")
    if not _NUMBER.fullmatch(text):
        raise InputError(f"{name} must be a number, not '{text}'")
    if _MAYBE_THOUSANDS.fullmatch(text):
        raise InputError(f"{name} is ambiguous: is the comma in '{text}' a decimal point?")
    value = float(text.replace(",", "."))
    if not lower <= value <= upper:
        limits = f"at least {lower:g}" if upper == math.inf else f"from {lower:g} to {upper:g}"
        raise InputError(f"{name} must be {limits}, not {text}")
    return value


class NumberField:
    """A labelled text field for one number."""

    def __init__(
        self,
        context: Context,
        label: str,
        initial: float,
        limits: tuple[float, float] = (-math.inf, math.inf),
        hint: str | None = None,
    ) -> None:
        self.text: Any = context.server.gui.add_text(label, _format(initial), hint=hint)
        self._label, self._limits, self._latched = label, limits, context.latch(self.text)

    def read(self) -> float:
        """The number shown when the operator acted. Raises InputError if there was none."""
        return parse_number(self._latched(), self._label, *self._limits)

    def show(self, value: float) -> None:
        """Replace the text."""
        self.text.value = _format(value)


class SliderField(NumberField):
    """A number field above a slider. Each follows the other, and the text is what counts."""

    def __init__(
        self,
        context: Context,
        label: str,
        initial: float,
        limits: tuple[float, float],
        step: float,
        hint: str | None = None,
    ) -> None:
        super().__init__(context, label, initial, limits, hint)
        self.slider: Any = context.server.gui.add_slider(
            "", *limits, step, float(initial), marks=()
        )
        self.slider.on_update(self._on_slide)
        self.text.on_update(self._on_type)

    def show(self, value: float) -> None:
        """Replace the text, and move the slider."""
        super().show(value)
        self.slider.value = value

    async def _on_slide(self, event: Any) -> None:
        if event.client:
            self.show(self.slider.value)

    async def _on_type(self, event: Any) -> None:
        if event.client:
            with contextlib.suppress(InputError):  # it may be half typed
                self.slider.value = parse_number(self.text.value, self._label, *self._limits)


def _format(value: float) -> str:
    return np.format_float_positional(value + 0.0, trim="-")


def add_plot(
    gui: GuiApi,
    title: str,
    lines: int,
    span: tuple[float, float] | None,
    limits: tuple[float, float | None] = (0, None),
    time_label: str = "Seconds from now",
) -> GuiUplotHandle:
    """Add an empty plot over time. `span` fixes the time axis, and `limits` the values."""
    axis: Any = {"stroke": "#909296", "grid": {"stroke": "#2c2e33"}, "ticks": {"show": False}}
    x: Any = {"time": False} | ({"auto": False, "range": span} if span else {})
    strokes: list[Any] = [{"stroke": colour, "width": 1.5} for colour in _COLOURS[:lines]]
    return gui.add_uplot(
        data=tuple(np.zeros((1 + lines, 1))),
        series=({}, *strokes),
        title=title,
        scales={"x": x, "y": {"range": limits}},
        axes=(
            axis
            | {"size": 20, "label": time_label, "labelSize": 16, "labelFont": "11px sans-serif"},
            axis | {"size": 44},
        ),
        legend={"show": False},
        cursor={"show": False},
        height=112,
        padding=(8, 10, 0, 0),
    )


def add_legend(gui: GuiApi, colours: Mapping[str, Sequence[int]], cell: float, *notes: str) -> None:
    """Add the legend that lies over the scene. `cell` is the side of the floor's squares, in m."""
    keys = [
        f'<i style="background: rgb{tuple(colour)}"></i>{html.escape(meaning)}'
        for meaning, colour in colours.items()
    ]
    rows = (*keys, *map(html.escape, notes), f"The floor's squares are {cell:g} m")
    gui.add_html(f'<details id="legend"><summary>Legend</summary>{"<br>".join(rows)}</details>')


def untouched(control: Any, seconds: float) -> bool:
    """Whether a control has not changed for `seconds`, so that setting it undoes no input."""
    return bool(time.time() > control.update_timestamp + seconds)


def paragraph(text: str) -> str:
    """Markup that shows `text` as it is."""
    return f'<p class="note">{html.escape(text)}</p>'


def table(rows: dict[str, str]) -> str:
    """Markup that shows names and values as they are."""
    cells = (f"<dt>{html.escape(k)}</dt><dd>{html.escape(v)}</dd>" for k, v in rows.items())
    return f'<dl class="facts">{"".join(cells)}</dl>'
