"""The positions of named joints in a rosbag2 recording."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from zs_robot.errors import InputError
from zs_robot.robots import recordings as bag
from zs_robot.robots.recordings import Recorded, Timeline

_STATE = "sensor_msgs/msg/JointState"
_FAR = 2 * np.pi  # rad beyond a joint's range, which only another unit explains


def recorded_joints(
    path: Path, joints: Sequence[str], extents: np.ndarray, topic: str | None = None
) -> Recorded:
    """The measured positions of each joint. `extents` are the most that they may be from 0."""
    named: dict[tuple[str, str], list[tuple[int, float]]] = defaultdict(list)
    clocks = []
    for row, message in enumerate(
        bag.messages(path, [_STATE], bag.state_topics(path, _STATE, "joint_states", topic))
    ):
        clocks.append((message.arrival, message.stamp))
        state = message.content
        if len(state.name) == len(state.position):
            for name, position in zip(state.name, state.position, strict=True):
                named[message.topic, name].append((row, position))
    keys = [_key_of(joint, list(named), path) for joint in joints]
    ours = np.unique([row for key in keys for row, _ in named[key]])
    timeline, times = Timeline(*np.array(clocks)[ours].T), np.full(len(clocks), np.nan)
    times[ours] = timeline.times
    states = []
    for key, extent in zip(keys, extents, strict=True):
        rows, positions = np.array(named[key]).T
        if np.mean(np.abs(positions) > extent + _FAR) > 0.1:
            raise InputError(
                f"{path}: {key[1]} is far outside its range: positions must be radians or metres"
            )
        if not len(known := bag.first_at_each_time(times[rows.astype(int)])):
            raise InputError(f"{path}: the states of {key[1]} have no stamps, unlike the others")
        states.append(list(zip(times[rows.astype(int)][known], positions[known], strict=True)))
    return Recorded(states, timeline, keys[0][0])


def _key_of(joint: str, keys: list[tuple[str, str]], path: Path) -> tuple[str, str]:
    """The topic and the name under which a joint is recorded. The name may have a prefix."""
    fitting = [key for key in keys if key[1] == joint]
    fitting = fitting or [key for key in keys if key[1].endswith(joint)]
    bag.require_one(path, sorted({topic for topic, _ in fitting}), "--state-topic")
    if len(fitting) != 1:
        found = ", ".join(f"{name} on {topic}" for topic, name in fitting) or "none"
        raise InputError(f"{path} must have the states of one {joint}, and has: {found}")
    return fitting[0]
