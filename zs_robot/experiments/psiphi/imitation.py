"""Scripted experts on a robot, and their imitation beside behaviour cloning."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from zs_robot.arrays import NUMPY
from zs_robot.control.settings import Mode, Settings
from zs_robot.evaluation.statistics import Figures
from zs_robot.experiments.experiment import Experiment
from zs_robot.fb.job import PSIPHI
from zs_robot.fb.learner import Optimizer
from zs_robot.fb.model_folder import Model
from zs_robot.fb.pretrain import pretrain
from zs_robot.imitation import scripted_experts as scripts
from zs_robot.imitation.demonstrations import read_tracks
from zs_robot.imitation.demonstrators import last_group
from zs_robot.imitation.kind import PolicyFactory, imitation_of, task_space_of
from zs_robot.imitation.learning.recipe import UPDATES
from zs_robot.imitation.learning.robot import RobotTrainingEnv
from zs_robot.imitation.learning.setup import PsiPhiSetup
from zs_robot.imitation.networks import index_of
from zs_robot.imitation.scripted_experts import Script
from zs_robot.reaching.control.policy import VelocityCommand
from zs_robot.reaching.learning.initial_weights import untrained_model
from zs_robot.reaching.learning.transitions import Transitions
from zs_robot.reaching.model.networks import observer_of
from zs_robot.reaching.robot import ReachingRobot
from zs_robot.reaching.tasks.objective import Setpoint
from zs_robot.robots.robot import load_robot
from zs_robot.tasks.types import Imitate, RewardSamples, Task

_DEMONSTRATIONS = 30
_NEAR = 2 / 3  # σ


@dataclass(frozen=True)
class ScriptedExperts:
    """The experts of one robot. The new task combines the targets of the first two `useful`."""

    name: str
    useful: Mapping[str, Script]
    opposed: Mapping[str, Script]
    """Experts that go far from where the new task is rewarded."""
    seconds: float
    """The length of an episode."""

    @cached_property
    def model(self) -> Model:
        """An untrained model of the robot."""
        return untrained_model(self.robot)

    @cached_property
    def robot(self) -> ReachingRobot:
        """The robot."""
        return imitation_of(load_robot(self.name)).robot

    def new_reward(self, density: str, points: np.ndarray) -> np.ndarray:
        """The new task. `dense` is the two experts' mean reward; `sparse` is 1 near both."""
        first, second, _ = self.useful.values()
        if density == "dense":
            return (first.reward(self.robot, points) + second.reward(self.robot, points)) / 2
        return (
            np.hypot(first.distance(self.robot, points), second.distance(self.robot, points))
            < _NEAR
        )

    def datasets(self, experiment: Experiment, group: str, seed: int) -> dict[str, Path]:
        """The datasets of the `useful`, `opposed` or `random` experts, as `record` makes them."""
        rng, paths = np.random.default_rng([seed, len(group)]), {}
        choosers: dict[str, Callable[[], Script]] = (
            {f"random{number}": partial(self._anywhere, rng) for number in range(3)}
            if group == "random"
            else {name: partial(lambda one: one, one) for name, one in getattr(self, group).items()}
        )
        for name, choose in choosers.items():
            path = paths[name] = experiment.work / f"{self.name}-{name}-{seed}.safetensors"
            if not path.exists():
                count = experiment.pick(3, _DEMONSTRATIONS)
                scripts.record(self.model, choose, count, rng).save(path, self.robot)
        return paths

    def tracks(self, experiment: Experiment, group: str, seed: int) -> dict[str, list[np.ndarray]]:
        """The tracks in those datasets, as `zs-robot learn-demos` reads them."""
        period, datasets = self.model.architecture.period, self.datasets(experiment, group, seed)
        return {n: read_tracks(n, [path], self.robot, period) for n, path in datasets.items()}

    def _anywhere(self, rng: np.random.Generator) -> Script:
        return Script(*imitation_of(self.robot).random_position(rng))


EXPERTS = (
    ScriptedExperts(
        "ur5e",
        {"front": Script(x=0.45), "high": Script(z=0.6), "bin": Script(-0.2, -0.5, 0.2)},
        {"back": Script(x=-0.5), "low": Script(z=0.1), "corner": Script(-0.5, 0.4, 0.1)},
        seconds=5.0,
    ),
    ScriptedExperts(
        "turtlebot3",
        {"lane": Script(y=1.0), "aisle": Script(x=-0.8), "dock": Script(1.2, -1.0)},
        {"south": Script(y=-1.6), "east": Script(x=1.6), "corner": Script(1.6, -1.6)},
        seconds=30.0,
    ),
)


_STARTS = 16


