"""The baselines of ΨΦ-learning, and the harness that runs them all on equal terms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from torch import Tensor

from zs_robot.evaluation.statistics import Figures
from zs_robot.experiments.experiment import Experiment, over_seeds
from zs_robot.fb.learner import Losses
from zs_robot.fb.model_folder import read_manifest
from zs_robot.fb.model_free.collector import Environment
from zs_robot.fb.model_free.episodes import play
from zs_robot.fb.pretrain import pretrain
from zs_robot.imitation.apprentice import Apprentice
from zs_robot.imitation.learning import losses
from zs_robot.imitation.learning.environment import Demonstrations, GymTrainingEnv
from zs_robot.imitation.learning.learner import PsiPhi
from zs_robot.imitation.learning.replay import Steps, Weights
from zs_robot.imitation.learning.setup import METHOD, PsiPhiSetup


class QLearning(PsiPhi):
    """DQN with a pessimistic pair. Any demonstrators are cloned by other heads, on the side."""

    def _first_weights(self) -> Weights:
        weights = super()._first_weights()
        return weights | {"preferences": 0 * weights["preferences"] + 1}

    def _want(self, preferences: Tensor) -> None:
        """Its w stays 1."""

    def _play(self, count: int) -> None:
        self._practice.play(self._practice.training_env.player(self.export()), count, agent=-1)

    def _losses(self, steps: Steps) -> Losses:
        values, parts = self._values(steps), {}
        if self._others:
            theirs = values[range(len(steps.owners)), steps.owners]
            parts["cloning"] = losses.cloning_loss(theirs, steps.actions[steps.shown])
        if len(steps.rewards):
            parts["q"] = self._q_loss(values, steps, steps.own, steps.rewards)
        return parts

    def _values(self, steps: Steps) -> Tensor:
        """(n, agents, 2, actions)."""
        return self._networks.successors(self._networks.encode(steps.states))[..., 0]

    def _q_loss(self, values: Tensor, steps: Steps, rows: slice, rewards: Tensor) -> Tensor:
        with torch.no_grad():
            next_codes = self._networks.encode(steps.next_states[rows])
            options = self._target.successors(next_codes)[:, -1, ..., 0].amin(1)
        onward = self._recipe.architecture.discount * steps.alive[rows] * self._best(options)
        taken = values[rows][range(len(options)), -1, :, steps.actions[rows]]
        return self._recipe.ego_weight * losses.q_loss(taken, rewards, onward)

    def _best(self, options: Tensor) -> Tensor:
        return options.amax(-1)


class Cloning(QLearning):
    """BC: the last head clones all the demonstrators at once, and heeds no reward."""

    def _losses(self, steps: Steps) -> Losses:
        values = self._values(steps)[steps.shown, -1]
        return {"cloning": losses.cloning_loss(values, steps.actions[steps.shown])}


class SoftImitation(QLearning):
    """SQIL: soft Q-learning in which a demonstrated step earns 1, and the ego's nothing."""

    bonus, temperature = 1.0, 0.1

    def _losses(self, steps: Steps) -> Losses:
        shown = torch.full((len(steps.owners),), self.bonus, device=self._device)
        rewards = torch.cat([shown, steps.rewards])
        return {"q": self._q_loss(self._values(steps), steps, slice(len(rewards)), rewards)}

    def _best(self, options: Tensor) -> Tensor:
        return self.temperature * (options / self.temperature).logsumexp(-1)


class RewardedImitation(SoftImitation):
    """SQILv2: the ego's steps earn their reward, which a bonus of 1 for each step would drown."""

    bonus, temperature = 0.1, 0.01


LEARNERS = {
    "psiphi": PsiPhi,
    "rl": QLearning,
    "rl+bc": QLearning,
    "bc": Cloning,
    "sqil": SoftImitation,
    "sqilv2": RewardedImitation,
}
VALIDATION_SEED = 100
RATES = (1e-3, 3e-3)
"""The learning rates among which each method takes its best, on the validation seed."""
_QUICK = {"batch_size": 8, "copies": 1, "episode_length": 10}
_POINTS = 10  # on a curve, each the mean over a tenth of the episodes


