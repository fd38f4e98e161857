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
from zs_robot.fb.job import PSIPHI
from zs_robot.fb.learner import Losses
from zs_robot.fb.model_folder import read_manifest
from zs_robot.fb.model_free.collector import Environment, play
from zs_robot.fb.pretrain import pretrain
from zs_robot.imitation.apprentice import Apprentice
from zs_robot.imitation.learning import losses
from zs_robot.imitation.learning.environment import Demonstrations, GymTrainingEnv
from zs_robot.imitation.learning.learner import PsiPhi
from zs_robot.imitation.learning.replay import Batch, Weights
from zs_robot.imitation.learning.setup import PsiPhiSetup


class QLearning(PsiPhi):
    """DQN with clipped double Q. Other heads clone any demonstrators, as an auxiliary loss.

    Every baseline has ΨΦ's networks and loop, with d = 1 so that Ψ is Q.
    """

    def _initial_weights(self) -> Weights:
        weights = super()._initial_weights()
        return weights | {"preferences": 0 * weights["preferences"] + 1}

    def _set_preferences(self, preferences: Tensor) -> None:
        """Nothing: w stays 1."""

    def _play(self, count: int) -> None:
        self._buffers.play(self._buffers.training_env.actor(self.export()), count, agent=-1)

    def _losses(self, steps: Batch) -> Losses:
        values, parts = self._values(steps), {}
        if self._demonstrators:
            theirs = values[range(len(steps.demonstrators)), steps.demonstrators]
            parts["cloning"] = losses.cloning_loss(theirs, steps.actions[steps.demos])
        if len(steps.rewards):
            parts["q"] = self._q_loss(values, steps, steps.own, steps.rewards)
        return parts

    def _values(self, steps: Batch) -> Tensor:
        """Q (n, agents, 2, actions)."""
        return self._networks.successors(self._networks.encode(steps.states))[..., 0]

    def _q_loss(self, values: Tensor, steps: Batch, rows: slice, rewards: Tensor) -> Tensor:
        with torch.no_grad():
            next_codes = self._networks.encode(steps.next_states[rows])
            options = self._target.successors(next_codes)[:, -1, ..., 0].amin(1)
        bootstrap = (
            self._recipe.architecture.discount * steps.alive[rows] * self._state_value(options)
        )
        taken = values[rows][range(len(options)), -1, :, steps.actions[rows]]
        return self._recipe.ego_weight * losses.q_loss(taken, rewards, bootstrap)

    def _state_value(self, options: Tensor) -> Tensor:
        return options.amax(-1)


class BehaviourCloning(QLearning):
    """BC: the last head clones all the demonstrators at once, and ignores the reward."""

    def _losses(self, steps: Batch) -> Losses:
        values = self._values(steps)[steps.demos, -1]
        return {"cloning": losses.cloning_loss(values, steps.actions[steps.demos])}


class SQIL(QLearning):
    """Soft Q-learning in which a demonstrated step earns 1, and a step of the ego 0."""

    bonus, temperature = 1.0, 0.1

    def _losses(self, steps: Batch) -> Losses:
        demos = torch.full((len(steps.demonstrators),), self.bonus, device=self._device)
        rewards = torch.cat([demos, steps.rewards])
        return {"q": self._q_loss(self._values(steps), steps, slice(len(rewards)), rewards)}

    def _state_value(self, options: Tensor) -> Tensor:
        return self.temperature * (options / self.temperature).logsumexp(-1)


class SQILv2(SQIL):
    """SQIL in which the ego's steps earn their reward. The bonus is small, not to drown that."""

    bonus, temperature = 0.1, 0.01


LEARNERS = {
    "psiphi": PsiPhi,
    "rl": QLearning,
    "rl+bc": QLearning,
    "bc": BehaviourCloning,
    "sqil": SQIL,
    "sqilv2": SQILv2,
}
VALIDATION_SEED = 100
RATES = (1e-3, 3e-3)
"""The learning rates that are tried for each method, on the validation seed."""
_QUICK = {"batch_size": 8, "copies": 1, "episode_length": 10}
_POINTS = 10  # on a curve, each the mean over a tenth of the episodes


