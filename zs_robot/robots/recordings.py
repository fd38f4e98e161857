"""The messages of a rosbag2 recording, in MCAP or SQLite: their topics, times and resampling."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from zs_robot.errors import InputError

_RESET = 0.5  # s; a stamp that falls by more means a clock that was set back, not a late message
_PAUSE = 2.0  # s inserted where the clock was set back
_WINDOW = 0.5  # s of arrivals, among which the least delayed message ties the two clocks
_MAX_DELAY = 1.0  # s; a command whose stamp is further off was stamped by another clock
STORAGE_SUFFIXES = (".mcap", ".db3")
_STRIDE = 0.02  # s between the starts of transitions, which overlap
_MAX_GAP = 0.11  # s between samples

Series = list[tuple[float, float]]
"""The times and values of one quantity."""


class Timeline:
    """The times of a recording's messages, on the clock that stamped the robot's states.

    Header stamps tell when states were measured, however late or fast they were recorded.
    If most states have no stamp, or all have the same, their arrival times stand for stamps.
    """

    def __init__(self, arrivals: np.ndarray, stamps: np.ndarray) -> None:
        """Take the states' times (n,) in seconds, in the order of arrival. A stamp of 0 is none."""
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
    """`arrivals` on the states' clock, given when each state was received and measured."""
    rate = np.ptp(measured) / np.ptp(received) if np.ptp(received) else 1.0  # real-time factor
    delays = rate * received - measured
    windows = np.floor((received - received[0]) / _WINDOW)
    order = np.lexsort((delays, windows))
    promptest = order[np.unique(windows[order], return_index=True)[1]]
    received, measured = received[promptest], measured[promptest]
    if len(received) > 1:
        rate = np.median(np.diff(measured) / np.diff(received))
    return rate * arrivals + np.interp(arrivals, received, measured - rate * received)


class Message(NamedTuple):
    """A recorded message. Times are in seconds, and `stamp` is 0 if it has none."""

    topic: str
    arrival: float
    stamp: float
    content: Any


class Recorded(NamedTuple):
    """A robot's recorded states: a series for each coordinate, their clock and their topic."""

    series: list[Series]
    timeline: Timeline
    topic: str


def find_topics(path: Path, types: Collection[str], suffix: str, named: str | None) -> list[str]:
    """The topic `named`, which must be of one of `types`, or else those that end in `suffix`."""
    with _opened(path) as reader:
        typed = [one for one in reader.connections if one.msgtype in types]
    topics = sorted({one.topic for one in typed})
    if not named:
        used = {one.topic for one in typed if one.msgcount}
        return [topic for topic in topics if topic.endswith(suffix) and topic in used]
    if found := [topic for topic in topics if topic.lstrip("/") == named.lstrip("/")]:
        return found
    raise InputError(
        f"{path} has no topic {named} of the type {' or '.join(types)}, "
        f"and of that type has: {', '.join(topics) or 'none'}"
    )


def state_topics(path: Path, msgtype: str, suffix: str, named: str | None) -> list[str]:
    """As `find_topics`, but there must be at least one."""
    if topics := find_topics(path, [msgtype], suffix, named):
        return topics
    if others := find_topics(path, [msgtype], "", None):
        raise InputError(
            f"{path} has no {suffix}: give one of {', '.join(others)} as --state-topic"
        )
    raise InputError(
        f"{path} has no {suffix}, nor any other message of the type {msgtype}{_hint(path)}"
    )


def related(first: str, second: str) -> bool:
    """Whether two topics may be of one robot: the namespace of one contains that of the other."""
    ours, theirs = PurePosixPath(first).parent, PurePosixPath(second).parent
    return ours.is_relative_to(theirs) or theirs.is_relative_to(ours)


def require_one(path: Path, topics: Collection[str], option: str) -> None:
    """Refuse to choose among several topics."""
    if len(topics) > 1:
        raise InputError(
            f"{path} has several topics that fit: give one of {', '.join(topics)} as {option}"
        )


def messages(path: Path, types: Collection[str], topics: Collection[str]) -> Iterator[Message]:
    """The messages of those types on those topics, in the order of their arrival."""
    with _opened(path) as reader:
        selected = [
            one for one in reader.connections if one.msgtype in types and one.topic in topics
        ]
        counts = Counter[str]()
        for connection, time, raw in reader.messages(selected) if selected else ():
            content: Any = reader.deserialize(raw, connection.msgtype)
            stamp = content.header.stamp if hasattr(content, "header") else None
            seconds = stamp.sec + 1e-9 * stamp.nanosec if stamp else 0.0
            counts[connection.topic] += 1
            yield Message(connection.topic, 1e-9 * (time - reader.start_time), seconds, content)
        for one in selected:
            if one.msgcount and not counts[one.topic]:
                raise ValueError(f"the messages that it lists on {one.topic} are not found")


@contextmanager
def _opened(path: Path) -> Iterator[AnyReader]:
    if not path.exists():
        raise InputError(f"there is no dataset or recording {path}")
    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.LATEST)) as reader:
            yield reader
    except Exception as error:  # rosbags passes on whatever its storage libraries raise
        reason = " ".join(str(error).split()).rstrip(".")
        raise InputError(
            f"{path} cannot be read as a rosbag2 recording: {reason}{_hint(path)}"
        ) from None


def _hint(path: Path) -> str:
    """Advice on how to read a folder's storage files without its metadata.yaml."""
    files = sorted(str(file) for suffix in STORAGE_SUFFIXES for file in path.glob(f"*{suffix}"))
    if not files:
        return ""
    return (
        f". If its metadata.yaml is damaged, give {', '.join(files)} in place of the folder, "
        "or rebuild it with `ros2 bag reindex`"
    )


def first_at_each_time(times: np.ndarray) -> np.ndarray:
    """Indices that sort `times`, without NaN and the repeats that a coarse clock makes."""
    unique, rows = np.unique(times, return_index=True)
    return rows[np.isfinite(unique)]


def starts(series: Series, period: float) -> np.ndarray:
    """The start times of transitions of `period` seconds that span no gap."""
    times = np.sort([time for time, _ in series])
    stretches = np.split(times, 1 + np.flatnonzero(np.diff(times) > _MAX_GAP))
    return np.concatenate([np.arange(one[0], one[-1] - period, _STRIDE) for one in stretches])


def require_motion(path: Path, period: float, usable: np.ndarray) -> None:
    """Refuse a recording in which no transition is `usable`."""
    if not usable.any():
        raise InputError(
            f"{path} holds no {period:g} s of unbroken motion within the speed limit, by its stamps"
        )


def tabulated(quantities: list[Series]) -> tuple[np.ndarray, np.ndarray]:
    """The first quantity's times, and all values (n, k) then. Non-finite rows are dropped."""
    tables = [np.array(sorted(series)).T for series in quantities]
    values = np.column_stack([np.interp(tables[0][0], *table) for table in tables])
    finite = np.isfinite(values).all(1)
    return tables[0][0][finite], values[finite]


def sampled(quantities: list[Series], times: np.ndarray) -> np.ndarray:
    """Values (n, k) at `times`, which are NaN in gaps."""
    columns = []
    for series in quantities:
        known, values = np.array(sorted(series)).T
        gaps = np.diff(known, prepend=-np.inf, append=np.inf)[
            np.searchsorted(known, times, "right")
        ]
        columns.append(np.where(gaps <= _MAX_GAP, np.interp(times, known, values), np.nan))
    return np.column_stack(columns)
