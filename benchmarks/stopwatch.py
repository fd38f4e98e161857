"""Times contenders in turns, so that whatever else the machine does falls on all of them alike."""

import platform
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Stopwatch:
    """A timer. `effort` scales the number of repeats."""

    clock: Callable[[], float] = time.perf_counter
    effort: float = 1.0

    def repeats(self, usual: int) -> int:
        """The number of repeats: `usual`, scaled by the effort."""
        return max(1, round(self.effort * usual))

    def time(self, work: Callable[[], object]) -> float:
        """The seconds that one call takes."""
        began = self.clock()
        work()
        return self.clock() - began

    def race(
        self, contenders: Mapping[str, Callable[[], object]], rounds: int, calls: int = 1
    ) -> dict[str, float]:
        """Seconds a call: the median over the rounds of the mean of `calls`, after a warm-up."""
        laps = {name: [] for name in contenders}
        for work in contenders.values():
            work()
        for _ in range(self.repeats(rounds)):
            for name, work in contenders.items():
                laps[name].append(np.mean([self.time(work) for _ in range(calls)]))
        return {name: float(np.median(times)) for name, times in laps.items()}


def processor() -> str:
    """The CPU's name."""
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return named[1] if named else platform.machine()
