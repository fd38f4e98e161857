"""ΨΦ-learning on the UR5e and the TurtleBot3: imitation, and a task that no expert showed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from matplotlib.axes import Axes

from zs_robot.environments.spaces import Spaces
from zs_robot.evaluation.statistics import Figures
from zs_robot.experiments.experiment import Experiment, over_seeds
from zs_robot.experiments.psiphi.imitation import EXPERTS, ScriptedExperts, imitation
from zs_robot.fb.job import PSIPHI
from zs_robot.fb.model_folder import Model
from zs_robot.fb.model_free.collector import play
from zs_robot.fb.pretrain import pretrain
from zs_robot.imitation.demonstrators import last_group
from zs_robot.imitation.kind import ARENA, imitation_of
from zs_robot.imitation.learning.learner import PsiPhi
from zs_robot.imitation.learning.recipe import UPDATES
from zs_robot.imitation.learning.replay import Actor
from zs_robot.imitation.learning.robot import RobotTrainingEnv
from zs_robot.imitation.learning.setup import PsiPhiSetup
from zs_robot.reaching.robot import ReachingRobot

_SPARSE_SEEDS = 8  # more than usual, because the time of the first reward varies widely


def run(experiment: Experiment) -> Figures:
    """Imitation runs on one seed, whose demonstrations all seeds of the new task share."""
    results = {
        experts.name: _results_of(experiment, experts)
        for experts in experiment.pick(EXPERTS[1:], EXPERTS)
    }
    with experiment.figure(12, 3 * len(results)) as figure:
        rows = figure.subplots(len(results), 3, squeeze=False, width_ratios=(3, 1.2, 2))
        for (left, middle, right), (name, result) in zip(rows, results.items(), strict=True):
            imitated = result["imitation"]
            for shift, method in enumerate(next(iter(imitated.values()))):
                shares = [one[method] for one in imitated.values()]
                left.bar(np.arange(len(shares)) + (shift - 1.5) / 5, shares, 0.2, label=method)
            left.set(xticks=range(len(imitated)), xticklabels=imitated, title=f"{name}: imitation")
            left.set(ylabel="share of the demonstrator's return")
            _bars(middle, result["sparse"], "episodes", "sparse task: episodes needed")
            _bars(right, result["dense"], "final_return", "dense task: final mean reward")
        rows[0, 0].legend(loc="lower left")
    return {"updates": experiment.updates(4, UPDATES), **results}


def _results_of(experiment: Experiment, experts: ScriptedExperts) -> Figures:
    def each(measure: Callable[..., Figures], seeds: range, *groups: str) -> Figures:
        def cached(group: str, seed: int) -> Figures:
            part = f"{experts.name}-{measure.__name__}-{group}-{seed}"
            return experiment.cached(part, partial(measure, experiment, experts, group, seed))

        groups = experiment.pick(groups[:1], groups)
        return {group: over_seeds([cached(group, n) for n in seeds]) for group in groups}

    return {
        "imitation": experiment.cached(
            f"{experts.name}-imitation", partial(imitation, experiment, experts, 0)
        ),
        "sparse": each(episodes_needed, range(experiment.pick(1, _SPARSE_SEEDS)), "useful", "none"),
        "dense": each(final_return, experiment.seeds, "none", "random", "opposed"),
    }


def _bars(axes: Axes, groups: Figures, key: str, title: str) -> None:
    for group, figures in groups.items():
        axes.bar(group, figures[key], color="C0")
        axes.plot([group] * len(figures[f"{key}_by_seed"]), figures[f"{key}_by_seed"], "k.")
    axes.set(title=title, xlabel="demonstrators")


_SPARSE_EPISODES, _DENSE_EPISODES = 40, 25
_CHECK_EPISODES, _FINAL_EPISODES = 9, 40
_OFFLINE_UPDATES, _UPDATES_PER_EPISODE = 2500, 150
_ARENA = np.array([[-1, -1, 0], [1, 1, 0]]) * ARENA


class _SolvedError(Exception):
    """Ends a run early."""


def episodes_needed(
    experiment: Experiment, experts: ScriptedExperts, group: str, seed: int
) -> Figures:
    """The episodes that it takes to solve the sparse task. An unsolved run counts as all."""
    task, episodes = _NewTask(experiment, experts, "sparse"), experiment.pick(2, _SPARSE_EPISODES)

    class EarlyStopping(PsiPhi):
        def _play(self, count: int) -> None:
            played, buffers = len(self._buffers.returns), self._buffers
            if buffers.rewarded:  # a lucky guess is not learning
                rewards = task.evaluate(buffers.training_env.actor(self.export()), _CHECK_EPISODES)
                if np.median(rewards[:, -1]) == 1:
                    raise _SolvedError(played)
            super()._play(count)

    try:
        task.learn(group, seed, episodes, EarlyStopping)
    except _SolvedError as solved:
        return {"episodes": solved.args[0], "solved": True}
    return {"episodes": episodes, "solved": False}


def final_return(
    experiment: Experiment, experts: ScriptedExperts, group: str, seed: int
) -> Figures:
    """The mean reward per step of the greedy policy, after training on the dense task."""
    task = _NewTask(experiment, experts, "dense")
    actor = task.learn(group, seed, experiment.pick(2, _DENSE_EPISODES), PsiPhi)
    return {"final_return": float(task.evaluate(actor, _FINAL_EPISODES).mean())}


class RobotEnv(gymnasium.Env[np.ndarray, np.ndarray]):
    """A robot in MuJoCo, with a reward of its tool's or base's position.

    An observation is the state. An action has a share of each speed limit, held for `period` s.
    """

    def __init__(
        self, robot: ReachingRobot, period: float, reward: Callable[[np.ndarray], Any]
    ) -> None:
        self._kind, self._speeds, self._period = imitation_of(robot), robot.speeds, period
        self._task_space, self._reward = self._kind.task_space(period), reward
        size = len(robot.description.joints)
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (size,))
        self.action_space = gymnasium.spaces.Box(-1, 1, robot.speeds.shape)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, Any]:
        """Start in a random state."""
        super().reset(seed=seed)
        start = self._kind.random_state(self.np_random)
        self._advance = self._kind.simulator(start, self._period)
        return start, {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Hold the command for one period."""
        state = self._advance(self._speeds * action)
        return state, float(self._reward(self._task_space.of(state[None])[0])), False, False, {}


