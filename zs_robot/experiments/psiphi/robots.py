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
from zs_robot.experiments.psiphi.imitation import CASTS, ScriptedExperts, imitation
from zs_robot.fb.model_folder import Model
from zs_robot.fb.model_free.episodes import play
from zs_robot.fb.pretrain import pretrain
from zs_robot.imitation.demonstrators import last_group
from zs_robot.imitation.kind import ARENA, imitation_of
from zs_robot.imitation.learning.learner import PsiPhi
from zs_robot.imitation.learning.recipe import UPDATES
from zs_robot.imitation.learning.replay import Actor
from zs_robot.imitation.learning.robot import RobotTrainingEnv
from zs_robot.imitation.learning.setup import METHOD, PsiPhiSetup
from zs_robot.reaching.robot import ReachingRobot

_SPARSE_SEEDS = 8  # luck decides when the first reward comes


def run(experiment: Experiment) -> Figures:
    """Imitation has one seed. The seeds of the new task share that one's demonstrations."""
    results = {cast.name: _on(experiment, cast) for cast in experiment.pick(CASTS[1:], CASTS)}
    with experiment.figure(12, 3 * len(results)) as figure:
        rows = figure.subplots(len(results), 3, squeeze=False, width_ratios=(3, 1.2, 2))
        for (left, middle, right), (name, result) in zip(rows, results.items(), strict=True):
            imitated = result["imitation"]
            for shift, rival in enumerate(next(iter(imitated.values()))):
                shares = [one[rival] for one in imitated.values()]
                left.bar(np.arange(len(shares)) + (shift - 1.5) / 5, shares, 0.2, label=rival)
            left.set(xticks=range(len(imitated)), xticklabels=imitated, title=f"{name}: imitation")
            left.set(ylabel="share of the demonstrator's return")
            _bars(middle, result["sparse"], "episodes", "sparse task: episodes needed")
            _bars(right, result["dense"], "final_return", "dense task: final mean reward")
        rows[0, 0].legend(loc="lower left")
    return {"updates": experiment.updates(4, UPDATES), **results}


def _on(experiment: Experiment, cast: ScriptedExperts) -> Figures:
    def each(measure: Callable[..., Figures], seeds: range, *companies: str) -> Figures:
        def once(company: str, seed: int) -> Figures:
            part = f"{cast.name}-{measure.__name__}-{company}-{seed}"
            return experiment.once(part, partial(measure, experiment, cast, company, seed))

        companies = experiment.pick(companies[:1], companies)
        return {company: over_seeds([once(company, n) for n in seeds]) for company in companies}

    return {
        "imitation": experiment.once(
            f"{cast.name}-imitation", partial(imitation, experiment, cast, 0)
        ),
        "sparse": each(episodes_needed, range(experiment.pick(1, _SPARSE_SEEDS)), "useful", "none"),
        "dense": each(final_return, experiment.seeds, "none", "random", "opposed"),
    }


def _bars(axes: Axes, companies: Figures, key: str, title: str) -> None:
    for company, figures in companies.items():
        axes.bar(company, figures[key], color="C0")
        axes.plot([company] * len(figures[f"{key}_by_seed"]), figures[f"{key}_by_seed"], "k.")
    axes.set(title=title, xlabel="demonstrators")


_MOST, _EPISODES = 40, 25  # played, on the sparse and the dense reward
_EXAMINED, _FINALLY = 9, 40  # episodes
_WATCHING, _AN_EPISODE = 2500, 150  # updates
_ARENA = np.array([[-1, -1, 0], [1, 1, 0]]) * ARENA


class _SolvedError(Exception):
    """Ends a run early."""


def episodes_needed(
    experiment: Experiment, cast: ScriptedExperts, company: str, seed: int
) -> Figures:
    """On the sparse reward. One that is never solved counts as all of the episodes."""
    task, episodes = _NewTask(experiment, cast, "sparse"), experiment.pick(2, _MOST)

    class Examined(PsiPhi):
        def _play(self, count: int) -> None:
            played, practice = len(self._practice.returns), self._practice
            if practice.rewarded:  # a lucky guess is not learning
                rewards = task.examine(practice.training_env.player(self.export()), _EXAMINED)
                if np.median(rewards[:, -1]) == 1:
                    raise _SolvedError(played)
            super()._play(count)

    try:
        task.learn(company, seed, episodes, Examined)
    except _SolvedError as solved:
        return {"episodes": solved.args[0], "solved": True}
    return {"episodes": episodes, "solved": False}


def final_return(experiment: Experiment, cast: ScriptedExperts, company: str, seed: int) -> Figures:
    """On the dense reward: its mean over the steps of greedy episodes."""
    task = _NewTask(experiment, cast, "dense")
    player = task.learn(company, seed, experiment.pick(2, _EPISODES), PsiPhi)
    return {"final_return": float(task.examine(player, _FINALLY).mean())}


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
    def __init__(self, experiment: Experiment, cast: ScriptedExperts, reward: str) -> None:
        self._experiment, self._cast, self._name = experiment, cast, f"{cast.name}-{reward}"
        period = cast.model.architecture.period
        self._make = partial(RobotEnv, cast.robot, period, partial(cast.new_reward, reward))
        self._steps = experiment.pick(3, round(cast.seconds / period))

    def learn(self, company: str, seed: int, episodes: int, learner: type[PsiPhi]) -> Actor:
        experiment, cast, part = self._experiment, self._cast, f"{self._name}-{company}-{seed}"
        updates = _WATCHING + _AN_EPISODE * episodes
        recipe: dict[str, float] = {"episodes": episodes, "episode_length": self._steps}
        recipe |= {"watching_share": _WATCHING / updates}
        tracks = {} if company == "none" else cast.tracks(experiment, company, 0)
        training_env = RobotTrainingEnv(cast.model, tracks, recipe, seed, [self._make()], _ARENA)
        job = experiment.job(part, method=METHOD, seed=seed, updates=experiment.updates(6, updates))
        pretrain(job, partial(experiment.report, part), PsiPhiSetup(job, training_env, learner))
        return training_env.player(last_group(Model.load(job.out)).weights)

    def examine(self, player: Actor, count: int) -> np.ndarray:
        """The rewards (count, steps) from fixed starts, with no learning and no exploring."""

        def policy(states: np.ndarray) -> np.ndarray:
            return player.choose(states, np.zeros(len(states), bool), None)

        tasks = [self._make() for _ in range(self._experiment.pick(1, count))]
        rng = np.random.default_rng(2**31)
        episodes = play(tasks, Spaces.of(tasks[0]), policy, self._steps, rng)
        return np.array([episode["reward"][1:] for episode in episodes])
