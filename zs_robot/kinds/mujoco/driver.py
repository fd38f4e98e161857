"""The data that passes between the runtime and a robot's driver. Joints are in the YAML's order."""

from typing import NamedTuple

import numpy as np


class State(NamedTuple):
    """The latest `joint_states` and `imu`. A fixed base has no IMU."""

    stamp: float
    """The time of the older of the two, in seconds on the clock of the control loop."""
    positions: np.ndarray
    velocities: np.ndarray
    orientation: np.ndarray | None = None
    """The base's quaternion: x, y, z, w."""
    gyro: np.ndarray | None = None
    """The base's angular velocity in its own frame, in rad/s."""


class Command(NamedTuple):
    """One message on `joint_commands`."""

    positions: np.ndarray | None
    """The servos' targets. Without them the servos only damp."""
    effort: np.ndarray | None = None
    """A feed-forward torque, in N·m."""


DAMPING = Command(None)


class Odometry(NamedTuple):
    """The pose of a floating base in `odom`, and its twist in its own frame."""

    position: np.ndarray
    orientation: np.ndarray
    """x, y, z, w."""
    linear: np.ndarray
    angular: np.ndarray
