"""An arm's transitions from a rosbag2 recording."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from zs_robot.errors import InputError
from zs_robot.kinds.arm.robot import Arm
from zs_robot.reaching.learning.transitions import Transitions
from zs_robot.robots import recordings as bag
from zs_robot.robots.recordings import Recorded, Series, Timeline

_STATE, _COMMAND = "sensor_msgs/msg/JointState", "std_msgs/msg/Float64MultiArray"
_FAR = 2 * np.pi  # rad beyond a joint's range, which only another unit explains
_MOVED = 1e-3  # rad


def read_bag(
    path: Path,
    arm: Arm,
    period: float,
    state_topic: str | None = None,
    command_topic: str | None = None,
) -> Transitions:
    """Read `joint_states`, and a forward position controller's commands if those are there too.

    Where there are no commands, the motion itself stands for them. Gaps, rests, and moves
    faster than the robot's speed limit are left out.
    """
    recorded = joint_states(path, arm, state_topic)
    states, commands = recorded.series, _commands(path, arm, recorded, command_topic)
    times = bag.starts(states[0], period)
    before, after = bag.sampled(states, times), bag.sampled(states, times + period)
    # In simulation the target runs from the arm's position to where it is a period later.
    ends = bag.sampled(commands, times + period) if commands else after
    moves = np.where(np.isnan(ends), after, ends) - before
    velocities = (moves - _whole_turns(moves, arm)) / period
    before, after = before - _whole_turns(before, arm), after - _whole_turns(before, arm)
    halfway = bag.sampled(states, times + period / 2)
    usable = np.isfinite(before + halfway + after).all(1)
    speeds = np.abs(velocities / arm.scales).max(1)
    usable &= (speeds > _MOVED / period) & (speeds <= 1.5 * arm.description.limits.joint_speed)
    bag.require_motion(path, period, usable)
    before, velocities, after = (a[usable].astype(np.float32) for a in (before, velocities, after))
    return Transitions(before, velocities, after, period)


def _unwrapped(series: Series, continuous: bool) -> Series:
    if not continuous:
        return series
    times, positions = np.array(sorted(series)).reshape(-1, 2).T
    finite = np.isfinite(positions)
    positions[finite] = np.unwrap(positions[finite])
    return list(zip(times, positions, strict=True))


def _whole_turns(joints: np.ndarray, arm: Arm) -> np.ndarray:
    """The whole turns in the positions of continuous joints, in radians."""
    return 2 * np.pi * np.round(joints / (2 * np.pi)) * arm.continuous


def joint_states(path: Path, arm: Arm, topic: str | None = None) -> Recorded:
    """The measured positions of each joint."""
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
    keys = [_key_of(joint, list(named), path) for joint in arm.description.joints]
    ours = np.unique([row for key in keys for row, _ in named[key]])
    timeline, times = Timeline(*np.array(clocks)[ours].T), np.full(len(clocks), np.nan)
    times[ours] = timeline.times
    states = []
    for index, key in enumerate(keys):
        rows, positions = np.array(named[key]).T
        largest = max(-arm.lower[index], arm.upper[index])
        if not arm.continuous[index] and np.mean(np.abs(positions) > largest + _FAR) > 0.1:
            raise InputError(
                f"{path}: {key[1]} is far outside its range: positions must be radians or metres"
            )
        if not len(known := bag.first_at_each_time(times[rows.astype(int)])):
            raise InputError(f"{path}: the states of {key[1]} have no stamps, unlike the others")
        series = list(zip(times[rows.astype(int)][known], positions[known], strict=True))
        states.append(_unwrapped(series, arm.continuous[index]))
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


def _commands(path: Path, arm: Arm, states: Recorded, named: str | None) -> list[Series]:
    """The commanded positions of each joint, or nothing."""
    topics = [
        topic
        for topic in bag.find_topics(path, [_COMMAND], "position_controller/commands", named)
        if named or bag.related(topic.removesuffix("/commands"), states.topic)
    ]
    count, commands = len(arm.description.joints), defaultdict(list)
    for message in bag.messages(path, [_COMMAND], topics):
        if len(message.content.data) == count:
            commands[message.topic].append((message.arrival, *message.content.data))
    bag.require_one(path, commands, "--command-topic")
    if not commands:
        if named:
            raise InputError(f"{path} has no command of {count} positions on {named}")
        return []
    arrivals, *targets = np.array(*commands.values()).T
    times = states.timeline.place(arrivals, np.zeros(len(arrivals)))
    series = [list(zip(times, column, strict=True)) for column in targets]
    return list(map(_unwrapped, series, arm.continuous))
