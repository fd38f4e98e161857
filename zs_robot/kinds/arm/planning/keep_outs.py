"""Checks of the tool's motion against keep-outs. A tool that is in one may leave it."""

from collections.abc import Callable

import numpy as np

from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.robot import Arm

KeepOut = Callable[[np.ndarray], np.ndarray]
"""Whether each of points (n, 3) is in a zone that the tool must not enter."""

_MARGIN = 0.03  # m, for an arm of full size: the room that a route leaves for tracking errors
_PROBES = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
_REACTION = 0.08  # s until the arm begins to brake
_SHARES = np.linspace(0, 1, 9)[:, None]  # of the stopping distance, at which the tool is checked


def nearness(arm: Arm, keep_out: KeepOut, tools: np.ndarray) -> np.ndarray:
    """A level for each tool position (n, 3): 2 in a keep-out, 1 close to one, and else 0."""
    probes = tools[:, None] + arm.description.workspace.scale * _MARGIN * _PROBES
    inside = keep_out(probes.reshape(-1, 3)).reshape(len(tools), -1)
    return inside.any(1).astype(int) + inside[:, 0]


def enters(levels: np.ndarray, may_end_near: bool = False) -> bool:
    """Whether `nearness` rises along a motion. With `may_end_near`, a last rise to 1 is allowed."""
    changes = np.diff(levels)
    rises = np.flatnonzero(changes > 0)
    return len(rises) > 0 and not (may_end_near and (levels[rises[0] + 1 :] == 1).all())


def heads_into(
    scene: Scene, keep_out: KeepOut, joints: np.ndarray, velocity: np.ndarray, speed_scale: float
) -> bool:
    """Whether the tool, at these joint velocities, must brake now to stay out of a keep-out."""
    arm = scene.arm
    velocity = velocity / max(1.0, np.abs(velocity / arm.speeds).max() / speed_scale)
    braking = np.abs(velocity / arm.scales).max() / arm.description.limits.joint_acceleration
    tools = scene.observe(joints + _SHARES * (_REACTION + braking) * velocity).tool
    return enters(keep_out(tools).astype(int))
