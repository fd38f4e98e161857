"""Checks on the numbers that users give. `what` names them in the error."""

import math

import numpy as np
from numpy.typing import ArrayLike

from zs_robot.errors import InputError

MAX_COORDINATE = 1e7  # m; enough for a UTM frame


def as_numbers(values: ArrayLike, what: str) -> np.ndarray:
    """A new array of floats."""
    try:
        return np.array(values, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{what} must be made of numbers") from None


def as_vector(values: ArrayLike, what: str) -> np.ndarray:
    """A position or a size: three finite numbers."""
    vector = as_numbers(values, what)
    if vector.shape != (3,):
        raise InputError(f"{what} needs x, y and z, not the shape {vector.shape}")
    if not np.isfinite(vector).all():
        raise InputError(f"{what} is not finite (NaN or infinite): {vector.tolist()}")
    if np.abs(vector).max() > MAX_COORDINATE:
        raise InputError(f"{what} is too large: it has a coordinate of {max(vector, key=abs):g} m")
    return vector


def as_quaternion(values: ArrayLike, what: str) -> np.ndarray:
    """A unit quaternion (x, y, z, w). One far from unit length is refused as a mistake."""
    quaternion = as_numbers(values, f"the quaternion of {what}")
    if quaternion.shape != (4,):
        raise InputError(f"the quaternion of {what} needs x, y, z and w")
    length = math.hypot(*quaternion)
    if not 0.9 <= length <= 1.1:
        raise InputError(f"the quaternion of {what} has length {length:.3g}, and not 1")
    return quaternion / length
