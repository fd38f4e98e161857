"""The estimate of the object's pose, from a tracker's samples and from the hand that holds it."""

import math

import mujoco
import numpy as np


def upright(orientation: np.ndarray, half_size: np.ndarray) -> tuple[float, np.ndarray]:
    """An object's yaw and half size (3,), with its axes renamed so that z is the one most upright.

    `orientation` is a unit quaternion: x, y, z, w.
    """
    axes = np.empty(9)
    mujoco.mju_quat2Mat(axes, orientation[[3, 0, 1, 2]])
    up = int(np.abs(axes[6:]).argmax())
    order = [(up + 1) % 3, (up + 2) % 3, up]
    return math.atan2(axes[3 + order[0]], axes[order[0]]), half_size[order]
