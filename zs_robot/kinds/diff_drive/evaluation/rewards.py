"""Families of random rewards on the floor round a point. Each has a range of about 1."""

import math
from typing import NamedTuple

import numpy as np

from zs_robot.reaching.tasks.search import Reward


class FloorReward(NamedTuple):
    """A reward of points (n, 3), and its peaks (3,)."""

    reward: Reward
    peaks: list[np.ndarray]


def hill(rng: np.random.Generator, here: np.ndarray) -> FloorReward:
    """One hill, 0.5 to 3 m away."""
    centre = here + rng.uniform(0.5, 3) * direction(rng)
    return FloorReward(hill_at(rng, centre), [centre])


def cone(rng: np.random.Generator, here: np.ndarray) -> FloorReward:
    """Minus the distance from a point 0.5 to 3 m away, as a share of the start's."""
    distance = rng.uniform(0.5, 3)
    tip = here + distance * direction(rng)
    return FloorReward(lambda points: -np.linalg.norm(points - tip, axis=1) / distance, [tip])


def forbidden(rng: np.random.Generator, here: np.ndarray) -> FloorReward:
    """A hill, less 1 in a disc across the straight way."""
    way, radius = rng.uniform(2, 3.5) * direction(rng), rng.uniform(0.3, 0.6)
    centre = here + rng.uniform(0.4, 0.6) * way + rng.uniform(0, radius / 2) * direction(rng)
    goal = hill_at(rng, here + way)
    return FloorReward(
        lambda points: goal(points) - (np.linalg.norm(points - centre, axis=1) < radius),
        [here + way],
    )


def nearer(rng: np.random.Generator, here: np.ndarray) -> FloorReward:
    """Two equal hills, of which the second is 1.25 to 2 times as far."""
    near, far = _two_places(rng, here, (1.0, 2.0), (1.25, 2.0))
    first, second = hill_at(rng, near), hill_at(rng, far)
    return FloorReward(lambda points: np.maximum(first(points), second(points)), [near, far])


def larger(rng: np.random.Generator, here: np.ndarray) -> FloorReward:
    """A near hill of height 0.2 to 0.6, and one of 1 that is 3 to 5 times as far."""
    near, far = _two_places(rng, here, (0.5, 0.9), (3.0, 5.0))
    height, small, large = rng.uniform(0.2, 0.6), hill_at(rng, near), hill_at(rng, far)
    return FloorReward(lambda points: height * small(points) + large(points), [far, near])


FAMILIES = (hill, cone, forbidden, nearer, larger)


def direction(rng: np.random.Generator) -> np.ndarray:
    """A level unit vector (3,)."""
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([math.cos(angle), math.sin(angle), 0])


def hill_at(rng: np.random.Generator, centre: np.ndarray) -> Reward:
    """A Gaussian bump of height 1, with σ of 15 to 35 cm."""
    width = rng.uniform(0.15, 0.35)
    return lambda points: np.exp(-0.5 * ((points - centre) ** 2).sum(1) / width**2)


def _two_places(
    rng: np.random.Generator,
    here: np.ndarray,
    distances: tuple[float, float],
    ratios: tuple[float, float],
) -> tuple[np.ndarray, np.ndarray]:
    """A near point and a far point, at least 1.2 m apart."""
    while True:
        distance = rng.uniform(*distances)
        near, far = distance * direction(rng), distance * rng.uniform(*ratios) * direction(rng)
        if math.dist(near, far) >= 1.2:
            return here + near, here + far
