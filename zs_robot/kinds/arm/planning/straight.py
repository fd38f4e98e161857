"""Straight moves of the tool that hold its orientation."""

import numpy as np

from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.planning.ik import joint_bounds, precision_of
from zs_robot.kinds.arm.planning.keep_outs import KeepOut, enters, nearness
from zs_robot.kinds.arm.planning.servo import ToolError

_STRIDE, _MAX_STRIDES = 0.04, 50  # m, for an arm of full size
_LONGEST_STEP = 0.3  # rad in one stride, beyond which a singularity is near
_ASTRAY = np.radians(1)
ALIKE = np.radians(10)
"""The angle between two orientations, or two z axes, up to which they count as alike."""


def is_alike(own: np.ndarray, orientation: np.ndarray | None) -> bool:
    """Whether the tool, with the axes `own`, already points as `orientation` asks."""
    return orientation is not None and bool(own[:, 2] @ orientation[:, 2] > np.cos(ALIKE))


def is_straight_way_open(
    scene: Scene,
    joints: np.ndarray,
    target: np.ndarray,
    orientation: np.ndarray,
    keep_out: KeepOut | None,
) -> bool:
    """Whether the servo alone gets to a pose, by a coarse trial against every limit."""
    arm, geometry = scene.arm, scene.close.place(joints)
    stride, (lower, upper) = arm.description.workspace.scale * _STRIDE, joint_bounds(arm)
    least = 0.9 * min(geometry.clearance(), arm.description.limits.standoff)
    lower, upper, poses = np.minimum(lower, joints), np.maximum(upper, joints), [joints]
    error = ToolError.of(geometry, target, orientation)
    while error.size > 2 * precision_of(arm):
        desired = error.bounded(stride)
        step = error.steer(0 * joints, desired).velocity
        joints, slip = joints + step, (desired - error.jacobian @ step)[3:]
        poses.append(joints)
        if (
            len(poses) > _MAX_STRIDES
            or np.abs(step / arm.scales).max() > _LONGEST_STEP
            or np.linalg.norm(slip) > error.lever * _ASTRAY
            or ((joints < lower) | (joints > upper)).any()
            or geometry.place(joints).clearance() < least
        ):
            return False
        error = ToolError.of(geometry, target, orientation)
    way = np.array(poses)
    if keep_out and enters(nearness(arm, keep_out, scene.observe(way).tool), may_end_near=True):
        return False
    return bool(scene.allows(way[1:]).all()) if len(way) > 1 else True
