"""Learning from other agents in a Gymnasium environment."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.cluster.vq import kmeans

from zs_robot.arrays import NUMPY, Array, Backend
from zs_robot.environments.spaces import Spaces
from zs_robot.errors import InputError
from zs_robot.fb.job import Job
from zs_robot.fb.model_free.episodes import play
from zs_robot.fb.model_free.replay import Columns, read_steps, write_steps
from zs_robot.fb.model_free.setup import Source, copies_of
from zs_robot.fb.pretrain import pretrain
from zs_robot.fb.run_folder import RunFolder
from zs_robot.imitation.apprentice import Apprentice
from zs_robot.imitation.learning.recipe import PsiPhiRecipe, compose
from zs_robot.imitation.learning.replay import Weights, digest
from zs_robot.imitation.learning.setup import METHOD, PsiPhiSetup, seeded_as_begun
from zs_robot.imitation.networks import ChoiceNetworks
from zs_robot.schema import validate

Demonstrations = Mapping[str, Sequence[tuple[Sequence[Any], Sequence[Any]]]]
"""For each name, episodes: T + 1 observations, and the T actions between them."""

_SURVEYED = 500  # steps at random, whose states set the scale of the inputs
_CLUSTERED = 2000  # actions


def learn_from_demonstrations(
    environment: Source,
    demonstrations: Demonstrations,
    out: str | Path,
    *,
    updates: int | None = None,
    recipe: Mapping[str, Any] | None = None,
    start: str | Path | None = None,
    seed: int = 0,
    device: str = "auto",
    resume: bool = False,
    overwrite: bool = False,
) -> Apprentice:
    """ITD, and with a recipe that has `episodes`, ΨΦ-learning of the environment's reward.

    `start` is the folder of an earlier run with the same demonstrators, perhaps on another task.
    """
    options = {"out": out, "updates": updates, "seed": seed, "device": device, "method": METHOD}
    job = validate(Job, options | {"resume": resume, "overwrite": overwrite}, "")
    with RunFolder(job.out).marking(job):
        job = seeded_as_begun(job)
        ground = GymTrainingEnv(environment, demonstrations, recipe or {}, job.seed, start)
        pretrain(job, setup=PsiPhiSetup(job, ground))
    return Apprentice.load(job.out)


class GymTrainingEnv:
    """A `TrainingEnv`. From a `start` it takes the weights, and the steps without their rewards."""

    def __init__(
        self,
        source: Source,
        demonstrations: Demonstrations,
        changes: Mapping[str, Any],
        seed: int,
        start: str | Path | None = None,
    ) -> None:
        self.recipe: PsiPhiRecipe = compose(changes, demonstrations)
        self.environments = copies_of(source, self.recipe.copies if self.recipe.episodes else 1)
        self._rng, spaces = np.random.default_rng(seed), Spaces.of(self.environments[0])
        shown = [_encoded(name, episodes, spaces) for name, episodes in demonstrations.items()]
        self.source: dict[str, Any] = {
            "environment": spaces.name,
            "spaces": spaces.model_dump(mode="json"),
            "input": digest(rows for some in shown for one in some for rows in one.values()),
        }
        self._model = Apprentice(spaces, self.recipe.architecture, {})
        self.given = self._model.weights
        self.spare: Columns = {}
        if start is None:
            self._survey([episode for episodes in shown for episode in episodes])
        else:
            self._inherit(Path(start))
        player = self.player(self.given)
        self.shown = [[player.rows(episode) for episode in episodes] for episodes in shown]

    def networks(self, weights: Mapping[str, Array], backend: Backend) -> ChoiceNetworks:
        """The networks with these weights."""
        return self._model.networks(weights, backend)

    def player(self, weights: Weights) -> "_Player":
        """The ego with these weights."""
        return _Player(dataclasses.replace(self._model, weights=weights), self._rng)

    def save(
        self,
        out: Path,
        weights: Weights,
        steps: Columns,
        training: dict[str, Any],
        scores: dict[str, Any],
    ) -> None:
        """Write the ego's steps, and the model folder."""
        if steps:
            write_steps(RunFolder(out).dataset, steps, self._model.spaces)
        else:  # those of a run that this one replaces
            RunFolder(out).dataset.unlink(missing_ok=True)
        dataclasses.replace(self._model, weights=weights).save(out, training, scores)

    def _survey(self, shown: list[Columns]) -> None:
        """Set the codebook and the scale of the inputs. The random steps serve nothing else."""
        spaces, rng, tried = self._model.spaces, self._rng, list[Columns]()
        while sum(len(episode["state"]) - 1 for episode in tried) < _SURVEYED:
            tried += play(
                self.environments[:1],
                spaces,
                lambda _: spaces.actions.random(1, rng),
                self.recipe.episode_length,
                rng,
            )
        if not spaces.actions.discrete:  # random actions too, or the ego could only imitate
            actions = [
                rng.choice(np.concatenate([one["action"][:-1] for one in episodes]), _CLUSTERED)
                for episodes in (shown, tried)
                if episodes
            ]
            codebook = kmeans(np.concatenate(actions), self.recipe.codebook, 3, rng=rng)[0]
            self.given["codebook"] = codebook
        states = np.concatenate([episode["state"] for episode in tried + shown])
        self.given |= self.networks({}, NUMPY).torso.statistics(states)

    def _inherit(self, start: Path) -> None:
        earlier = Apprentice.load(start)
        if (earlier.spaces, earlier.architecture) != (self._model.spaces, self._model.architecture):
            raise InputError(f"{start} has another environment, architecture or demonstrators")
        self.given |= earlier.weights
        if (steps := RunFolder(start).dataset).exists():
            self.spare = read_steps(steps, earlier.spaces)


@dataclasses.dataclass(frozen=True)
class _Player:
    model: Apprentice
    rng: np.random.Generator

    def choose(self, states: np.ndarray, at_random: np.ndarray, agent: int | None) -> np.ndarray:
        values = self.model.values(states, agent)
        choices = self.rng.integers(values.shape[1], size=len(states))
        return self.model.actions_of(np.where(at_random, choices, values.argmax(-1)))

    def cumulants(self, before: np.ndarray, actions: np.ndarray, after: np.ndarray) -> np.ndarray:
        return self.model.cumulants(before, actions, after)

    def rows(self, episode: Columns) -> Columns:
        return episode | {"action": self.model.choices_of(episode["action"])}


def _encoded(
    name: str, episodes: Sequence[tuple[Sequence[Any], Sequence[Any]]], spaces: Spaces
) -> list[Columns]:
    if not episodes:
        raise InputError(f"the demonstrator '{name}' has no episodes")
    encoded = []
    for number, (observations, actions) in enumerate(episodes, 1):
        if not 0 < len(actions) == len(observations) - 1:
            raise InputError(
                f"episode {number} of '{name}' has {len(observations)} observations and "
                f"{len(actions)} actions: it needs an action between each two, and at least one"
            )
        encoded.append(
            {
                "state": spaces.state.encode(observations),
                "action": spaces.actions.encode([*actions, actions[-1]]),
                "terminal": np.zeros(len(observations), bool),
            }
        )
    return encoded
