"""ΨΦ-learning on a robot, where Φ and Ψ are functions of the position that an action leads to."""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from zs_robot.arrays import Array, Backend, norm
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.fb.model_free.collector import Environment
from zs_robot.fb.model_free.replay import Columns
from zs_robot.fb.run_folder import RunFolder
from zs_robot.imitation.demo_weights import DemoWeights
from zs_robot.imitation.demonstrators import Demonstrators
from zs_robot.imitation.kind import Projection, imitation_of, task_space_of
from zs_robot.imitation.learning.recipe import compose
from zs_robot.imitation.learning.replay import Weights, digest
from zs_robot.imitation.networks import MAX_DEMONSTRATORS, MOVES, PlaceNetworks
from zs_robot.reaching.task_space import TaskSpace

_RIVALS, _BOLDEST = 8, 1.5  # on a menu; the length of its moves at most, in paces
_SETTLED, _ENDING = 0.15, 6  # of the pace; steps


@dataclass(frozen=True)
class NegativeSamples:
    """A menu holds the place that was gone to, the one that was left, and some `MOVES` at `pace`.

    Then come the rivals that a demonstrator passed over.
    """

    places: TaskSpace
    pace: float
    keep_in: Projection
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


_DASH = 6  # steps, at most


class RobotActor:
    """A `Actor`. It consults standing still too, as the runtime does.

    One random step would show little, so to explore it makes a dash in a random direction.
    """

    def __init__(self, agents: Demonstrators, menus: NegativeSamples) -> None:
        self.agents, self.menus = agents, menus
        self._dashes: dict[int, list[np.ndarray]] = defaultdict(list)

    def choose(self, states: np.ndarray, at_random: np.ndarray, agent: int | None) -> np.ndarray:
        """The mask may begin a dash, which then runs to its end."""
        agents, task, actions = self.agents, self.agents.weights["preferences"][-1], []

        def values(places: np.ndarray) -> np.ndarray:
            return np.maximum(
                agents.values(places, task, agent), agents.resting_values(places, task)
            )

        for copy, state in enumerate(states):
            dash, rng = self._dashes[copy], self.menus.rng
            if at_random[copy] and not dash and rng.random() < 1 / agents.places.periods:
                dash += [rng.normal(size=3)] * (agents.places.periods * rng.integers(1, 1 + _DASH))
            if dash:
                actions.append(agents.places.best_action(state, partial(np.inner, dash.pop()), 0))
            else:
                actions.append(agents.best_action(state, values, task))
        return np.array(actions)

    def cumulants(self, before: np.ndarray, actions: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Those of the places arrived at."""
        return self.agents.cumulants(self.agents.places.of(after))

    def rows(self, episode: Columns) -> Columns:
        """The episode, with menus for its states."""
        return episode | self.menus.along(self.agents.places.of(episode["state"]))


_ARCHITECTURE = {"hidden": (96, 96), "head": 16, "feature_hidden": (64, 64)}
_RECIPE = {
    "learning_rate": 8e-3,
    "itd_weight": 20.0,
    "ego_weight": 30.0,
    "liking": 20.0,
    "preference_l1": 0.01,
    "copies": 1,
    "batch_size": 48,
    "shrinkage": 8.0,
}
_USUAL_PACE = 0.7
_IMAGINED, _REFERENCES, _ENDS = 20_000, 1024, 128


class RobotTrainingEnv:
    """A `TrainingEnv`. Its spare steps are imagined: they say only which places are near which.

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
        rng = np.random.default_rng(seed)
        architecture = _ARCHITECTURE | {"dimension": max(8, len(tracks) + 2)}
        architecture |= changes.get("architecture", {})
        self.recipe = compose({**_RECIPE, **changes, "architecture": architecture}, tracks)
        self._model, self.environments = model, list(environments)
        earlier = (group.without(tracks) for group in DemoWeights.all_of(model))
        self._earlier = [group for group in earlier if group.architecture.demonstrators]
        known = sum(len(group.architecture.demonstrators) for group in self._earlier)
        if known + len(tracks) > MAX_DEMONSTRATORS:
            raise InputError(
                f"the model knows {known} other demonstrators, and the limit is {MAX_DEMONSTRATORS}"
            )
        self.source: dict[str, Any] = {
            "robot": model.robot.description.name,
            "model": model.identity if model.pretrained else None,
            "input": digest(track for some in tracks.values() for track in some),
        }
        places = self._places = task_space_of(model)
        paces = [_pace(places, some) for some in tracks.values()]
        visited = [rng.choice(np.vstack(some), _REFERENCES) for some in tracks.values()]
        ends = [rng.choice([track[-1] for track in some], _ENDS) for some in tracks.values()]
        everywhere, keep_in = imitation_of(model.robot).region(
            visited if corners is None else [*visited, corners], _IMAGINED, rng
        )
        self._menus = NegativeSamples(places, float(np.mean(paces or _USUAL_PACE)), keep_in, rng)
        self.given: Weights = {
            "region": np.stack([everywhere.min(0), everywhere.max(0)]),
            "references": everywhere[:_REFERENCES],
            "visited": np.reshape(visited, (-1, _REFERENCES, 3)),
            "ends": np.reshape(ends, (-1, _ENDS, 3)),
        }
        self.shown = [
            [NegativeSamples(places, pace, keep_in, rng).shown(track, everywhere) for track in some]
            for pace, some in zip(paces, tracks.values(), strict=True)
        ]
        self.spare = self._menus.arrivals(everywhere)

    def networks(self, weights: Mapping[str, Array], backend: Backend) -> PlaceNetworks:
        """The networks with these weights."""
        return PlaceNetworks(self._places.mobile, self.recipe.architecture, weights, backend)

    def player(self, weights: Weights) -> RobotActor:
        """The ego with these weights."""
        return RobotActor(Demonstrators(self._demo_weights(weights), self._places), self._menus)

    def save(
        self,
        out: Path,
        weights: Weights,
        steps: Columns,
        training: dict[str, Any],
        scores: dict[str, Any],
    ) -> None:
        """Write the model with one more group of demonstrators, and one more record of training.

        Earlier demonstrators keep their weights, but for any whose name was taught again.
        """
        model = self._model
        if not _holds(out, model):  # then any transitions are of the run that this one replaces
            RunFolder(out).dataset.unlink(missing_ok=True)
        earlier = [one for one in model.training.get("taught", []) if one != training]
        record = (model.training or training) | {"taught": [*earlier, training]}
        demo_weights = tuple(one.stored() for one in (*self._earlier, self._demo_weights(weights)))
        dataclasses.replace(model, demo_weights=demo_weights).save(
            out, record, model.scores | scores
        )

    def _demo_weights(self, weights: Weights) -> DemoWeights:
        return DemoWeights(self.recipe.architecture, weights)


def _holds(folder: Path, model: Model) -> bool:
    """Whether a folder has a model with the same pretrained weights."""
    try:
        return Model.load(folder).identity == model.identity
    except InputError:
        return False


def _pace(places: TaskSpace, tracks: Sequence[np.ndarray]) -> float:
    """The length of a brisk step, as a share of the top speed."""
    return float(np.percentile(np.concatenate([places.strides(track) for track in tracks]), 90))
