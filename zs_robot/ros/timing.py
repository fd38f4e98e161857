"""Keeps commands evenly spaced, and tells how well a timer keeps its rate."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

_OVERRUN = 1.5  # periods from one tick to the next
_ALLOWANCE, _ALLOWED_SHARE = 1.2e-3, 0.6  # s for a tick's work, and at most that of a period


class TickTimer:
    """Figures for `/diagnostics`."""

    def __init__(self, rate: float) -> None:
        self.overruns = 0
        """Ticks so far that began more than half a period late."""
        self._period = 1 / rate
        self._allowance = min(_ALLOWANCE, _ALLOWED_SHARE * self._period)
        self._last: float | None = None
        self._since = self._due = time.monotonic()
        self._waited = 0.0
        self._durations: list[float] = []

    @contextmanager
    def tick(self, until_next: float = 0.0) -> Iterator[None]:
        """Time one tick, of which the next is due in `until_next` seconds."""
        began = time.monotonic()
        self.overruns += self._last is not None and began - self._last > _OVERRUN * self._period
        self._last, self._waited = began, 0.0
        self._due = began + min(until_next - self._period, 0) + self._allowance
        yield
        self._durations.append(time.monotonic() - began - self._waited)

    def wait(self) -> None:
        """Until a fixed time into the period, so that the work's length does not show outside."""
        began = time.monotonic()
        if began < self._due:
            time.sleep(self._due - began)
            self._waited = time.monotonic() - began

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
