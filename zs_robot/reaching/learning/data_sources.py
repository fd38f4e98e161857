"""Transitions for each kind of robot."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from zs_robot.kinds.arm.bags import joint_states, read_bag
from zs_robot.kinds.arm.coverage import Coverage
from zs_robot.kinds.arm.exploration import explore
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.diff_drive.bags import odometry, read_drive, twist_coverage
from zs_robot.kinds.diff_drive.exploration import explore_floor
from zs_robot.reaching.learning.transitions import Transitions
from zs_robot.reaching.robot import ReachingRobot
from zs_robot.robots.recordings import tabulated


def simulated(
    robot: ReachingRobot, period: float, rng: np.random.Generator, enough: Callable[[int], bool]
) -> Transitions:
    """Collect until `enough(count)` says so."""
    if isinstance(robot, Arm):
        return explore(robot, period, rng, enough)
    return explore_floor(robot, period, rng, enough)


def recorded(
    path: Path,
    robot: ReachingRobot,
    period: float,
    state_topic: str | None = None,
    command_topic: str | None = None,
) -> Transitions:
    """Read a rosbag2 recording. Topics that are not given are found by their usual names."""
    if isinstance(robot, Arm):
        return read_bag(path, robot, period, state_topic, command_topic)
    return read_drive(path, robot, period, state_topic, command_topic)


def recorded_states(
    path: Path, robot: ReachingRobot, topic: str | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The times (n,) and states (n, j) in a rosbag2 recording, in order."""
    states = joint_states(path, robot, topic) if isinstance(robot, Arm) else odometry(path, topic)
    return tabulated(states.series)


def coverage_of(data: Transitions, robot: ReachingRobot) -> Coverage:
    """How much of what the robot can do a dataset has seen."""
    return Coverage.of(data, robot) if isinstance(robot, Arm) else twist_coverage(data, robot)
