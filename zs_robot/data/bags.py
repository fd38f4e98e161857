"""An arm's transitions from a rosbag2 recording."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from zs_robot.data.recordings import Series, messages, sampled, starts
from zs_robot.data.transitions import Transitions
from zs_robot.errors import InputError
from zs_robot.robots.arm import Arm

_STATES = {"sensor_msgs/msg/JointState": "joint_states"}
_COMMANDS = {"std_msgs/msg/Float64MultiArray": "position_controller/commands"}
_MOVED = 1e-3  # rad


def read_bag(path: Path, arm: Arm, period: float) -> Transitions:
    """Read `joint_states`, and a forward position controller's commands if those are there too.

    Where there are no commands, the motion itself stands for them. Gaps, rests, and moves
    faster than the robot's speed limit are left out.
    """
    states, commands = joint_series(path, arm), _command_series(path, arm)
    times = np.concatenate(list(starts(states[0], period)))
    before, after = sampled(states, times), sampled(states, times + period)
    # In simulation the target runs from the arm's position to where it is a period later.
    ends = sampled(commands, times + period) if commands[0] else after
    moves = np.where(np.isnan(ends), after, ends) - before
    velocities = (moves - _whole_turns(moves, arm)) / period
    before, after = before - _whole_turns(before, arm), after - _whole_turns(before, arm)
    halfway = sampled(states, times + period / 2)
    usable = np.isfinite(before + halfway + after).all(1)
    speeds = np.abs(velocities / arm.scales).max(1)
    usable &= (speeds > _MOVED / period) & (speeds <= 1.5 * arm.description.limits.joint_speed)
    if not usable.any():
        raise InputError(f"{path} holds no {period:g} s of unbroken motion within the speed limit")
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
    """Those that continuous joints have made, which change nothing."""
    return 2 * np.pi * np.round(joints / (2 * np.pi)) * arm.continuous


def joint_series(path: Path, arm: Arm) -> list[Series]:
    """The measured positions of each joint, by the time of recording."""
    named: dict[tuple[str, str], Series] = defaultdict(list)
    for topic, time, message in messages(path, _STATES):
        if len(message.name) == len(message.position):
            for name, position in zip(message.name, message.position, strict=True):
                named[topic, name].append((time, position))
    states = []
    for joint in arm.description.joints:
        keys = [key for key in named if key[1] == joint]
        keys = keys or [key for key in named if key[1].endswith(joint)]  # a prefix is allowed
        if len(keys) != 1:
            found = ", ".join(f"{name} on {topic}" for topic, name in keys) or "none"
            raise InputError(f"{path} must have the states of one {joint}, and has: {found}")
        states.append(named[keys[0]])
    return list(map(_unwrapped, states, arm.continuous))


def _command_series(path: Path, arm: Arm) -> list[Series]:
    joints = arm.description.joints
    commanded: dict[str, list[Series]] = defaultdict(lambda: [[] for _ in joints])
    for topic, time, message in messages(path, _COMMANDS):
        if len(message.data) == len(joints):
            for series, target in zip(commanded[topic], message.data, strict=True):
                series.append((time, target))
    if len(commanded) > 1:
        raise InputError(f"{path} has commands on several topics: {', '.join(commanded)}")
    return list(map(_unwrapped, commanded[next(iter(commanded), "")], arm.continuous))
