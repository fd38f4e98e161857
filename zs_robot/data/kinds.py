"""Transitions for each kind of robot."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from zs_robot.data.bags import joint_series, read_bag
from zs_robot.data.coverage import Coverage
from zs_robot.data.exploration import explore
from zs_robot.data.mobile.bags import pose_series, read_drive, twist_coverage
from zs_robot.data.mobile.exploration import explore_floor
from zs_robot.data.recordings import tabulated
from zs_robot.data.transitions import Transitions
from zs_robot.robots.arm import Arm
from zs_robot.robots.kinds import Robot


def simulated(
    robot: Robot, period: float, rng: np.random.Generator, enough: Callable[[int], bool]
) -> Transitions:
    """Collect until `enough(count)` says so."""
    if isinstance(robot, Arm):
        return explore(robot, period, rng, enough)
    return explore_floor(robot, period, rng, enough)


def recorded(path: Path, robot: Robot, period: float) -> Transitions:
    """Read a rosbag2 recording."""
    return (
        read_bag(path, robot, period) if isinstance(robot, Arm) else read_drive(path, robot, period)
    )


def recorded_states(path: Path, robot: Robot) -> tuple[np.ndarray, np.ndarray]:
    """The times (n,) and states (n, j) in a rosbag2 recording, in order."""
    return tabulated(joint_series(path, robot) if isinstance(robot, Arm) else pose_series(path))


def coverage_of(data: Transitions, robot: Robot) -> Coverage:
    """How much of what the robot can do a dataset has seen."""
    return Coverage.of(data, robot) if isinstance(robot, Arm) else twist_coverage(data, robot)
