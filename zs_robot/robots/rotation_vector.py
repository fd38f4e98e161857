"""The turn between two orientations. It needs MuJoCo, which `poses.py` does not load."""

import mujoco
import numpy as np


def turn_between(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The rotation vector, in the base frame, that takes the axes `start` (3, 3) to `end`.

    SciPy's rotations would cost a tenth of a tick.
    """
    quaternion, turn = np.empty(4), np.empty(3)
    mujoco.mju_mat2Quat(quaternion, (end @ start.T).ravel())
    mujoco.mju_quat2Vel(turn, quaternion, 1.0)
    return turn
