"""Imitation on a robot from new starts, by the runtime's own controller, beside cloning."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from zs_robot.arrays import NUMPY
from zs_robot.control.guide import Guide, Mode, Wish
from zs_robot.control.settings import Settings
from zs_robot.data.transitions import Transitions
from zs_robot.evaluation import scripts
from zs_robot.evaluation.scripts import Script
from zs_robot.evaluation.statistics import Figures
from zs_robot.experiments.psiphi.cast import Cast
from zs_robot.experiments.study import Study
from zs_robot.learning.descent import Descent
from zs_robot.learning.pretrain import pretrain
from zs_robot.learning.psiphi.course import METHOD, PsiPhiCourse
from zs_robot.learning.psiphi.recipe import UPDATES
from zs_robot.learning.psiphi.robot import RobotPlayground
from zs_robot.model.folder import Model
from zs_robot.robots.kinds import Robot, observer_of
from zs_robot.tasks.kinds import Imitate, RewardSamples, Task
from zs_robot.tasks.objective import Aim

_STARTS = 16


class Clone:
    """A guide that regresses the commands on the observation. It stops only by itself."""

    activity = "cloning"

    def __init__(self, robot: Robot, dataset: Path, updates: int) -> None:
        self._robot, self._observe = robot, observer_of(robot, NUMPY)
        data = Transitions.load(dataset, robot)
        inputs, actions = self._inputs(data.joints), torch.tensor(data.velocities / robot.speeds)
        sizes = (inputs.shape[1], 128), (128, 128), (128, actions.shape[1])
        layers = [part for size in sizes for part in (torch.nn.Linear(*size), torch.nn.SiLU())]
        self._network = torch.nn.Sequential(*layers[:-1])
        descent = Descent(dict(self._network.named_parameters()), {"": 3e-3})
        for update, rows in enumerate(torch.randint(len(inputs), (updates, 128))):
            descent.pace(update / updates)
            descent.step((self._network(inputs[rows]) - actions[rows]).square().mean(), "")

    def aim_at(self, aim: Aim, joints: np.ndarray) -> np.ndarray:
        """The aim is ignored."""
        return aim.points[0]

    @torch.no_grad()
    def __call__(self, joints: np.ndarray) -> Wish:
        """What the demonstrator would do."""
        return Wish(self._robot.speeds * self._network(self._inputs(joints[None]))[0].numpy())

    def _inputs(self, joints: np.ndarray) -> torch.Tensor:
        state = self._observe(joints.astype(np.float32))
        return torch.tensor(np.hstack([state.posture, state.tool / self._robot.reach]))


def imitation(study: Study, cast: Cast, seed: int) -> Figures:
    """For each demonstrator, the true return of each imitator over its own, from the same starts.

    `reward_alone` is the shipped model in `policy` mode, given samples of the inferred reward.
    """
    job = study.job(
        f"{cast.name}-{seed}", method=METHOD, updates=study.updates(4, UPDATES), seed=seed
    )
    playground = RobotPlayground(cast.model, cast.tracks(study, "useful", seed), {}, seed)
    pretrain(job, partial(study.report, job.out.name), PsiPhiCourse(job, playground))
    model, rng = Model.load(job.out), np.random.default_rng([seed, 1])
    names = list(cast.useful)[: study.pick(1, None)]
    datasets = cast.datasets(study, "useful", seed)
    return {name: _shares(study, cast, model, name, datasets[name], rng) for name in names}


def _shares(
    study: Study, cast: Cast, model: Model, name: str, dataset: Path, rng: np.random.Generator
) -> Figures:
    """Starts from which the script itself does not arrive are passed over."""
    script, clone = cast.useful[name], Clone(cast.robot, dataset, study.updates(4, 2000))
    samples = RewardSamples(*model.demonstrators().samples(model.demonstrator(name)))
    rivals = {
        "policy": _Player(model, "policy", Imitate(name)),
        "assisted": _Player(model, "assisted", Imitate(name)),
        "reward_alone": _Player(Model.load(cast.name), "policy", samples),
        "bc": _Player(cast.model, "policy", samples, lambda _: clone),
    }
    seconds, returns = study.pick(0.2, cast.seconds), list[list[float]]()
    while len(returns) < study.pick(1, _STARTS):
        start = scripts.draw_start(cast.robot, rng)
        demonstrator = _Player(model, "assisted", script.goal(cast.robot, start), scripts.Servo)
        own, arrived = demonstrator.earn(script, start, seconds)
        if arrived or study.size == "quick":
            returns.append([own, *(one.earn(script, start, seconds)[0] for one in rivals.values())])
    own, *theirs = np.mean(returns, 0)
    return {rival: mean / (own or 1.0) for rival, mean in zip(rivals, theirs, strict=True)}


class _Player(NamedTuple):
    model: Model
    mode: Mode
    task: Task
    make_guide: Callable[[Any], Guide] | None = None

    def earn(self, script: Script, start: np.ndarray, seconds: float) -> tuple[float, bool]:
        """The mean reward, with the robot staying where its task ends; and whether it arrived."""
        model, mode, task, make_guide = self
        settings = Settings(mode=mode).for_robot(model.robot)
        states, arrived = scripts.perform(model, settings, task, start, seconds, make_guide)
        rewards = script.reward(model.robot, model.places.of(states))
        ticks = np.arange(round(seconds * settings.rate)).clip(max=len(rewards) - 1)
        return float(rewards[ticks].mean()), arrived
