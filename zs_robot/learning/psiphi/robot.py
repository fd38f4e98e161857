"""Learning from other agents on a robot, where Φ and Ψ are of the place that an action leads to."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zs_robot.arrays import Array, Backend, norm
from zs_robot.data.replay import Columns
from zs_robot.errors import InputError
from zs_robot.learning.experience import Environment
from zs_robot.learning.psiphi.playground import Weights
from zs_robot.learning.psiphi.recipe import compose
from zs_robot.model.folder import Model
from zs_robot.model.psiphi.demonstrators import Demonstrators
from zs_robot.model.psiphi.lessons import Lessons
from zs_robot.model.psiphi.networks import MOVES, PlaceNetworks
from zs_robot.robots.arm import Arm
from zs_robot.robots.places import Places

MAX_SPAN = 30.0
"""In metres, of the floor that a base's demonstrations cover."""
_ARCHITECTURE = {"hidden": (96, 96), "head": 16, "feature_hidden": (64, 64)}
_DISCOUNTS = {"arm": 0.9, "differential_base": 0.96}
_RECIPE = {
    "learning_rate": 3e-3,
    "itd_weight": 3.0,
    "preference_l1": 0.01,
    "copies": 1,
    "batch_size": 48,
    "ridge": 5.0,
}
_RIVALS, _BOLDEST = 8, 1.5  # on a menu; the length of its moves at most, in paces
_SETTLED, _ENDING = 0.15, 6  # of the pace; periods
_USUAL_PACE = 0.7
_IMAGINED, _REFERENCES, _ENDS = 20_000, 1024, 128
_MARGIN = 0.6  # of the robot's reach, around a base's tracks


class RobotPlayground:
    """A `Playground`. Its spare steps are imagined: they say only which places are near which.

    A base's region is the box around its tracks and `corners` (2, 3), if those are given.
    """

    def __init__(
        self,
        model: Model,
        tracks: Mapping[str, Sequence[np.ndarray]],
        changes: Mapping[str, Any],
        seed: int,
        environments: Sequence[Environment] = (),
        corners: np.ndarray | None = None,
    ) -> None:
        robot, rng = model.robot, np.random.default_rng(seed)
        architecture = _ARCHITECTURE | {"discount": _DISCOUNTS[robot.description.kind]}
        architecture |= {"dimension": max(8, len(tracks) + 2)} | changes.get("architecture", {})
        self.recipe = compose({**_RECIPE, **changes, "architecture": architecture}, tracks)
        self._model, self.environments = model, list(environments)
        places = self._places = model.places
        paces = [_pace(places, some) for some in tracks.values()]
        self._menus = _Menus(places, float(np.mean(paces or _USUAL_PACE)), rng)
        visited = [
            places.points(rng.choice(np.vstack(some), _REFERENCES)) for some in tracks.values()
        ]
        ends = [
            places.points(rng.choice([track[-1] for track in some], _ENDS))
            for some in tracks.values()
        ]
        everywhere = _everywhere(model, [*visited, *([] if corners is None else [corners])], rng)
        points = places.points(everywhere)
        self.given: Weights = {
            "region": np.stack([points.min(0), points.max(0)]),
            "references": points[:_REFERENCES],
            "visited": np.reshape(visited, (-1, _REFERENCES, 3)),
            "ends": np.reshape(ends, (-1, _ENDS, 3)),
        }
        self.shown = [
            [_Menus(places, pace, rng).shown(track, everywhere) for track in some]
            for pace, some in zip(paces, tracks.values(), strict=True)
        ]
        self.spare = self._menus.arrivals(everywhere)

    def networks(self, weights: Mapping[str, Array], backend: Backend) -> PlaceNetworks:
        """The networks with these weights."""
        return PlaceNetworks(self._places.mobile, self.recipe.architecture, weights, backend)

    def player(self, weights: Weights) -> "_Player":
        """The ego with these weights."""
        return _Player(Demonstrators(self._lessons(weights), self._places), self._menus)

    def save(
        self,
        out: Path,
        weights: Weights,
        steps: Columns,
        training: dict[str, Any],
        scores: dict[str, Any],
    ) -> None:
        """Write the model, with these lessons in place of any that it had."""
        dataclasses.replace(self._model, lessons=self._lessons(weights)).save(out, training, scores)

    def _lessons(self, weights: Weights) -> Lessons:
        return Lessons(self.recipe.architecture, weights)


@dataclasses.dataclass(frozen=True)
class _Menus:
    """A menu holds the place that was gone to, the one that was left, and some `MOVES` at `pace`.

    Then come the rivals that a demonstrator passed over.
    """

    places: Places
    pace: float
    rng: np.random.Generator

    def along(self, track: np.ndarray) -> Columns:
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
        return np.hstack([after[:, None], before[:, None], moves, no_rivals]).astype(np.float32)

    def _around(self, places: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """(n, 2k, 3) after steps of lengths (n, k) in random directions, and the opposite ones."""
        shifts = self.rng.normal(size=(*lengths.shape, 3)) * [1, 1, not self.places.mobile]
        shifts *= lengths[..., None] / norm(shifts)
        return self.places.shifted(places[:, None], np.hstack([shifts, -shifts]))

    def _columns(self, menus: np.ndarray) -> Columns:
        zeros = np.zeros(len(menus), int)
        return {"state": menus, "action": zeros, "terminal": zeros.astype(bool)}


@dataclasses.dataclass(frozen=True)
class _Player:
    """It consults standing still too, as the runtime does."""

    agents: Demonstrators
    menus: _Menus

    def choose(self, states: np.ndarray, at_random: np.ndarray, agent: int | None) -> np.ndarray:
        agents, task = self.agents, self.agents.weights["preferences"][-1]

        def values(places: np.ndarray) -> np.ndarray:
            return np.maximum(
                agents.values(places, task, agent), agents.resting_values(places, task)
            )

        actions = np.array([agents.best_action(state, values, task) for state in states])
        return np.where(at_random[:, None], self.menus.rng.uniform(-1, 1, actions.shape), actions)

    def cumulants(self, before: np.ndarray, actions: np.ndarray, after: np.ndarray) -> np.ndarray:
        return self.agents.cumulants(self.agents.places.of(after))

    def rows(self, episode: Columns) -> Columns:
        return episode | self.menus.along(self.agents.places.of(episode["state"]))


def _pace(places: Places, tracks: Sequence[np.ndarray]) -> float:
    """The length of a brisk step, as a share of the top speed."""
    return float(np.percentile(np.concatenate([places.strides(track) for track in tracks]), 90))


def _everywhere(model: Model, known: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Places all over an arm's workspace and its tracks, or in a box around a base's."""
    if isinstance(model.robot, Arm):
        workspace = model.robot.description.workspace
        return np.vstack([workspace.sample(_IMAGINED, rng), *known])
    points, margin = np.vstack(known), _MARGIN * model.robot.reach
    if (span := np.ptp(points, axis=0).max()) > MAX_SPAN:
        raise InputError(
            f"the demonstrations span {span:.0f} m, and the limit is {MAX_SPAN:g} m: "
            "they must share one odom frame"
        )
    reach = [margin, margin, np.pi]
    return rng.uniform(points.min(0) - reach, points.max(0) + reach, (_IMAGINED, 3))
