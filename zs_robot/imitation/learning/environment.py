"""ΨΦ-learning in a Gymnasium environment."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.cluster.vq import kmeans

from zs_robot.arrays import NUMPY, Array, Backend
from zs_robot.environments.spaces import Spaces
from zs_robot.errors import InputError
from zs_robot.fb.job import PSIPHI, Job
from zs_robot.fb.model_free.collector import Source, copies_of, play
from zs_robot.fb.model_free.replay import Columns, read_steps, write_steps
from zs_robot.fb.pretrain import pretrain
from zs_robot.fb.run_folder import RunFolder
from zs_robot.imitation.apprentice import Apprentice
from zs_robot.imitation.learning.recipe import PsiPhiRecipe, compose
from zs_robot.imitation.learning.replay import Weights, digest
from zs_robot.imitation.learning.setup import PsiPhiSetup, with_resumed_seed
from zs_robot.imitation.networks import DiscreteActionNetworks
from zs_robot.schema import validate

Demonstrations = Mapping[str, Sequence[tuple[Sequence[Any], Sequence[Any]]]]
"""For each name, episodes: T + 1 observations, and the T actions between them."""

_RANDOM_STEPS = 500  # steps at random, whose states set the scale of the inputs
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
    """Run ITD; and, if the recipe has `episodes`, ΨΦ-learning of the environment's reward.

    `start` is the folder of an earlier run with the same demonstrators, perhaps on another task.
    """
    options = {"out": out, "updates": updates, "seed": seed, "device": device, "method": PSIPHI}
    job = validate(Job, options | {"resume": resume, "overwrite": overwrite}, "")
    with RunFolder(job.out).marking(job):
        job = with_resumed_seed(job)
        training_env = GymTrainingEnv(environment, demonstrations, recipe or {}, job.seed, start)
        pretrain(job, setup=PsiPhiSetup(job, training_env))
    return Apprentice.load(job.out)


class GymTrainingEnv:
    """The `TrainingEnv` of a Gymnasium environment.

    A run in `start` gives the initial weights, and its steps as unlabelled data.
    """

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
        demos = [_encoded(name, episodes, spaces) for name, episodes in demonstrations.items()]
        self.source: dict[str, Any] = {
            "environment": spaces.name,
            "spaces": spaces.model_dump(mode="json"),
            "input": digest(rows for some in demos for one in some for rows in one.values()),
        }
        self._model = Apprentice(spaces, self.recipe.architecture, {})
        self.initial_weights = self._model.weights
        self.unlabelled: Columns = {}
        if start is None:
            self._calibrate([episode for episodes in demos for episode in episodes])
        else:
            self._warm_start(Path(start))
        actor = self.actor(self.initial_weights)
        self.demos = [[actor.rows(episode) for episode in episodes] for episodes in demos]

    def networks(self, weights: Mapping[str, Array], backend: Backend) -> DiscreteActionNetworks:
        """The networks with these weights."""
        return self._model.networks(weights, backend)

    def actor(self, weights: Weights) -> "_GymActor":
        """The ego's policy with these weights."""
        return _GymActor(dataclasses.replace(self._model, weights=weights), self._rng)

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

    def _calibrate(self, demos: list[Columns]) -> None:
        """Fit the action codebook and the input normalisation. The random steps are not kept."""
        spaces, rng, random_episodes = self._model.spaces, self._rng, list[Columns]()
        while sum(len(episode["state"]) - 1 for episode in random_episodes) < _RANDOM_STEPS:
            random_episodes += play(
                self.environments[:1],
                spaces,
                lambda _: spaces.actions.random(1, rng),
                self.recipe.episode_length,
                rng,
            )
        if not spaces.actions.discrete:  # random actions too, or the ego could only imitate
            actions = [
                rng.choice(np.concatenate([one["action"][:-1] for one in episodes]), _CLUSTERED)
                for episodes in (demos, random_episodes)
                if episodes
            ]
            codebook = kmeans(np.concatenate(actions), self.recipe.codebook, 3, rng=rng)[0]
            self.initial_weights["codebook"] = codebook
        states = np.concatenate([episode["state"] for episode in random_episodes + demos])
        self.initial_weights |= self.networks({}, NUMPY).encoder.statistics(states)

    def _warm_start(self, start: Path) -> None:
        earlier = Apprentice.load(start)
        if (earlier.spaces, earlier.architecture) != (self._model.spaces, self._model.architecture):
            raise InputError(f"{start} has another environment, architecture or demonstrators")
        self.initial_weights |= earlier.weights
        if (steps := RunFolder(start).dataset).exists():
            self.unlabelled = read_steps(steps, earlier.spaces)


@dataclasses.dataclass(frozen=True)
class _GymActor:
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
