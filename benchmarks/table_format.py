"""How the docs' tables print their figures."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

MODES = ("assisted", "policy")
REACHING = ("ur5e", "so101", "turtlebot3")
ROBOTS = {"ur5e": "UR5e", "turtlebot3": "TurtleBot3"}

Result = dict[str, Any]


class Unit(NamedTuple):
    """The way in which a figure is printed."""

    suffix: str = ""
    decimals: int = 2
    scale: float = 1

    def number(self, value: float) -> str:
        """The scaled value, without the suffix."""
        rounded = round(self.scale * value, self.decimals) + 0.0  # adding 0 turns −0 into 0
        return f"{rounded:,.{self.decimals}f}".replace("-", "−")

    def value(self, value: float) -> str:
        """The scaled value, with the suffix."""
        return self.number(value) + self.suffix

    def interval(self, figures: Result, key: str) -> str:
        """A figure and its confidence interval. A dash if it was not measured."""
        if figures.get(key) is None:
            return "–"
        lower, upper = map(self.number, figures[f"{key}_ci"])
        return f"{self.value(figures[key])} [{lower}, {upper}]"

    def spread(self, figures: Result, key: str) -> str:
        """A mean over seeds, and their range."""
        seeds = figures[f"{key}_by_seed"]
        lower, upper = self.number(min(seeds)), self.number(max(seeds))
        return f"{self.value(figures[key])} ({lower} to {upper})"


WHOLE, TENTHS, PLAIN, FINE = (Unit(decimals=decimals) for decimals in range(4))
PERCENT, DEGREES = Unit("%", 1, 100), Unit("°", 1, 180 / math.pi)
SECONDS = Unit(" s")
MM, FINE_MM = Unit(" mm", 1, 1000), Unit(" mm", 2, 1000)
MPS, RAD, RADPS = Unit(" m/s", 3), Unit(" rad", 3), Unit(" rad/s", 3)
US, MS, RATIO = Unit(" µs", 0), Unit(" ms", 1, 1e-3), Unit("×", 1)  # times are in microseconds


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table."""
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
