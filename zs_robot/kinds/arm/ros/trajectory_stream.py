"""Joint targets as messages for a ros2_control trajectory controller."""

from collections.abc import Sequence

import numpy as np
from rclpy.duration import Duration
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint


class TrajectoryStream:
    """Each message leads from the previous target, at time zero, to the next, one tick later.

    The controller goes to a message's first point from the measured position, which trails the
    targets, unless `interpolate_from_desired_state` is set. A first point at time zero leaves no
    time for that, so the command never jumps back, whatever the controller's settings.
    """

    def __init__(self, joints: Sequence[str], speeds: np.ndarray, rate: float) -> None:
        self._joints, self._longest_step = list(joints), speeds / rate
        self._tick = Duration(seconds=1 / rate).to_msg()
        self._previous: np.ndarray | None = None

    def message(self, target: np.ndarray) -> JointTrajectory:
        """The message for this tick. No stamp means now, and no velocities that it ends at rest."""
        start, self._previous = self._previous, target
        if start is None or (np.abs(target - start) > self._longest_step).any():
            start = target  # the targets begin anew, from wherever the arm has been put
        points = [
            JointTrajectoryPoint(positions=start.tolist()),
            JointTrajectoryPoint(positions=target.tolist(), time_from_start=self._tick),
        ]
        return JointTrajectory(joint_names=self._joints, points=points)

    def end(self) -> None:
        """Forget the previous target: the arm may be moved before the next."""
        self._previous = None
