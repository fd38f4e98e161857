"""Families of random rewards. Each maps tool positions (..., 3) to rewards (...).

Lengths are those for an arm of full size.
"""

from collections.abc import Callable

import numpy as np

from zs_robot.kinds.arm.evaluation.generators import Generator
from zs_robot.reaching.tasks.search import Reward


def hill(draw: Generator) -> Reward:
    """A Gaussian bump of height 1, with σ of 10 to 25 cm."""
    centre, width = draw.goal(), draw.length(0.10, 0.25)
    return lambda points: _bell(_distance(points, centre), width)


def bumps(draw: Generator) -> Reward:
    """One to three hills, of either sign."""
    count = draw.rng.integers(1, 4)
    heights = draw.rng.choice([-1, 1], count) * draw.rng.uniform(0.5, 1, count)
    hills = [hill(draw) for _ in range(count)]
    return lambda points: np.stack([one(points) for one in hills], -1) @ heights


def slope(draw: Generator) -> Reward:
    """Linear, in any direction."""
    direction = draw.direction()
    return lambda points: points @ direction


def box(draw: Generator) -> Reward:
    """1 inside a box of side 20 to 40 cm, and 0 elsewhere."""
    centre, side = draw.goal(), draw.length(0.2, 0.4)
    return lambda points: 1.0 * (np.abs(points - centre).max(-1) <= side / 2)


def shell(draw: Generator) -> Reward:
    """Keep a distance of 20 to 40 cm from a point."""
    centre, radius = draw.goal(), draw.length(0.2, 0.4)
    return lambda points: _bell(_distance(points, centre) - radius, 0.1 * draw.scale)


def plane(draw: Generator) -> Reward:
    """Be on a plane."""
    origin, normal = draw.goal(), draw.direction()
    return lambda points: _bell((points - origin) @ normal, 0.1 * draw.scale)


def twins(draw: Generator) -> Reward:
    """Either of two equal goals."""
    first, second = draw.goal(), draw.goal()
    return lambda points: -np.minimum(_distance(points, first), _distance(points, second))


def hazard(draw: Generator) -> Reward:
    """A goal, and 30 to 50 cm from it a penalised ball of radius 20 cm."""
    goal = draw.goal()
    centre = goal + draw.length(0.3, 0.5) * draw.direction()
    radius = 0.2 * draw.scale
    return lambda points: -_distance(points, goal) - 2.0 * (_distance(points, centre) < radius)


def waves(draw: Generator) -> Reward:
    """The sum of two plane waves, each 60 to 120 cm long."""
    numbers = [2 * np.pi / draw.length(0.6, 1.2) * draw.direction() for _ in range(2)]
    phases = draw.rng.uniform(0, 2 * np.pi, 2)
    return lambda points: np.sin(points @ np.transpose(numbers) + phases).sum(-1)


Family = Callable[[Generator], Reward]
BASIC_FAMILIES: tuple[Family, ...] = (bumps, slope, box)
ALL_FAMILIES: tuple[Family, ...] = (*BASIC_FAMILIES, hill, shell, plane, twins, hazard, waves)


def _distance(points: np.ndarray, centre: np.ndarray) -> np.ndarray:
    return np.linalg.norm(points - centre, axis=-1)


def _bell(offsets: np.ndarray, width: float) -> np.ndarray:
    return np.exp(-0.5 * (offsets / width) ** 2)
