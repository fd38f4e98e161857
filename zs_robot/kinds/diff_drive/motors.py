"""From a twist to the wheels' servos, as the stock driver does it."""

import numpy as np

from zs_robot.kinds.diff_drive.robot import MobileBase


def wheel_rates(base: MobileBase, twists: np.ndarray) -> np.ndarray:
    """In radians a second (..., 2), for twists (..., 2) that are first cut down to whole steps."""
    description = base.description
    if step := description.driver.command_step:
        twists = step * np.trunc(twists / step + 1e-9 * np.sign(twists))
    return base.wheel_speeds(twists) / description.wheel_radius


def poses_of(positions: np.ndarray) -> np.ndarray:
    """Poses (..., 3) from MuJoCo's positions (..., nq), which begin with the free joint."""
    x, y, _, w, i, j, k = np.moveaxis(positions[..., :7], -1, 0)
    return np.stack([x, y, np.arctan2(2 * (w * k + i * j), 1 - 2 * (j * j + k * k))], -1)


def positions_at(poses: np.ndarray) -> np.ndarray:
    """The free joint's positions (..., 7) for poses (..., 3)."""
    x, y, heading = np.moveaxis(poses, -1, 0)
    zero = np.zeros_like(x)
    return np.stack([x, y, zero, np.cos(heading / 2), zero, zero, np.sin(heading / 2)], -1)
