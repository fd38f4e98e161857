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
from zs_robot.imitation.demonstrators import Demonstrators, DemoWeights
from zs_robot.imitation.kind import Projection, imitation_of, task_space_of
from zs_robot.imitation.learning.recipe import compose
from zs_robot.imitation.learning.replay import Weights, digest
from zs_robot.imitation.networks import MAX_DEMONSTRATORS, MOVES, PositionNetworks
from zs_robot.reaching.task_space import TaskSpace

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
_DEFAULT_SPEED = 0.7  # of the speed limit, when there are no demonstrators
_SYNTHETIC, _REFERENCES, _ENDS = 20_000, 1024, 128  # positions
_BURST = 6  # steps of one exploratory burst, at most
_NEGATIVES = 8  # negative samples in each state
_MAX_MOVE = 1.5  # the longest random move, in steps at the typical speed
_SETTLED = 0.15  # of the typical speed, under which a track's last steps count as rest
_ENDING = 6  # steps at the end of a track


@dataclass(frozen=True)
class CandidateSampler:
    """Turns tracks into training steps, whose state is a set of candidate next positions.

    A state (candidates, 3) holds the position that was gone to, the position that was left, and
    random moves, which together are the `MOVES` that a TD target maximises over. Then come the
    negative samples of the cloning loss.
    """

    task_space: TaskSpace
    speed: float
    """The typical length of a step, as a share of the longest."""
    project: Projection
    """Keeps moves in the region where Ψ is trained, so that no extrapolation is bootstrapped."""
    rng: np.random.Generator

    def along(self, track: np.ndarray) -> Columns:
        """The steps of a track (n, 3), with no negative samples."""
        return self._columns(self._between(track, np.vstack([track[1:], track[-1]])))

    def demonstrated(self, track: np.ndarray, region: np.ndarray) -> Columns:
        """The steps of a demonstrated track, with negative samples.

        Negatives are as far away as the step taken, so that slowing down is not read as a low value
        ahead. Where the demonstrator finally rests, they are drawn both nearby and from the whole
        `region` (m, 3).
        """
        episode, strides = self.along(track), np.append(self.task_space.strides(track), 0)
        settled = strides < _SETTLED * self.speed
        settled[:-_ENDING] = False
        negatives = self._around(track, strides[:, None].repeat(_NEGATIVES // 2, 1))
        negatives[settled] = self.rng.choice(region, negatives[settled].shape[:2])
        negatives[settled, : _NEGATIVES // 2] = episode["state"][settled, 2 : 2 + _NEGATIVES // 2]
        episode["state"][:, MOVES:] = negatives
        return episode

    def arrivals(self, positions: np.ndarray) -> Columns:
        """A one-step episode that arrives at each of the positions (n, 3)."""
        candidates = self._between(positions, positions).repeat(2, 0)
        return self._columns(candidates) | {"left": np.tile([1, 0], len(positions))}

    def _between(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        lengths = _MAX_MOVE * self.speed * self.rng.random((len(before), (MOVES - 2) // 2))
        moves, no_negatives = self._around(before, lengths), before[:, None].repeat(_NEGATIVES, 1)
        moves = self.project(moves)
        return np.hstack([after[:, None], before[:, None], moves, no_negatives]).astype(np.float32)

    def _around(self, positions: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Positions (n, 2k, 3) after steps of `lengths` (n, k), in random opposite directions."""
        shifts = self.rng.normal(size=(*lengths.shape, 3)) * [1, 1, self.task_space.dimensions == 3]
        shifts *= lengths[..., None] / norm(shifts)
        return positions[:, None] + self.task_space.stride * np.hstack([shifts, -shifts])

    def _columns(self, candidates: np.ndarray) -> Columns:
        zeros = np.zeros(len(candidates), int)
        return {"state": candidates, "action": zeros, "terminal": zeros.astype(bool)}


class RobotActor:
    """The `Actor` of a robot. Its GPI includes standing still, as the controller's does.

    One random step would move too little, so it explores in bursts of steps in one direction.
    """

    def __init__(self, agents: Demonstrators, sampler: CandidateSampler) -> None:
        self.agents, self.sampler = agents, sampler
        self._bursts: dict[int, list[np.ndarray]] = defaultdict(list)

    def choose(self, states: np.ndarray, at_random: np.ndarray, agent: int | None) -> np.ndarray:
        """An action for each state. `at_random` may start a burst, which then runs to its end."""
        agents, task, actions = self.agents, self.agents.weights["preferences"][-1], []

        def values(positions: np.ndarray) -> np.ndarray:
            return np.maximum(
                agents.values(positions, task, agent), agents.resting_values(positions, task)
            )

        for copy, state in enumerate(states):
            burst, rng = self._bursts[copy], self.sampler.rng
            if at_random[copy] and not burst and rng.random() < 1 / agents.task_space.periods:
                direction, length = rng.normal(size=3), rng.integers(1, 1 + _BURST)
                burst += [direction] * (agents.task_space.periods * length)
            if burst:
                actions.append(
                    agents.task_space.best_action(state, partial(np.inner, burst.pop()), 0)
                )
            else:
                actions.append(agents.best_action(state, values, task))
        return np.array(actions)

    def cumulants(self, before: np.ndarray, actions: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Φ of the positions arrived at."""
        return self.agents.cumulants(self.agents.task_space.of(after))

    def rows(self, episode: Columns) -> Columns:
        """The episode, with candidate positions for its states."""
        return episode | self.sampler.along(self.agents.task_space.of(episode["state"]))


class RobotTrainingEnv:
    """The `TrainingEnv` of a robot.

    Its unlabelled steps are synthetic: they say only which positions are near which. The region
    covers the tracks, and `corners` (2, 3) if those are given.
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
        task_space = self._task_space = task_space_of(model)
        speeds = [_typical_speed(task_space, some) for some in tracks.values()]
        visited = [rng.choice(np.vstack(some), _REFERENCES) for some in tracks.values()]
        ends = [rng.choice([track[-1] for track in some], _ENDS) for some in tracks.values()]
        region, project = imitation_of(model.robot).region(
            visited if corners is None else [*visited, corners], _SYNTHETIC, rng
        )
        self._sampler = CandidateSampler(
            task_space, float(np.mean(speeds or _DEFAULT_SPEED)), project, rng
        )
        self.initial_weights: Weights = {
            "region": np.stack([region.min(0), region.max(0)]),
            "references": region[:_REFERENCES],
            "visited": np.reshape(visited, (-1, _REFERENCES, 3)),
            "ends": np.reshape(ends, (-1, _ENDS, 3)),
        }
        self.demos = [
            [
                CandidateSampler(task_space, speed, project, rng).demonstrated(track, region)
                for track in some
            ]
            for speed, some in zip(speeds, tracks.values(), strict=True)
        ]
        self.unlabelled = self._sampler.arrivals(region)

    def networks(self, weights: Mapping[str, Array], backend: Backend) -> PositionNetworks:
        """The networks with these weights."""
        return PositionNetworks(
            self._task_space.dimensions, self.recipe.architecture, weights, backend
        )

    def actor(self, weights: Weights) -> RobotActor:
        """The ego's policy with these weights."""
        return RobotActor(
            Demonstrators(self._demo_weights(weights), self._task_space), self._sampler
        )

    def save(
        self,
        out: Path,
        weights: Weights,
        steps: Columns,
        training: dict[str, Any],
        scores: dict[str, Any],
    ) -> None:
        """Write the model with one more group of demonstrators, and one more record of training.

        Earlier demonstrators keep their weights, unless a new one has the same name.
        """
        model = self._model
        if not _has_same_weights(out, model):  # then the transitions are of a replaced run
            RunFolder(out).dataset.unlink(missing_ok=True)
        earlier = [one for one in model.training.get("taught", []) if one != training]
        record = (model.training or training) | {"taught": [*earlier, training]}
        demo_weights = tuple(one.stored() for one in (*self._earlier, self._demo_weights(weights)))
        dataclasses.replace(model, demo_weights=demo_weights).save(
            out, record, model.scores | scores
        )

    def _demo_weights(self, weights: Weights) -> DemoWeights:
        return DemoWeights(self.recipe.architecture, weights)


def _has_same_weights(folder: Path, model: Model) -> bool:
    """Whether a folder has a model with the same pretrained weights."""
    try:
        return Model.load(folder).identity == model.identity
    except InputError:
        return False


def _typical_speed(task_space: TaskSpace, tracks: Sequence[np.ndarray]) -> float:
    """The 90th percentile of the tracks' speeds, as a share of the speed limit."""
    return float(np.percentile(np.concatenate([task_space.strides(track) for track in tracks]), 90))
