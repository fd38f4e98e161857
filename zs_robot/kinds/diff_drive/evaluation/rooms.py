"""Random rooms: 6 m square, 8 to 15 obstacles, gaps of at least 0.45 m, and perhaps a trap."""

import functools
import itertools
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from zs_robot.kinds.diff_drive.world import box, pillar, wall
from zs_robot.robots.footprints import Footprint
from zs_robot.robots.obstacles import Obstacle

_HALF, _GAP = 3.0, 0.45  # m
_CLEARANCE, _APART = 0.3, 3.0  # m: around the start and the goal; between them
_TRIES = 600


class Room(NamedTuple):
    """A start (x, y, heading), a goal (3,), and the solids, of which the first four are walls."""

    start: np.ndarray
    goal: np.ndarray
    obstacles: list[Obstacle]


def draw_room(rng: np.random.Generator, trap: bool) -> Room:
    """A random room. A trap is one obstacle: a U across the straight way, open to the start."""
    edge, count = _HALF + 0.04, rng.integers(8, 16)
    corners = edge * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]])
    walls = [wall(*corners[side], *corners[side + 1]) for side in range(4)]
    while True:
        ends = rng.uniform(-1, 1, (2, 3)) * (_HALF - _CLEARANCE) * [1, 1, 0]
        if np.linalg.norm(ends[1] - ends[0]) < _APART:
            continue
        placed = [_trap(rng, ends)] if trap else []
        if trap and not _fits(placed[0], [], ends):
            continue
        for _ in range(_TRIES):
            if _fits(piece := [_solid(rng)], placed, ends):
                placed.append(piece)
            if len(placed) == count:
                start = ends[0] + [0, 0, rng.uniform(-np.pi, np.pi)]
                return Room(start, ends[1], [*walls, *(solid for one in placed for solid in one)])


def _solid(rng: np.random.Generator) -> Obstacle:
    x, y = rng.uniform(-_HALF, _HALF, 2)
    if rng.random() < 0.4:
        return pillar(x, y, rng.uniform(0.1, 0.7))
    return box(x, y, rng.uniform(0.2, 1.2), rng.uniform(0.1, 0.6), rng.uniform(0, np.pi))


def _trap(rng: np.random.Generator, ends: np.ndarray) -> list[Obstacle]:
    start, goal = ends @ [1, 1j, 0]
    depth, half_width = rng.uniform(0.7, 1.2), rng.uniform(0.5, 0.9)
    shape = np.array(
        [-depth - half_width * 1j, -half_width * 1j, half_width * 1j, -depth + half_width * 1j]
    )
    way = goal - start
    corners = start + rng.uniform(0.5, 0.75) * way + shape * way / abs(way)
    return [wall(a.real, a.imag, b.real, b.imag) for a, b in itertools.pairwise(corners)]


def _fits(piece: list[Obstacle], placed: list[list[Obstacle]], ends: np.ndarray) -> bool:
    ours = [_footprint(solid) for solid in piece]
    outline = np.concatenate([points for _, points in ours])
    if np.abs(outline).max() > _HALF - _GAP:
        return False
    tree = KDTree(outline)
    if tree.query(ends)[0].min() < _CLEARANCE or any(one.covers(ends).any() for one, _ in ours):
        return False
    # A solid wholly inside another would be nearer to its outline than the gap.
    others = (_footprint(solid)[1] for one in placed for solid in one)
    return all(tree.query(points, distance_upper_bound=_GAP)[0].min() >= _GAP for points in others)


@functools.lru_cache(64)
def _footprint(solid: Obstacle) -> tuple[Footprint, np.ndarray]:
    footprint = Footprint(solid)
    return footprint, footprint.outline()
