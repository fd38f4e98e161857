"""Transitions from a rosbag2 recording, in MCAP or SQLite."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from zs_robot.data.transitions import Transitions
from zs_robot.errors import InputError
from zs_robot.robots.arm import Arm

_STATE, _COMMAND = "sensor_msgs/msg/JointState", "std_msgs/msg/Float64MultiArray"
_POSITION_TOPIC = "position_controller/commands"
_STRIDE = 0.02  # s between the starts of transitions, which overlap
_MAX_GAP = 0.11  # s between samples
_MOVED = 1e-3  # rad

Series = list[tuple[float, float]]
"""One joint's times and positions."""


def read_bag(path: Path, arm: Arm, period: float) -> Transitions:
    """Read `joint_states`, and a forward position controller's commands if those are there too.

    Where there are no commands, the motion itself stands for them. Gaps, rests, and moves
    faster than the robot's speed limit are left out.
    """
    states, commands = _series(path, arm)
    times = np.concatenate(list(_starts(states[0], period)))
    before, after = _sampled(states, times), _sampled(states, times + period)
    # In simulation the target runs from the arm's position to where it is a period later.
    ends = _sampled(commands, times + period) if commands[0] else after
    velocities = (np.where(np.isnan(ends), after, ends) - before) / period
    halfway = _sampled(states, times + period / 2)
    usable = np.isfinite(before + halfway + after).all(1)
    speeds = np.abs(velocities).max(1)
    usable &= (speeds > _MOVED / period) & (speeds <= 1.5 * arm.description.limits.joint_speed)
    if not usable.any():
        raise InputError(f"{path} holds no {period:g} s of unbroken motion within the speed limit")
    before, velocities, after = (a[usable].astype(np.float32) for a in (before, velocities, after))
    return Transitions(before, velocities, after, period)


def _series(path: Path, arm: Arm) -> tuple[list[Series], list[Series]]:
    """The measured and the commanded positions of each joint, by the time of recording."""
    joints = arm.description.joints
    named: dict[tuple[str, str], Series] = defaultdict(list)
    commanded: dict[str, list[Series]] = defaultdict(lambda: [[] for _ in joints])
    for topic, time, message in _messages(path):
        if hasattr(message, "name"):
            if len(message.name) == len(message.position):
                for name, position in zip(message.name, message.position, strict=True):
                    named[topic, name].append((time, position))
        elif len(message.data) == len(joints):
            for series, target in zip(commanded[topic], message.data, strict=True):
                series.append((time, target))
    if len(commanded) > 1:
        raise InputError(f"{path} has commands on several topics: {', '.join(commanded)}")
    states = []
    for joint in joints:
        keys = [key for key in named if key[1].endswith(joint)]  # a prefix is allowed
        if len(keys) != 1:
            found = ", ".join(f"{name} on {topic}" for topic, name in keys) or "none"
            raise InputError(f"{path} must have the states of one {joint}, and has: {found}")
        states.append(named[keys[0]])
    return states, commanded[next(iter(commanded), "")]


def _messages(path: Path) -> Iterator[tuple[str, float, Any]]:
    if not path.exists():
        raise InputError(f"there is no dataset or recording {path}")
    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.LATEST)) as reader:
            wanted = [
                connection
                for connection in reader.connections
                if (connection.msgtype == _STATE and connection.topic.endswith("joint_states"))
                or (connection.msgtype == _COMMAND and connection.topic.endswith(_POSITION_TOPIC))
            ]
            for connection, time, raw in reader.messages(wanted) if wanted else ():
                message = reader.deserialize(raw, connection.msgtype)
                yield connection.topic, 1e-9 * (time - reader.start_time), message
    except Exception as error:  # rosbags passes on whatever its storage libraries raise
        reason = " ".join(str(error).split())
        raise InputError(f"{path} cannot be read as a rosbag2 recording: {reason}") from None


def _starts(series: Series, period: float) -> Iterator[np.ndarray]:
    """For each stretch without a gap, the times at which transitions start."""
    times = np.sort([time for time, _ in series])
    for stretch in np.split(times, 1 + np.flatnonzero(np.diff(times) > _MAX_GAP)):
        yield np.arange(stretch[0], stretch[-1] - period, _STRIDE)


def _sampled(joints: list[Series], times: np.ndarray) -> np.ndarray:
    """Positions (n, j) at `times`, which are NaN in gaps."""
    columns = []
    for series in joints:
        known, positions = np.array(sorted(series)).T
        gaps = np.diff(known, prepend=-np.inf, append=np.inf)[
            np.searchsorted(known, times, "right")
        ]
        columns.append(np.where(gaps <= _MAX_GAP, np.interp(times, known, positions), np.nan))
    return np.column_stack(columns)