class _NewTask:
    """A task that no expert showed, which the robot learns from rewards with no pretraining."""

    def __init__(self, experiment: Experiment, experts: ScriptedExperts, reward: str) -> None:
        self._experiment = experiment
        self._experts = experts
        self._name = f"{experts.name}-{reward}"
        period = experts.model.architecture.period
        self._make = partial(RobotEnv, experts.robot, period, partial(experts.new_reward, reward))
        self._steps = experiment.pick(3, round(experts.seconds / period))

    def learn(self, group: str, seed: int, episodes: int, learner: type[PsiPhi]) -> Actor:
        experiment, experts, part = self._experiment, self._experts, f"{self._name}-{group}-{seed}"
        updates = _OFFLINE_UPDATES + _UPDATES_PER_EPISODE * episodes
        recipe: dict[str, float] = {"episodes": episodes, "episode_length": self._steps}
        recipe |= {"watching_share": _OFFLINE_UPDATES / updates}
        tracks = {} if group == "none" else experts.tracks(experiment, group, 0)
        training_env = RobotTrainingEnv(experts.model, tracks, recipe, seed, [self._make()], _ARENA)
        job = experiment.job(part, method=PSIPHI, seed=seed, updates=experiment.updates(6, updates))
        pretrain(job, partial(experiment.report, part), PsiPhiSetup(job, training_env, learner))
        return training_env.actor(last_group(Model.load(job.out)).weights)

    def evaluate(self, actor: Actor, count: int) -> np.ndarray:
        """The rewards (count, steps) of the greedy policy from fixed starts."""

        def policy(states: np.ndarray) -> np.ndarray:
            return actor.choose(states, np.zeros(len(states), bool), None)

        tasks = [self._make() for _ in range(self._experiment.pick(1, count))]
        rng = np.random.default_rng(2**31)
        episodes = play(tasks, Spaces.of(tasks[0]), policy, self._steps, rng)
        return np.array([episode["reward"][1:] for episode in episodes])
