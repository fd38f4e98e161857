"""Task vectors from a reward's slices through its best point, for training and inference alike."""

import math

import numpy as np

from zs_robot.arrays import Array, norm
from zs_robot.fb.on_policy.cosines import GRID, MODES
from zs_robot.kinds.mujoco.backward import Backward, FeatureSpace

_CONE_TIP = 0.06  # quantiles within which the cone falls linearly; it falls more slowly beyond
_CONE_SHARE = 0.6
NEUTRAL_WEIGHT = 0.6
"""The weight of staying at a neutral value, where the feature that matters most has 1."""

# A gait shakes these, so holding them must not be worth more than going where the task says.
_GAIT_WEIGHTS = {"vy": 0.6, "wz": 0.65, "height": 0.4, "pitch": 0.5, "roll": 0.4}
_FOOT_WEIGHT = 2.0  # to raise a foot, a robot must first lean, which earns nothing


def project(
    backward: Backward, best: np.ndarray, slices: np.ndarray, weights: np.ndarray, joint: np.ndarray
) -> np.ndarray:
    """Task vectors (n, d) whose B·z follows the slices, and is level at the best point.

    A cone around the best point is added to each slice. It leaves that point the best, and
    gives a slope where the reward is flat.

    Args:
        backward: B, on NumPy.
        best: (n, features) the quantiles of the best point.
        slices: (n, features, grid) the reward along each feature through it, scaled to span 1.
        weights: (n, features) how much each feature matters, from 0 to 1.
        joint: (n, pairs, k) the coefficients of the joint features, in the units of `weights`.
    """
    space = backward.space
    wanted, scales = coefficients(backward, best.astype(np.float32), slices), gait_weights(space)
    wanted *= (weights * scales)[..., None]
    joint = (1 - _CONE_SHARE) * joint * scales[space.pairs].min(1, initial=1)[:, None]
    coupled = backward.slices(backward.join(0 * wanted, joint), best)
    vectors = backward.join(wanted - coupled, joint)
    return (vectors / norm(wanted.reshape(len(best), -1))).astype(np.float32)


def coefficients(backward: Backward, best: Array, slices: Array) -> Array:
    """(..., modes) the cosines of each slice plus its cone, level at `best`. It is traceable."""
    distances = np.abs(GRID.astype(np.float32) - best[..., None])
    cones = np.log(1 + distances / _CONE_TIP) @ backward.basis
    cone_share = -_CONE_SHARE / math.log1p(0.6 / _CONE_TIP) / len(GRID)
    wanted = cone_share * cones + (1 - _CONE_SHARE) / len(GRID) * (slices @ backward.basis)
    modes = np.arange(1, 1 + MODES)
    slopes = modes * np.sin(np.pi * modes * best[..., None])
    along = (slopes * wanted).sum(-1, keepdims=True)
    return wanted - slopes * (along / ((slopes * slopes).sum(-1, keepdims=True) + 1e-3))


def gait_weights(space: FeatureSpace) -> np.ndarray:
    """(features,) the factor on each feature's weight."""
    weights = [_GAIT_WEIGHTS.get(name, 1.0) for name in space.names]
    return np.where(space.is_foot, _FOOT_WEIGHT, weights)
