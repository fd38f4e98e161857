"""The times of a recording's messages, on the clock that stamped the robot's states."""

import numpy as np

_RESET = 0.5  # s; a stamp that falls by more means a clock that was set back, not a late message
_PAUSE = 2.0  # s put between the stretches before and after that
_WINDOW = 0.5  # s of arrivals, among which the least delayed message ties the two clocks
_MAX_DELAY = 1.0  # s; a command whose stamp is further off was stamped by another clock


class Timeline:
    """Header stamps tell when states were measured, however late or fast they were recorded.

    If most states have no stamp, or all have the same, their arrival times stand for stamps.
    """

    def __init__(self, arrivals: np.ndarray, stamps: np.ndarray) -> None:
        """Both are seconds (n,), in the order of arrival. A stamp of 0 is none."""
        stamped = stamps != 0
        self._by_arrival = stamped.mean() < 0.5 or np.ptp(stamps[stamped]) == 0
        self.times = arrivals if self._by_arrival else np.full(len(stamps), np.nan)
        """The time of each state, or NaN for one that lacks its stamp."""
        self._stretches: list[tuple[np.ndarray, np.ndarray, float]] = []
        if self._by_arrival:
            return
        rows, start = np.flatnonzero(stamped), 0.0
        for part in np.split(rows, 1 + np.flatnonzero(np.diff(stamps[rows]) < -_RESET)):
            shift = start - stamps[part].min()
            self.times[part] = stamps[part] + shift
            self._stretches.append((arrivals[part], self.times[part], shift))
            start = self.times[part].max() + _PAUSE

    def place(self, arrivals: np.ndarray, stamps: np.ndarray) -> np.ndarray:
        """The times of commands, in the order of arrival: by stamp where that is on this clock."""
        if self._by_arrival:
            return arrivals
        times = np.empty(len(arrivals))
        cuts = np.searchsorted(arrivals, [stretch[0][0] for stretch in self._stretches[1:]])
        parts = np.split(np.arange(len(arrivals)), cuts)
        for rows, (received, measured, shift) in zip(parts, self._stretches, strict=True):
            estimates, own = _on_clock(arrivals[rows], received, measured), stamps[rows] + shift
            trusted = (stamps[rows] != 0) & (np.abs(own - estimates) < _MAX_DELAY)
            times[rows] = np.where(trusted, own, estimates)
        return times


def _on_clock(arrivals: np.ndarray, received: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """What the states' clock read at `arrivals`, from when states were received and measured."""
    rate = np.ptp(measured) / np.ptp(received) if np.ptp(received) else 1.0  # real-time factor
    delays = rate * received - measured
    windows = np.floor((received - received[0]) / _WINDOW)
    order = np.lexsort((delays, windows))
    promptest = order[np.unique(windows[order], return_index=True)[1]]
    received, measured = received[promptest], measured[promptest]
    if len(received) > 1:
        rate = np.median(np.diff(measured) / np.diff(received))
    return rate * arrivals + np.interp(arrivals, received, measured - rate * received)
