"""Reads rosbag2 recordings, in MCAP or SQLite, and resamples what they hold."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from zs_robot.errors import InputError

_STRIDE = 0.02  # s between the starts of transitions, which overlap
_MAX_GAP = 0.11  # s between samples

Series = list[tuple[float, float]]
"""The times and values of one quantity."""


def messages(path: Path, topics: Mapping[str, str]) -> Iterator[tuple[str, float, Any]]:
    """The topic, time and content of those of each type in `topics` whose topic ends as it says."""
    if not path.exists():
        raise InputError(f"there is no dataset or recording {path}")
    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.LATEST)) as reader:
            wanted = [
                connection
                for connection in reader.connections
                if connection.msgtype in topics
                and connection.topic.endswith(topics[connection.msgtype])
            ]
            for connection, time, raw in reader.messages(wanted) if wanted else ():
                message = reader.deserialize(raw, connection.msgtype)
                yield connection.topic, 1e-9 * (time - reader.start_time), message
    except Exception as error:  # rosbags passes on whatever its storage libraries raise
        reason = " ".join(str(error).split())
        raise InputError(f"{path} cannot be read as a rosbag2 recording: {reason}") from None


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
