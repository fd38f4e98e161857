"""Messages to tasks, in the arm's base frame."""

import math
from typing import Any

import numpy as np

from zs_robot.errors import InputError
from zs_robot.messages.point_cloud import read_cloud
from zs_robot.robots.arm import Arm
from zs_robot.tasks.kinds import Goal, RewardSamples


def goal_from_point(message: Any, arm: Arm) -> Goal:
    """From a PointStamped."""
    return _goal(message.point, message.header, arm)


def goal_from_pose(message: Any, arm: Arm) -> Goal:
    """From the position of a PoseStamped."""
    turn = message.pose.orientation
    if not 1e-6 < math.hypot(turn.x, turn.y, turn.z, turn.w) < math.inf:
        raise InputError("the goal's quaternion is zero or not finite")
    return _goal(message.pose.position, message.header, arm)


def samples_from_cloud(message: Any, arm: Arm) -> RewardSamples:
    """From a PointCloud2."""
    table = read_cloud(message)
    with np.errstate(invalid="ignore"):  # holes
        return RewardSamples(_to_base(table[:, :3], message.header, arm), table[:, 3])


def _goal(point: Any, header: Any, arm: Arm) -> Goal:
    return Goal(_to_base(Goal([point.x, point.y, point.z]).position, header, arm))


def _to_base(points: np.ndarray, header: Any, arm: Arm) -> np.ndarray:
    frame = header.frame_id.lstrip("/") or arm.description.base_frame
    if frame not in arm.fixed_frames:
        raise InputError(f"unknown frame '{frame}': use one of: {', '.join(arm.fixed_frames)}")
    rotation, origin = arm.fixed_frames[frame]
    return np.array(points @ rotation.T + origin)