class ClonedPolicy:
    """Behaviour cloning: an MLP regresses the commands on the observation. It has no goal."""

    activity = "cloning"

    def __init__(self, robot: ReachingRobot, dataset: Path, updates: int) -> None:
        self._robot, self._observe = robot, observer_of(robot, NUMPY)
        data = Transitions.load(dataset, robot)
        inputs, actions = self._inputs(data.joints), torch.tensor(data.velocities / robot.speeds)
        sizes = (inputs.shape[1], 128), (128, 128), (128, actions.shape[1])
        layers = [part for size in sizes for part in (torch.nn.Linear(*size), torch.nn.SiLU())]
        self._network = torch.nn.Sequential(*layers[:-1])
        optimizer = Optimizer(dict(self._network.named_parameters()), {"": 3e-3})
        for update, rows in enumerate(torch.randint(len(inputs), (updates, 128))):
            optimizer.set_rates(update / updates)
            optimizer.step((self._network(inputs[rows]) - actions[rows]).square().mean(), "")

    def track(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Ignore the setpoint."""
        return setpoint.points[0]

    @torch.no_grad()
    def __call__(self, joints: np.ndarray) -> VelocityCommand:
        """The command that the demonstrator is predicted to give."""
        return VelocityCommand(
            self._robot.speeds * self._network(self._inputs(joints[None]))[0].numpy()
        )

    def _inputs(self, joints: np.ndarray) -> torch.Tensor:
        state = self._observe(joints.astype(np.float32))
        return torch.tensor(np.hstack([state.posture, state.tool / self._robot.reach]))


def imitation(experiment: Experiment, experts: ScriptedExperts, seed: int) -> Figures:
    """For each expert, each imitator's true return relative to the expert's, from equal starts.

    `reward_alone` is the shipped model in `policy` mode, given samples of the inferred reward.
    """
    job = experiment.job(
        f"{experts.name}-{seed}", method=PSIPHI, updates=experiment.updates(4, UPDATES), seed=seed
    )
    training_env = RobotTrainingEnv(
        experts.model, experts.tracks(experiment, "useful", seed), {}, seed
    )
    pretrain(job, partial(experiment.report, job.out.name), PsiPhiSetup(job, training_env))
    model, rng = Model.load(job.out), np.random.default_rng([seed, 1])
    names = list(experts.useful)[: experiment.pick(1, None)]
    datasets = experts.datasets(experiment, "useful", seed)
    return {
        name: _relative_returns(experiment, experts, model, name, datasets[name], rng)
        for name in names
    }


def _relative_returns(
    experiment: Experiment,
    experts: ScriptedExperts,
    model: Model,
    name: str,
    dataset: Path,
    rng: np.random.Generator,
) -> Figures:
    """The ratios for one expert. Starts from which the expert does not arrive are skipped."""
    script = experts.useful[name]
    clone = ClonedPolicy(experts.robot, dataset, experiment.updates(4, 2000))
    kind = imitation_of(experts.robot)
    samples = RewardSamples(*last_group(model).samples(index_of(name, model.names)))
    imitators = {
        "policy": _Imitator(model, "policy", Imitate(name)),
        "assisted": _Imitator(model, "assisted", Imitate(name)),
        "reward_alone": _Imitator(Model.load(experts.name), "policy", samples),
        "bc": _Imitator(experts.model, "policy", samples, lambda _: clone),
    }
    seconds, returns = experiment.pick(0.2, experts.seconds), list[list[float]]()
    while len(returns) < experiment.pick(1, _STARTS):
        start = kind.random_state(rng)
        demonstrator = _Imitator(model, "assisted", script.goal(experts.robot, start), kind.servo)
        own, arrived = demonstrator.mean_reward(script, start, seconds)
        if arrived or experiment.size == "quick":
            returns.append(
                [own, *(one.mean_reward(script, start, seconds)[0] for one in imitators.values())]
            )
    own, *theirs = np.mean(returns, 0)
    return {method: mean / (own or 1.0) for method, mean in zip(imitators, theirs, strict=True)}


class _Imitator(NamedTuple):
    model: Model
    mode: Mode
    task: Task
    policy: PolicyFactory | None = None

    def mean_reward(self, script: Script, start: np.ndarray, seconds: float) -> tuple[float, bool]:
        """The mean true reward over `seconds`, at rest after the task; and whether it arrived."""
        model, mode, task, policy = self
        settings = Settings(mode=mode).for_robot(model.robot)
        states, arrived = scripts.run_task(model, settings, task, start, seconds, policy)
        rewards = script.reward(model.robot, task_space_of(model).of(states))
        ticks = np.arange(round(seconds * settings.rate)).clip(max=len(rewards) - 1)
        return float(rewards[ticks].mean()), arrived
