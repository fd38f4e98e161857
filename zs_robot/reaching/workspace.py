"""The tool positions that tasks may ask for."""

import functools
import math
from typing import Any

import numpy as np
import pydantic

from zs_robot.errors import InputError
from zs_robot.schema import Schema

_SLACK = 1e-3  # m; a typed position on the boundary counts as inside
_FULL_SIZE = 0.85  # m of reach


def _clipped(values: np.ndarray, lower: Any, upper: Any) -> np.ndarray:
    """`np.clip`, at a third of its cost for short arrays."""
    return np.minimum(np.maximum(values, lower), upper)


class Box(Schema):
    """A box along the axes of the base frame."""

    lower: tuple[float, float, float]
    upper: tuple[float, float, float]

    @pydantic.model_validator(mode="after")
    def _not_empty(self) -> "Box":
        if np.min(np.subtract(self.upper, self.lower)) <= 0:
            raise ValueError("each of upper must be above the same of lower")
        return self


class Workspace(Schema):
    """A spherical shell above the table, less a column around its vertical axis. In metres."""

    centre: tuple[float, float, float]
    min_radius: pydantic.NonNegativeFloat
    max_radius: pydantic.PositiveFloat
    min_height: float
    max_height: float | None = None
    min_axis_distance: pydantic.NonNegativeFloat = 0.0
    box: Box | None = None
    """The only bound that also holds during motion: the safety filter enforces it."""

    @pydantic.model_validator(mode="after")
    def _not_empty(self) -> "Workspace":
        inner = max(self.min_radius, self.min_axis_distance, self.min_height - self.centre[2])
        if inner >= self.max_radius:
            raise ValueError("max_radius is too small: the workspace is empty")
        points = self._draw(10_000, np.random.default_rng(0))
        if not self.contains(points, margin=0.0).mean() > 0.01:
            raise ValueError("the bounds leave too little of the workspace")
        return self

    @property
    def scale(self) -> float:
        """The factor, at most 1, for lengths that were chosen for an arm with 0.85 m of reach."""
        return min(1.0, self.max_radius / _FULL_SIZE)

    def contains(self, points: np.ndarray, margin: float = _SLACK) -> np.ndarray:
        """Whether each of the points (..., 3) is inside, or outside by at most `margin`."""
        return self.excess(points) <= margin

    def excess(self, points: np.ndarray) -> np.ndarray:
        """The metres by which each of the points (..., 3) is outside. Negative or 0 inside."""
        return functools.reduce(np.maximum, self._excesses(points).values())

    def require(self, points: np.ndarray, what: str) -> None:
        """Raise InputError if any of the points (..., 3) is outside. `what` names the point."""
        points = points.reshape(-1, 3)
        for bound, excess in self._excesses(points).items():
            if excess.max() > _SLACK:
                place = ", ".join(f"{value:.4g}" for value in points[excess.argmax()])
                raise InputError(
                    f"{what} is unreachable: ({place}) is {excess.max():.3g} m {bound}"
                )

    def pull_in(self, points: np.ndarray) -> np.ndarray:
        """The points (..., 3), with those outside moved to the boundary nearby."""
        x, y, z = self._offsets(points)
        x, floor = x + 1e-9, self.min_height - self.centre[2]
        across = np.sqrt(x * x + y * y)
        radius = np.sqrt(x * x + y * y + z * z)
        share = _clipped(radius, self.min_radius, self.max_radius) / radius
        top = math.sqrt(self.max_radius**2 - self.min_axis_distance**2)
        height = _clipped(share * z, max(floor, -top), min(top, self._ceiling - self.centre[2]))
        inner = np.sqrt(np.maximum(self.min_radius**2 - height**2, self.min_axis_distance**2))
        outer = np.sqrt(np.maximum(self.max_radius**2 - height**2, 0))
        share = _clipped(share * across, inner, outer) / across
        pulled = np.empty(np.shape(points))
        for axis, offset in enumerate((share * x, share * y, height)):
            pulled[..., axis] = self.centre[axis] + offset
        return self._in_box(pulled)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Uniformly distributed points (count, 3)."""
        points = np.empty((0, 3))
        while len(points) < count:
            cube = self._draw(4 * count, rng)
            points = np.concatenate([points, cube[self.contains(cube, margin=0.0)]])
        return points[:count]

    def lattice(self, radius: float) -> np.ndarray:
        """Points (n, 3) of which one is in every ball of `radius` that the workspace holds."""
        lower, upper = self.bounds()
        side = 4 / np.sqrt(5) * radius  # of a body-centred cubic lattice's cell
        counts = np.ceil((upper - lower) / side).astype(int) + 1
        layer = lower + side * np.indices((*counts[:2], 1)).reshape(3, -1).T
        shifts = side / 2 * np.array([(n % 2, n % 2, n) for n in range(2 * counts[2])])
        return np.vstack([one[self.contains(one, 0.0)] for one in map(layer.__add__, shifts)])

    @property
    def _ceiling(self) -> float:
        return np.inf if self.max_height is None else self.max_height

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        lower, upper = self.bounds()
        return lower + rng.random((count, 3)) * (upper - lower)

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper corners of a box that holds the workspace."""
        lower, upper = (np.add(self.centre, side * self.max_radius) for side in (-1, 1))
        if self.max_height is not None:  # the workspace may be a thin slice
            lower[2], upper[2] = max(lower[2], self.min_height), min(upper[2], self.max_height)
        return self._in_box(lower), self._in_box(upper)

    def _in_box(self, points: np.ndarray) -> np.ndarray:
        return points.clip(self.box.lower, self.box.upper) if self.box else points

    def _offsets(self, points: np.ndarray) -> list[np.ndarray]:
        """x, y and z of points (..., 3) from the centre. NumPy is slow along an axis of three."""
        points = np.asarray(points, float)
        return [points[..., axis] - middle for axis, middle in enumerate(self.centre)]

    def _excesses(self, points: np.ndarray) -> dict[str, np.ndarray]:
        x, y, z = self._offsets(points)
        with np.errstate(over="ignore"):
            squares = x * x + y * y
            axis_distance, radius = np.sqrt(squares), np.sqrt(squares + z * z)
        beyond_box = np.abs(points - self._in_box(points)).max(-1) if self.box else None
        return {
            **({} if beyond_box is None else {"outside the workspace box": beyond_box}),
            f"beyond the reach of {self.max_radius} m": radius - self.max_radius,
            f"below the lowest height of {self.min_height} m": self.min_height - points[..., 2],
            f"above the greatest height of {self.max_height} m": points[..., 2] - self._ceiling,
            f"inside the inner radius of {self.min_radius} m": self.min_radius - radius,
            f"inside the column of radius {self.min_axis_distance} m above the base": (
                self.min_axis_distance - axis_distance
            ),
        }
