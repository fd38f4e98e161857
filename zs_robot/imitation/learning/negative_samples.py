"""A robot's tracks as steps to learn from, each with the other places that were open to it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from zs_robot.arrays import norm
from zs_robot.fb.model_free.replay import Columns
from zs_robot.imitation.networks import MOVES
from zs_robot.imitation.task_space import TaskSpace

Fence = Callable[[np.ndarray], np.ndarray]
"""Moves the places (..., 3) that are outside a region to its edge."""
_RIVALS, _BOLDEST = 8, 1.5  # on a menu; the length of its moves at most, in paces
_SETTLED, _ENDING = 0.15, 6  # of the pace; steps


@dataclass(frozen=True)
class NegativeSamples:
    """A menu holds the place that was gone to, the one that was left, and some `MOVES` at `pace`.

    Then come the rivals that a demonstrator passed over.
    """

    places: TaskSpace
    pace: float
    keep_in: Fence
    """Moves stay where Ψ is trained, or its errors beyond would spread as promises."""
    rng: np.random.Generator

    def along(self, track: np.ndarray) -> Columns:
        """The steps of a track (n, 3), with no rivals."""
        return self._columns(self._between(track, np.vstack([track[1:], track[-1]])))

    def shown(self, track: np.ndarray, everywhere: np.ndarray) -> Columns:
        """Rivals are as far off as the step taken, or slowing down would mean a loss ahead.

        Where one settled for good, it passed over all other places, near and far.
        """
        episode, strides = self.along(track), np.append(self.places.strides(track), 0)
        settled = strides < _SETTLED * self.pace
        settled[:-_ENDING] = False
        rivals = self._around(track, strides[:, None].repeat(_RIVALS // 2, 1))
        rivals[settled] = self.rng.choice(everywhere, rivals[settled].shape[:2])
        rivals[settled, : _RIVALS // 2] = episode["state"][settled, 2 : 2 + _RIVALS // 2]
        episode["state"][:, MOVES:] = rivals
        return episode

    def arrivals(self, places: np.ndarray) -> Columns:
        """An episode of one step to each."""
        menus = self._between(places, places).repeat(2, 0)
        return self._columns(menus) | {"left": np.tile([1, 0], len(places))}

    def _between(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        lengths = _BOLDEST * self.pace * self.rng.random((len(before), (MOVES - 2) // 2))
        moves, no_rivals = self._around(before, lengths), before[:, None].repeat(_RIVALS, 1)
        moves = self.keep_in(moves)
        return np.hstack([after[:, None], before[:, None], moves, no_rivals]).astype(np.float32)

    def _around(self, places: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """(n, 2k, 3) after steps of lengths (n, k) in random directions, and the opposite ones."""
        shifts = self.rng.normal(size=(*lengths.shape, 3)) * [1, 1, not self.places.mobile]
        shifts *= lengths[..., None] / norm(shifts)
        return places[:, None] + self.places.stride * np.hstack([shifts, -shifts])

    def _columns(self, menus: np.ndarray) -> Columns:
        zeros = np.zeros(len(menus), int)
        return {"state": menus, "action": zeros, "terminal": zeros.astype(bool)}
