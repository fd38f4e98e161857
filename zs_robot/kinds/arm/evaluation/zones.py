"""Zones: a goal's cone, less a deep penalty in a slab or a ball across the straight way."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.evaluation.suite import NoTaskError
from zs_robot.kinds.arm.evaluation.generators import Generator
from zs_robot.tasks.formula import Formula

_ROOM, _WAY_ROOM = 0.06, 0.03  # m round the zone: at the start and the goal; on the known way
_ENDS, _VIAS, _STEPS = 8, 96, 48


class Zone(NamedTuple):
    """A start (j,), a goal (3,), and a ball, or else a slab with these `axes` as columns."""

    start: np.ndarray
    tool: np.ndarray
    """The tool's position at the start."""
    goal: np.ndarray
    centre: np.ndarray
    half_size: np.ndarray
    axes: np.ndarray | None
    penalty: float

    def contains(self, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
        """Whether each of points (..., 3) is in the zone, or within `margin` metres of it."""
        if self.axes is None:
            return np.linalg.norm(points - self.centre, axis=-1) < self.half_size[0] + margin
        return (np.abs((points - self.centre) @ self.axes) < self.half_size + margin).all(-1)

    def reward(self, points: np.ndarray) -> np.ndarray:
        """The rewards at points (..., 3)."""
        return -np.linalg.norm(points - self.goal, axis=-1) - self.penalty * self.contains(points)

    def earned(self, tools: np.ndarray) -> float:
        """The mean reward at `tools`, from that at the start (0) to that at the goal (1)."""
        return float(1 + self.reward(tools).mean() / math.dist(self.tool, self.goal))

    @property
    def formula(self) -> Formula:
        """The same reward as a formula."""
        inside = "distance({}, {}, {}) < {}".format(*self.centre, self.half_size[0])
        if self.axes is not None:
            inside = " and ".join(
                "abs({} * x + {} * y + {} * z - {}) < {}".format(*axis, axis @ self.centre, half)
                for axis, half in zip(self.axes.T, self.half_size, strict=True)
            )
        return Formula("-distance({}, {}, {}) - {} * ({})".format(*self.goal, self.penalty, inside))


def draw_zone(draw: Generator, is_ball: bool) -> Zone:
    """A zone 15 to 40 cm across, at 3 to 1,000 times the cone's range, with a known way round.

    A slab is square, 5 to 15 cm thick, and faces the straight way.
    """
    rng, workspace = draw.rng, draw.workspace
    half_size = np.array([draw.length(0.05, 0.15), *2 * [draw.length(0.15, 0.4)]]) / 2
    half_size[0] = half_size[1] if is_ball else half_size[0]
    depth = math.exp(rng.uniform(math.log(3), math.log(1000)))
    for _ in draw.attempts():
        start, goal = draw.posture(), draw.goal()
        tool = draw.pose(start).position
        turn = Rotation.align_vectors([goal - tool], [[1, 0, 0]])[0]
        axes = (turn * Rotation.from_euler("x", rng.uniform(0, np.pi))).as_matrix()
        aside = axes[:, 1:] @ rng.uniform(-0.35, 0.35, 2) * half_size[1]
        centre = tool + rng.uniform(0.35, 0.65) * (goal - tool) + aside
        penalty = depth * (math.dist(goal, workspace.centre) + workspace.max_radius)
        zone = Zone(start, tool, goal, centre, half_size, None if is_ball else axes, penalty)
        apart = not zone.contains(np.array([tool, goal]), draw.scale * _ROOM).any()
        if apart and workspace.contains(centre) and _has_way_round(draw, zone):
            return zone
    raise NoTaskError("zone")


def _has_way_round(draw: Generator, zone: Zone) -> bool:
    """Whether two straight moves of the joints, by one of many random postures, get there."""
    ends = draw.postures(zone.start, zone.goal)[:_ENDS]
    if not len(ends):
        return False
    ends = ends[np.arange(_VIAS) % len(ends)]
    spreads = np.geomspace(0.2, 1.5, _VIAS)[:, None] * draw.arm.scales
    vias = draw.rng.normal((zone.start + ends) / 2, spreads)
    legs = np.linspace(zone.start, vias, _STEPS, axis=1), np.linspace(vias, ends, _STEPS, axis=1)
    ways = np.concatenate(legs, 1)
    tools = draw.scene.observe(ways.reshape(-1, ways.shape[2])).tool.reshape(_VIAS, -1, 3)
    return any(map(draw.is_free, ways[~zone.contains(tools, draw.scale * _WAY_ROOM).any(1)]))
