"""An arm's transitions from a rosbag2 recording."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from zs_robot.errors import InputError
from zs_robot.kinds.arm.robot import Arm
from zs_robot.reaching.learning.transitions import Transitions
from zs_robot.robots import recordings as bag
from zs_robot.robots.joint_recordings import recorded_joints
from zs_robot.robots.recordings import Recorded, Series

_COMMAND = "std_msgs/msg/Float64MultiArray"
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
    extents = np.where(arm.continuous, np.inf, np.maximum(-arm.lower, arm.upper))
    recorded = recorded_joints(path, arm.description.joints, extents, topic)
    return recorded._replace(series=list(map(_unwrapped, recorded.series, arm.continuous)))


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
