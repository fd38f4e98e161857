"""Reads rosbag2 recordings, in MCAP or SQLite, and resamples what they hold."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from zs_robot.errors import InputError
from zs_robot.robots.timeline import Timeline

STORAGE_SUFFIXES = (".mcap", ".db3")
_STRIDE = 0.02  # s between the starts of transitions, which overlap
_MAX_GAP = 0.11  # s between samples

Series = list[tuple[float, float]]
"""The times and values of one quantity."""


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


def state_topics(path: Path, kind: str, suffix: str, named: str | None) -> list[str]:
    """As `find_topics`, but there must be at least one."""
    if topics := find_topics(path, [kind], suffix, named):
        return topics
    if others := find_topics(path, [kind], "", None):
        raise InputError(
            f"{path} has no {suffix}: give one of {', '.join(others)} as --state-topic"
        )
    raise InputError(
        f"{path} has no {suffix}, nor any other message of the type {kind}{_hint(path)}"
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
        wanted = [one for one in reader.connections if one.msgtype in types and one.topic in topics]
        counts = Counter[str]()
        for connection, time, raw in reader.messages(wanted) if wanted else ():
            content: Any = reader.deserialize(raw, connection.msgtype)
            stamp = content.header.stamp if hasattr(content, "header") else None
            seconds = stamp.sec + 1e-9 * stamp.nanosec if stamp else 0.0
            counts[connection.topic] += 1
            yield Message(connection.topic, 1e-9 * (time - reader.start_time), seconds, content)
        for one in wanted:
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
    """The way round a folder's metadata.yaml, which its storage files do not need."""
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


def starts(series: Series, period: float) -> Iterator[np.ndarray]:
    """For each stretch without a gap, the times at which transitions start."""
    times = np.sort([time for time, _ in series])
    for stretch in np.split(times, 1 + np.flatnonzero(np.diff(times) > _MAX_GAP)):
        yield np.arange(stretch[0], stretch[-1] - period, _STRIDE)


def tabulated(quantities: list[Series]) -> tuple[np.ndarray, np.ndarray]:
    """The times at which the first is known, and the values (n, k) of all, less any not finite."""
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
