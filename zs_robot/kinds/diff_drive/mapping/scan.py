"""One sweep of a lidar, and what each of its ranges means."""

import math

import numpy as np
from numpy.typing import ArrayLike

from zs_robot.errors import InputError
from zs_robot.values import as_numbers

MAX_BEAMS = 10_000


class Scan:
    """Ranges (n,) at angles (n,) in the lidar's frame, as a LaserScan gives them.

    +inf, or at least `max_range`, is a beam that met nothing. −inf is something too near to
    measure. Zero is no echo: too far, too near or too dark. NaN, or less than zero, is no reading.

    A scan with no valid return looks like that of a dead lidar, and permits no motion unless
    `open_space` declares that there may be nothing in range.
    """

    def __init__(
        self,
        angles: ArrayLike,
        ranges: ArrayLike,
        min_range: float = 0.0,
        max_range: float = math.inf,
        open_space: bool = False,
    ) -> None:
        self.angles, given = as_numbers(angles, "a scan's angles"), as_numbers(ranges, "a scan")
        if given.ndim != 1 or given.shape != self.angles.shape:
            raise InputError(f"a scan has ranges {given.shape} for angles {self.angles.shape}")
        if not 2 <= len(given) <= MAX_BEAMS:
            raise InputError(f"a scan needs from 2 to {MAX_BEAMS:,} beams, not {len(given)}")
        if not (np.isfinite(self.angles).all() and np.ptp(self.angles) > 0):
            raise InputError("the angles of the scan are not finite, or all the same")
        if not 0 <= min_range < max_range:
            raise InputError(f"the scan's limits of range, {min_range} to {max_range}, are empty")
        if np.isnan(given).all():
            raise InputError("the lidar is blind: every range of the scan is NaN")
        self.min_range, self.max_range, self.open_space = min_range, max_range, open_space
        self.ranges = np.where(given >= 0, given, np.nan)
        """NaN for no reading, 0 for no echo, and inf for a free beam."""
        self.ranges[given >= max_range] = np.inf
        self.ranges[given == -np.inf] = max(min_range, 1e-3)
