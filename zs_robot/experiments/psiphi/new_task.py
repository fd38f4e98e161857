"""A robot learns a task that no demonstrator did, from its own rewards, with no pretraining."""

from functools import partial

import numpy as np

from zs_robot.environments.spaces import Spaces
from zs_robot.evaluation.statistics import Figures
from zs_robot.experiments.experiment import Experiment
from zs_robot.experiments.psiphi.experts import ScriptedExperts
from zs_robot.fb.model_folder import Model
from zs_robot.fb.model_free.episodes import play
from zs_robot.fb.pretrain import pretrain
from zs_robot.imitation import scripted_experts as scripts
from zs_robot.imitation.learning.learner import PsiPhi
from zs_robot.imitation.learning.robot import RobotTrainingEnv
from zs_robot.imitation.learning.setup import METHOD, PsiPhiSetup
from zs_robot.imitation.learning.training_env import Actor
from zs_robot.reaching.gym_env import RobotTask

_MOST, _EPISODES = 40, 25  # played, on the sparse and the dense reward
_EXAMINED, _FINALLY = 9, 40  # episodes
_WATCHING, _AN_EPISODE = 2500, 150  # updates
_ARENA = np.array([[-1, -1, 0], [1, 1, 0]]) * scripts.ARENA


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


class _NewTask:
    def __init__(self, experiment: Experiment, cast: ScriptedExperts, reward: str) -> None:
        self._experiment, self._cast, self._name = experiment, cast, f"{cast.name}-{reward}"
        period, start = cast.model.architecture.period, partial(scripts.draw_start, cast.robot)
        self._make = partial(RobotTask, cast.robot, period, partial(cast.new_reward, reward), start)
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
        return training_env.player(Model.load(job.out).demonstrators().weights)

    def examine(self, player: Actor, count: int) -> np.ndarray:
        """The rewards (count, steps) from fixed starts, with no learning and no exploring."""

        def policy(states: np.ndarray) -> np.ndarray:
            return player.choose(states, np.zeros(len(states), bool), None)

        tasks = [self._make() for _ in range(self._experiment.pick(1, count))]
        rng = np.random.default_rng(2**31)
        episodes = play(tasks, Spaces.of(tasks[0]), policy, self._steps, rng)
        return np.array([episode["reward"][1:] for episode in episodes])
