"""A robot learns a task that no demonstrator did, from its own rewards, with no pretraining."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from zs_robot.data.play import play
from zs_robot.environments.robot_task import RobotTask
from zs_robot.environments.spaces import Spaces
from zs_robot.evaluation import scripts
from zs_robot.evaluation.statistics import Figures
from zs_robot.experiments.psiphi.cast import Cast
from zs_robot.experiments.study import Study
from zs_robot.learning.pretrain import pretrain
from zs_robot.learning.psiphi.course import METHOD, PsiPhiCourse
from zs_robot.learning.psiphi.learner import PsiPhi
from zs_robot.learning.psiphi.playground import Player
from zs_robot.learning.psiphi.robot import RobotPlayground
from zs_robot.model.folder import Model

_SOLVED = 0.9  # the median reward at which examined episodes must end
_EXAMS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60)  # after that many episodes
_EXAMINED, _FINALLY = 9, 40  # episodes
_WATCHING, _AN_EPISODE = 2500, 150  # updates
_ARENA = np.array([[-1, -1, 0], [1, 1, 0]]) * scripts.ARENA


def new_task(
    study: Study, cast: Cast, reward: str, company: str, seed: int, episodes: int
) -> Figures:
    """The episodes until it is solved, if it is within that many, and the final mean reward."""
    model, marks = cast.model, dict[int, float]()
    period, start = model.architecture.period, partial(scripts.draw_start, cast.robot)
    make = partial(RobotTask, cast.robot, period, partial(cast.new_reward, reward), start)
    tasks = [make() for _ in range(study.pick(1, _FINALLY))]
    steps = study.pick(3, round(cast.seconds / period))

    class Examined(PsiPhi):
        def _play(self, count: int) -> None:
            played = len(self._practice.returns)
            if played in _EXAMS and max(marks.values(), default=0) < _SOLVED:
                rewards = _examine(playground.player(self.export()), tasks[:_EXAMINED], steps)
                marks[played] = float(np.median(rewards[:, -1]))
            super()._play(count)

    updates = _WATCHING + _AN_EPISODE * episodes
    recipe = {"episodes": episodes, "episode_length": steps, "watching_share": _WATCHING / updates}
    tracks = {} if company == "none" else cast.tracks(study, company, 0)
    playground = RobotPlayground(model, tracks, recipe, seed, tasks[:1], _ARENA)
    part = f"{cast.name}-{reward}-{company}-{seed}"
    job = study.job(
        part, method=METHOD, seed=seed, updates=study.updates(6, updates), overwrite=True
    )
    job = job.model_copy(update={"resume": False})  # a checkpoint does not hold the marks
    pretrain(job, partial(study.report, part), PsiPhiCourse(job, playground, Examined))
    rewards = _examine(playground.player(Model.load(job.out).demonstrators().weights), tasks, steps)
    marks[episodes] = float(np.median(rewards[:, -1]))
    solved = [played for played, mark in marks.items() if mark >= _SOLVED]
    return {
        "episodes": min(solved, default=episodes),
        "solved": bool(solved),
        "final_return": float(rewards.mean()),
    }


def _examine(player: Player, tasks: Sequence[RobotTask], steps: int) -> np.ndarray:
    """The rewards (episodes, steps) from fixed starts, with no learning and no random actions."""

    def policy(states: np.ndarray) -> np.ndarray:
        return player.choose(states, np.zeros(len(states), bool), None)

    episodes = play(tasks, Spaces.of(tasks[0]), policy, steps, np.random.default_rng(2**31))
    return np.array([episode["reward"][1:] for episode in episodes])
