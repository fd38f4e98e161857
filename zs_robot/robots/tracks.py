"""Velocity estimates for things that arrive as a stream of positions."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

_HISTORY = 128  # samples
_LEAST_TRAVEL, _LEAST_MISFIT = 0.003, 0.0005  # m
_TRAVEL_IN_NOISE, _MISFIT_IN_NOISE, _MISFIT_IN_STEPS = 5.0, 2.0, 0.08
_JITTER = 0.012  # s by which a sample may be late
_SURGE = 1.5  # times its speed, beyond which a single step is a jump
_NOISE_SAMPLES = 7  # the fewest from which the noise is estimated


class Estimate(NamedTuple):
    """A position, velocity and acceleration (d,), in SI units."""

    position: np.ndarray
    velocity: np.ndarray
    acceleration: np.ndarray


class TrackSettings(NamedTuple):
    """The parameters of a `Track`."""

    degree: int
    """1 fits a constant velocity, and 2 a constant acceleration."""
    window: float
    """The seconds of samples that are fitted."""
    max_interval: float
    """Seconds between samples, beyond which they are no stream."""
    patience: float
    """The intervals without a sample after which the stream has stopped."""
    max_speed: float
    """The speed in m/s beyond which the samples are jumps."""


class Track:
    """A polynomial fit to the latest samples that agree, so that it restarts at a turn or a jump.

    Noise, a jump and a stream that has stopped give no estimate.
    """

    def __init__(self, settings: TrackSettings) -> None:
        self._settings = settings
        self._times: deque[float] = deque(maxlen=_HISTORY)
        self._positions: deque[np.ndarray] = deque(maxlen=_HISTORY)
        self._fit: np.ndarray | None = None
        """(3, d) the coefficients of 1, t and t², with t in seconds since the last sample."""
        self._expires = -math.inf

    def add(self, position: np.ndarray, now: float) -> None:
        """Take a position (d,) that arrived at `now`, in seconds."""
        if self._times and (
            now - self._times[-1] > 2 * self._settings.max_interval
            or len(position) != len(self._positions[-1])
        ):
            self._times.clear()
            self._positions.clear()
        self._times.append(now)
        self._positions.append(position)
        self._fit = self._best_fit(np.array(self._times) - now) if len(self._times) > 2 else None

    def estimate(self, now: float) -> Estimate | None:
        """The motion at `now`, or None if there is none to be sure of."""
        if self._fit is None or now > self._expires:
            return None
        age, (position, velocity, curve) = now - self._times[-1], self._fit
        return Estimate(
            position + age * (velocity + age * curve), velocity + 2 * age * curve, 2 * curve
        )

    def _best_fit(self, times: np.ndarray) -> np.ndarray | None:
        settings, positions = self._settings, np.array(self._positions)
        count = max(3, int(np.sum(times >= -settings.window)))
        interval = -times[-count] / (count - 1)
        if not 0 < interval <= settings.max_interval:
            return None
        self._expires = self._times[-1] + settings.patience * interval + _JITTER
        noise = 0.0
        if len(positions) >= _NOISE_SAMPLES:  # third differences leave out a smooth motion
            noise = np.median(np.linalg.norm(np.diff(positions, 3, axis=0), axis=1)) / math.sqrt(20)
        # Messages are mostly sent evenly, and only arrive unevenly.
        even = interval * np.arange(1 - count, 1)
        clocks = times[-count:], even + np.mean(times[-count:] - even)
        fastest = settings.max_speed
        for size in sorted({count, max(3, count * 2 // 3), max(3, count // 3), 3, 2}, reverse=True):
            if size == 2:  # a turn or a halt, unless it is faster than the motion so far
                if self._fit is None:
                    return None
                fastest = min(fastest, _SURGE * math.hypot(*self._fit[1]))
            samples, degree = positions[-size:], settings.degree if size > 4 else 1
            fits = [_fitted(clock[-size:], samples, degree) for clock in clocks[size == 2 :]]
            fit, misfit = min(fits, key=lambda each: each[1])
            travel = math.dist(samples[0], samples[-1])
            if misfit <= max(
                _LEAST_MISFIT, _MISFIT_IN_NOISE * noise, _MISFIT_IN_STEPS * travel / (size - 1)
            ):
                moves = travel > max(_LEAST_TRAVEL, _TRAVEL_IN_NOISE * noise)
                return fit if moves and math.hypot(*fit[1]) <= fastest else None
        return None


def _fitted(times: np.ndarray, positions: np.ndarray, degree: int) -> tuple[np.ndarray, float]:
    """The coefficients (3, d) of a least-squares polynomial, and its RMS residual in metres."""
    powers, fit = times[:, None] ** np.arange(degree + 1), np.zeros((3, positions.shape[1]))
    fit[: degree + 1] = np.linalg.lstsq(powers, positions, rcond=None)[0]
    squares = np.square(powers @ fit[: degree + 1] - positions).sum()
    return fit, math.sqrt(squares / max(1, len(times) - degree - 1))
