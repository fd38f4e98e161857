"""Number fields that send exactly the text that they show.

viser's own rewrite the text between keystrokes (-0 becomes 0), cut decimals off, and keep their
old value while blank. These are text fields, parsed when the number is used.
"""

import contextlib
import math
import re
from typing import Any

import numpy as np

from zs_robot.console.context import Context
from zs_robot.errors import InputError

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def parse_number(text: str, name: str, least: float = -math.inf, most: float = math.inf) -> float:
    """The number in the field `name`, written with a decimal point or a decimal comma."""
    text = text.strip().replace("−", "-")
    if not text:
        raise InputError(f"{name} is blank")
    if not _NUMBER.fullmatch(text):
        raise InputError(f"{name} must be a number, not '{text}'")
    if _MAYBE_THOUSANDS.fullmatch(text):
        raise InputError(f"{name} is ambiguous: is the comma in '{text}' a decimal point?")
    value = float(text.replace(",", "."))
    if not least <= value <= most:
        limits = f"at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        raise InputError(f"{name} must be {limits}, not {text}")
    return value


class NumberField:
    """A labelled text field for one number."""

    def __init__(
        self,
        desk: Context,
        label: str,
        initial: float,
        limits: tuple[float, float] = (-math.inf, math.inf),
        hint: str | None = None,
    ) -> None:
        self.text: Any = desk.server.gui.add_text(label, _format(initial), hint=hint)
        self._label, self._limits, self._latched = label, limits, desk.latch(self.text)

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
        desk: Context,
        label: str,
        initial: float,
        limits: tuple[float, float],
        step: float,
        hint: str | None = None,
    ) -> None:
        super().__init__(desk, label, initial, limits, hint)
        self.slider: Any = desk.server.gui.add_slider("", *limits, step, float(initial), marks=())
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
