"""Reads a robot's demonstrations from recordings or datasets, as tracks of positions."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from zs_robot.errors import InputError
from zs_robot.imitation.kind import imitation_of
from zs_robot.reaching.learning.transitions import Transitions
from zs_robot.reaching.robot import ReachingRobot
from zs_robot.reaching.task_space import TaskSpace
from zs_robot.robots.recordings import STORAGE_SUFFIXES

_MAX_GAP = 0.55  # s between samples, across which states are interpolated
_STILL, _JUMP = 0.01, 3.0  # of the top speed
_REST = 5  # steps of standing still that are kept, at the end of a track
_PHASES = 3  # tracks from one segment, each starting a little later
_MIN_RECORDING, _MIN_TOTAL = 1.0, 4.0  # s of motion: in a recording, and of a demonstrator
_MAX_STEPS = 100_000
_SUFFIXES = (".safetensors", *STORAGE_SUFFIXES)

Segment = tuple[np.ndarray, np.ndarray]
"""Times (n,) in seconds and states (n, j), with no gap."""


def read_tracks(
    name: str,
    paths: Sequence[Path],
    robot: ReachingRobot,
    period: float,
    state_topic: str | None = None,
) -> list[np.ndarray]:
    """One demonstrator's tracks, each of positions (n, 3) that are a task-space step apart.

    A path may be a folder of recordings and datasets. A gap or a jump ends a track. Standing still
    is kept only at the end of a track. Commands are not needed, because an action counts only by
    the position that it led to.
    """
    task_space, tracks, total = imitation_of(robot).task_space(period), list[np.ndarray](), 0.0
    period *= task_space.periods
    for path in (one for given in paths for one in _recordings(given)):
        found = [
            track
            for segment in _segments(path, robot, state_topic)
            for track in _tracks(segment, task_space, period)
        ]
        seconds = (
            sum((task_space.strides(track) > _STILL).sum() for track in found) * period / _PHASES
        )
        _require_motion(f"the recording {path} of '{name}'", seconds, _MIN_RECORDING)
        tracks, total = tracks + found, total + seconds
    _require_motion(f"what '{name}' shows in {', '.join(map(str, paths))}", total, _MIN_TOTAL)
    return tracks


def _require_motion(what: str, seconds: float, minimum: float) -> None:
    if seconds < minimum:
        raise InputError(
            f"{what} is too short: it holds {seconds:.1f} s of unbroken motion, "
            f"and needs {minimum:g} s"
        )


def _recordings(path: Path) -> list[Path]:
    if not path.is_dir() or (path / "metadata.yaml").exists():
        return [path]
    inside = [
        entry
        for entry in sorted(path.iterdir())
        if entry.suffix.lower() in _SUFFIXES or _is_bag(entry)
    ]
    if not inside:
        raise InputError(f"{path} holds no rosbag2 recording and no dataset")
    return inside


def _is_bag(folder: Path) -> bool:
    """Whether a folder is a rosbag2 recording. A killed recorder leaves no metadata.yaml."""
    patterns = ("metadata.yaml", *(f"*{suffix}" for suffix in STORAGE_SUFFIXES))
    return any(any(folder.glob(pattern)) for pattern in patterns)


def _segments(path: Path, robot: ReachingRobot, state_topic: str | None) -> Iterator[Segment]:
    if path.suffix.lower() != ".safetensors":
        times, states = imitation_of(robot).read_states(path, state_topic)
        cuts = 1 + np.flatnonzero(np.diff(times) > _MAX_GAP)
        if len(times):
            yield from zip(np.split(times, cuts), np.split(states, cuts), strict=True)
        return
    data = Transitions.load(path, robot)
    if len(data) > _MAX_STEPS:
        raise InputError(
            f"{path} has {len(data):,} steps, and a demonstration {_MAX_STEPS:,} at most"
        )
    cuts = 1 + np.flatnonzero((data.joints[1:] != data.next_joints[:-1]).any(1))
    for rows in np.split(np.arange(len(data)), cuts) if len(data) else ():
        states = np.vstack([data.joints[rows[0]], data.next_joints[rows]])
        yield data.period * np.arange(len(states)), states


def _tracks(segment: Segment, task_space: TaskSpace, period: float) -> Iterator[np.ndarray]:
    times, states = segment
    for start in times[0] + period * np.arange(_PHASES) / _PHASES:
        moments = np.arange(start, times[-1] + 1e-6, period)
        sampled = np.column_stack([np.interp(moments, times, column) for column in states.T])
        if len(sampled) < 2:
            continue
        jumps = task_space.speed_shares(sampled) > _JUMP
        for track in np.split(task_space.of(sampled), 1 + np.flatnonzero(jumps)):
            if len(moving := np.flatnonzero(task_space.strides(track) > _STILL)):
                yield np.vstack([track[moving], track[moving[-1] + 1 :][: 1 + _REST]])