@dataclass(frozen=True)
class TrainedRun:
    """The folder of a finished training run, and its method."""

    method: str
    folder: Path

    @property
    def model(self) -> Apprentice:
        """The trained model."""
        return Apprentice.load(self.folder)

    @property
    def returns(self) -> list[float]:
        """The returns of the training episodes, in order."""
        return read_manifest(self.folder).scores["returns"]

    def greedy_return(self, environments: Sequence[Environment]) -> float:
        """The mean return of the greedy policy, over one episode in each environment."""
        model, agent = self.model, None if self.method == "psiphi" else -1

        def policy(states: np.ndarray) -> np.ndarray:
            return model.actions_of(model.values(states, agent).argmax(-1))

        episodes = play(environments, model.spaces, policy, 1000, np.random.default_rng(0))
        return float(np.mean([episode["reward"].sum() for episode in episodes]))


def train_method(
    experiment: Experiment,
    part: str,
    method: str,
    environment: Callable[[], Environment],
    demonstrations: Demonstrations,
    recipe: Mapping[str, Any],
    start: TrainedRun | None = None,
    **options: Any,
) -> TrainedRun:
    """Train one of `LEARNERS`, unless that has been done. `options` are those of the `Job`."""
    recipe = {**recipe, **experiment.pick(_QUICK, {})}
    if method != "psiphi":
        recipe["architecture"] = recipe.get("architecture", {}) | {"dimension": 1, "tallies": 0}
    if method == "rl":
        demonstrations = {}
    elif method not in ("psiphi", "rl+bc"):
        demonstrations = {"all": [one for some in demonstrations.values() for one in some]}
    job = experiment.job(f"{part}-{method}", method=PSIPHI, **options)
    folder = start.folder if start else None
    training_env = GymTrainingEnv(environment, demonstrations, recipe, job.seed, folder)
    setup = PsiPhiSetup(job, training_env, LEARNERS[method])
    pretrain(job, partial(experiment.report, job.out.name), setup)
    return TrainedRun(method, job.out)


def best_rate(experiment: Experiment, part: str, score: Callable[[int, float], float]) -> float:
    """The learning rate with the highest `score(seed, rate)` on the validation seed."""
    if experiment.size == "quick":
        return RATES[0]
    scores = experiment.cached(
        f"rates-{part}", lambda: [score(VALIDATION_SEED, rate) for rate in RATES]
    )
    return RATES[int(np.argmax(scores))]


def tuned_runs(
    experiment: Experiment, method: str, learn: Callable[[int, float], Figures]
) -> list[Figures]:
    """`learn(seed, rate)` for each seed, at the rate with the best return during training."""
    rate = best_rate(experiment, method, lambda *choice: learn(*choice)["while_learning"])
    runs = [
        experiment.cached(f"{method}-{seed}", partial(learn, seed, rate))
        for seed in experiment.seeds
    ]
    return [run | {"learning_rate": rate} for run in runs]


def summarise(runs: Mapping[str, list[Figures]]) -> Figures:
    """Each method's figures over its seeds, with the mean learning curve."""
    return {
        method: over_seeds([{n: v for n, v in seed.items() if n != "curve"} for seed in seeds])
        | {"curve": np.mean([seed["curve"] for seed in seeds], 0)}
        for method, seeds in runs.items()
    }


def learning_curve(trained: TrainedRun, environments: Sequence[Environment]) -> Figures:
    """The mean return during training, in its first fifth and each tenth, and the final return."""
    returns = trained.returns
    tenths = np.array_split(returns, min(_POINTS, len(returns)))
    return {
        "while_learning": float(np.mean(returns)),
        "at_first": float(np.mean(np.array_split(returns, 5)[0])),
        "final": trained.greedy_return(environments),
        "curve": [float(tenth.mean()) for tenth in tenths],
    }


def draw_curves(axes: Axes, runs: Mapping[str, list[Figures]], episodes: int) -> None:
    """Plot each method's mean curve over seeds, in a band from the minimum to the maximum."""
    for method, seeds in runs.items():
        curves = np.array([seed["curve"] for seed in seeds])
        middles = episodes * (np.arange(curves.shape[1]) + 0.5) / curves.shape[1]
        axes.plot(middles, curves.mean(0), label=method)
        axes.fill_between(middles, curves.min(0), curves.max(0), alpha=0.15)
    axes.set(xlabel="episodes", ylabel="return, with ε-greedy actions")
