"""How well a timer keeps its rate."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_OVERRUN = 1.5  # periods from one tick to the next


class TickTimer:
    """Figures for `/diagnostics`."""

    def __init__(self, rate: float) -> None:
        self.overruns = 0
        """Ticks so far that began more than half a period late."""
        self._period = 1 / rate
        self._last: float | None = None
        self._since = time.monotonic()
        self._durations: list[float] = []

    @contextmanager
    def tick(self) -> Iterator[None]:
        """Time one tick."""
        began = time.monotonic()
        self.overruns += self._last is not None and began - self._last > _OVERRUN * self._period
        self._last = began
        yield
        self._durations.append(time.monotonic() - began)

    def figures(self) -> dict[str, float]:
        """The rate and tick times since the last call, and all overruns."""
        durations, self._durations = self._durations, []
        since, self._since = self._since, time.monotonic()
        return {
            "rate_hz": round(len(durations) / (self._since - since), 1),
            "tick_mean_ms": round(1000 * sum(durations) / max(1, len(durations)), 3),
            "tick_max_ms": round(1000 * max(durations, default=0), 3),
            "overruns": self.overruns,
        }