@dataclass(frozen=True)
class Entry:
    """One finished run."""

    method: str
    folder: Path

    @property
    def model(self) -> Apprentice:
        """What it learned."""
        return Apprentice.load(self.folder)

    @property
    def returns(self) -> list[float]:
        """Of the episodes that it learned from, in order."""
        return read_manifest(self.folder).scores["returns"]

    def greedy_return(self, environments: Sequence[Environment]) -> float:
        """The mean over one episode in each, with no learning and no random actions."""
        model, agent = self.model, None if self.method == "psiphi" else -1

        def policy(states: np.ndarray) -> np.ndarray:
            return model.actions_of(model.values(states, agent).argmax(-1))

        episodes = play(environments, model.spaces, policy, 1000, np.random.default_rng(0))
        return float(np.mean([episode["reward"].sum() for episode in episodes]))


def enter(
    experiment: Experiment,
    part: str,
    method: str,
    environment: Callable[[], Environment],
    demonstrations: Demonstrations,
    recipe: Mapping[str, Any],
    start: Entry | None = None,
    **options: Any,
) -> Entry:
    """Train one of `LEARNERS` by a job with these options, unless that has been done."""
    recipe = {**recipe, **experiment.pick(_QUICK, {})}
    if method != "psiphi":
        recipe["architecture"] = recipe.get("architecture", {}) | {"dimension": 1, "tallies": 0}
    if method == "rl":
        demonstrations = {}
    elif method not in ("psiphi", "rl+bc"):
        demonstrations = {"all": [one for some in demonstrations.values() for one in some]}
    job = experiment.job(f"{part}-{method}", method=METHOD, **options)
    folder = start.folder if start else None
    training_env = GymTrainingEnv(environment, demonstrations, recipe, job.seed, folder)
    setup = PsiPhiSetup(job, training_env, LEARNERS[method])
    pretrain(job, partial(experiment.report, job.out.name), setup)
    return Entry(method, job.out)


def best_rate(experiment: Experiment, part: str, score: Callable[[int, float], float]) -> float:
    """Of `RATES`, that with the highest `score(seed, rate)` on the validation seed."""
    if experiment.size == "quick":
        return RATES[0]
    scores = experiment.once(
        f"rates-{part}", lambda: [score(VALIDATION_SEED, rate) for rate in RATES]
    )
    return RATES[int(np.argmax(scores))]


def race(
    experiment: Experiment, method: str, learn: Callable[[int, float], Figures]
) -> list[Figures]:
    """What `learn(seed, rate)` gives for each seed, at the rate that learns fastest."""
    rate = best_rate(experiment, method, lambda *choice: learn(*choice)["while_learning"])
    runs = [
        experiment.once(f"{method}-{seed}", partial(learn, seed, rate)) for seed in experiment.seeds
    ]
    return [run | {"learning_rate": rate} for run in runs]


def summed_up(runs: Mapping[str, list[Figures]]) -> Figures:
    """Each method's progress over its seeds, with their mean curve."""
    return {
        method: over_seeds([{n: v for n, v in seed.items() if n != "curve"} for seed in seeds])
        | {"curve": np.mean([seed["curve"] for seed in seeds], 0)}
        for method, seeds in runs.items()
    }


def progress_of(entry: Entry, environments: Sequence[Environment]) -> Figures:
    """The mean return while learning, in its first fifth and in each tenth, and the final one."""
    returns = entry.returns
    tenths = np.array_split(returns, min(_POINTS, len(returns)))
    return {
        "while_learning": float(np.mean(returns)),
        "at_first": float(np.mean(np.array_split(returns, 5)[0])),
        "final": entry.greedy_return(environments),
        "curve": [float(tenth.mean()) for tenth in tenths],
    }


def draw_curves(axes: Axes, runs: Mapping[str, list[Figures]], episodes: int) -> None:
    """Each method's mean over seeds, in a band from the least to the most."""
    for method, seeds in runs.items():
        curves = np.array([seed["curve"] for seed in seeds])
        middles = episodes * (np.arange(curves.shape[1]) + 0.5) / curves.shape[1]
        axes.plot(middles, curves.mean(0), label=method)
        axes.fill_between(middles, curves.min(0), curves.max(0), alpha=0.15)
    axes.set(xlabel="episodes", ylabel="return, with ε-greedy actions")
