"""Learning from other agents on a robot, where Φ and Ψ are of the place that an action leads to."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zs_robot.arrays import Array, Backend
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.fb.model_free.collector import Environment
from zs_robot.fb.model_free.replay import Columns
from zs_robot.fb.run_folder import RunFolder
from zs_robot.imitation.demo_weights import DemoWeights
from zs_robot.imitation.demonstrators import Demonstrators
from zs_robot.imitation.learning.negative_samples import Fence, NegativeSamples
from zs_robot.imitation.learning.recipe import compose
from zs_robot.imitation.learning.robot_actor import RobotActor
from zs_robot.imitation.learning.training_env import Weights, digest
from zs_robot.imitation.networks import MAX_DEMONSTRATORS, PlaceNetworks
from zs_robot.imitation.task_space import TaskSpace
from zs_robot.kinds.arm.robot import Arm

MAX_SPAN = 30.0
"""In metres, of the floor that a base's demonstrations cover."""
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
_MARGIN = 0.6  # of the robot's reach, around a base's tracks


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
        earlier = (group.without(tracks) for group in model.demo_weights)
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
        places = self._places = model.places
        paces = [_pace(places, some) for some in tracks.values()]
        visited = [rng.choice(np.vstack(some), _REFERENCES) for some in tracks.values()]
        ends = [rng.choice([track[-1] for track in some], _ENDS) for some in tracks.values()]
        everywhere, keep_in = _region(
            model, visited if corners is None else [*visited, corners], rng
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
        demo_weights = (*self._earlier, self._demo_weights(weights))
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


def _region(
    model: Model, known: list[np.ndarray], rng: np.random.Generator
) -> tuple[np.ndarray, Fence]:
    """Places all over an arm's workspace and its tracks, or in a box around a base's."""
    if isinstance(model.robot, Arm):
        workspace = model.robot.description.workspace
        return np.vstack([workspace.sample(_IMAGINED, rng), *known]), workspace.pull_in
    points, margin = np.vstack(known), _MARGIN * model.robot.reach
    if (span := np.ptp(points, axis=0).max()) > MAX_SPAN:
        raise InputError(
            f"the demonstrations span {span:.0f} m, and the limit is {MAX_SPAN:g} m: "
            "they must share one odom frame"
        )
    reach = [margin, margin, 0]
    lower, upper = points.min(0) - reach, points.max(0) + reach
    return rng.uniform(lower, upper, (_IMAGINED, 3)), lambda places: places.clip(lower, upper)
