"""The zones in which a sampled reward is deeply penalised, and the room to leave round them."""

import numpy as np
from scipy.spatial import KDTree

from zs_robot.reaching.tasks.reward_field import RewardField

_SURROUNDINGS = 0.08  # m round the zones, in which the samples' spacing is measured
_ROOM, _SPACINGS = 0.035, 1.7  # m for errors of tracking; and of the spacing, for those of sampling
_WIDEST = 0.25  # m
_MOST = 4000  # samples


class Zones:
    """The samples of a field whose rewards are at or below `level`. There must be some.

    A zone's true edge lies anywhere between those and their neighbours, so the sparser the
    samples, the wider is the `radius` within which a place is hazardous.
    """

    def __init__(self, field: RewardField, level: float) -> None:
        points = field.positions[field.rewards <= level]
        stride = 1 + len(points) // _MOST
        self.points = points[::stride]
        """The penalised samples (k, 3)."""
        self._tree = KDTree(self.points, balanced_tree=False)
        probes = self.points[:: 1 + len(self.points) // 32]
        box = field.within(probes.min(0) - _SURROUNDINGS, probes.max(0) + _SURROUNDINGS)
        nearby = field.positions[box][::stride]
        spacing = np.median(KDTree(nearby, balanced_tree=False).query(probes, [5])[0])
        self.radius = min(_ROOM + _SPACINGS * spacing, _WIDEST)

    def clearances(self, points: np.ndarray) -> np.ndarray:
        """The distance (n,) in metres from each of points (n, 3) to a penalised sample."""
        return self._tree.query(points, eps=0.1)[0]

    def hazard(self, points: np.ndarray) -> np.ndarray:
        """The nearness (n,) of points (n, 3): 1 at a penalised sample, and 0 beyond `radius`."""
        distances = self._tree.query(points, distance_upper_bound=self.radius, eps=0.1)[0]
        return (1 - distances / self.radius).clip(min=0)
