"""Statistics over episodes. A figure `name` has its 95% confidence interval as `name_ci`."""

from collections.abc import Callable
from typing import Any

import numpy as np

Figures = dict[str, Any]

_Z = 1.96  # standard deviations
_RESAMPLES = 1000


def rms(values: np.ndarray) -> float:
    """The root mean square."""
    return float(np.sqrt(np.mean(values**2)))


def share(name: str, successes: np.ndarray) -> Figures:
    """The share of successes, with Wilson's interval."""
    count, wins = len(successes), int(successes.sum())
    middle = (wins + _Z**2 / 2) / (count + _Z**2)
    half = _Z * (wins * (count - wins) / count + _Z**2 / 4) ** 0.5 / (count + _Z**2)
    return {name: wins / count, f"{name}_ci": [max(0.0, middle - half), min(1.0, middle + half)]}


def bootstrapped(name: str, statistic: Callable[[np.ndarray], Any], values: np.ndarray) -> Figures:
    """Any statistic, with the percentile bootstrap's interval."""
    resamples = np.random.default_rng(0).choice(values, (_RESAMPLES, len(values)))
    interval = np.percentile([statistic(resample) for resample in resamples], [2.5, 97.5])
    return {name: float(statistic(values)), f"{name}_ci": interval.tolist()}
