"""The `training` part of a MuJoCo robot: on-policy FB, and a quick check of its tracking."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from zs_robot.arrays import NUMPY
from zs_robot.errors import InputError
from zs_robot.fb.checkpoint import Checkpoint, Run
from zs_robot.fb.job import Job, Metric, Progress, Report
from zs_robot.fb.learner import Learner
from zs_robot.fb.on_policy.cosines import MIXING
from zs_robot.kinds.mujoco.backward import FeatureSpace
from zs_robot.kinds.mujoco.bags import read_features
from zs_robot.kinds.mujoco.batch import BatchSimulation
from zs_robot.kinds.mujoco.collector import Collector
from zs_robot.kinds.mujoco.inference import RECORDED, REFERENCES, RewardInference
from zs_robot.kinds.mujoco.learner import MujocoLearner, Recipe
from zs_robot.kinds.mujoco.networks import Networks, initial_weights
from zs_robot.kinds.mujoco.observation import ACTION_SCALE, Observer
from zs_robot.kinds.mujoco.physics import Physics
from zs_robot.kinds.mujoco.randomisation import NOISE, noisy
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.kinds.mujoco.setup import SimulatingSetup

_EPISODES = 32
_SETTLING, _MEASURING = 1.5, 1.5  # s of each validation episode
_OUTLIERS = 0.005  # the share of a recorded feature's values that is ignored at each end
_GOAL_SPAN = 0.6  # the share of each feature's range, about its neutral value, that goals fill


class Setup(SimulatingSetup[MujocoRobot, Recipe]):
    """Pretraining for a MuJoCo robot. Every torchrun process simulates robots of its own."""

    recipe_schema = Recipe
    refused_options = ("method", "command_topic")

    def __init__(self, job: Job, robot: MujocoRobot) -> None:
        super().__init__(job, robot)
        if (job.mix or job.state_topic) and not job.data:
            raise InputError("--mix and --state-topic need a recording, as --data")
        self._recorded: dict[str, np.ndarray] = {}

    def begin(
        self, run: Run, checkpoint: Checkpoint | None, device: torch.device, report: Report
    ) -> Learner:
        """Read any recordings. Their states are for reward inference, and not for learning."""
        if self.job.data and not checkpoint:
            report(Progress("reading", 0.0, run.time_budget))
            states, news = _recorded_states(self.job, self.robot)
            self._recorded = {RECORDED: states}
            report(Progress("reading", 0.0, run.time_budget, news=news))
        return super().begin(run, checkpoint, device, report)

    def make_learner(
        self, run: Run, stored: Mapping[str, np.ndarray] | None, device: torch.device
    ) -> Learner:
        """A learner that simulates and learns on all of this process's cores."""
        robot, recipe = self.robot, self.recipe
        weights = stored or self._recorded | initial_weights(
            robot, recipe.architecture, np.random.default_rng(run.seed)
        )
        rng, engines = self._start_process(run, device, recipe.max_shares)
        return new_learner(robot, recipe, weights, device, rng, engines)

    def validate(self, weights: Mapping[str, np.ndarray]) -> tuple[Metric, ...]:
        """The actor's error and falls on fixed goals: velocities, or else one feature each."""
        robot, networks = self.robot, Networks(self.robot, weights, NUMPY)
        space, rng = networks.backward.space, np.random.default_rng(0)
        centre = np.where(space.has_neutral, space.neutral, (space.lower + space.upper) / 2)
        goals = rng.uniform(space.lower, space.upper, (_EPISODES, len(centre)))
        goals = centre + _GOAL_SPAN * (goals - centre)
        planar = space.is_velocity & np.isin(space.names, ("vx", "vy"))
        one_each = np.arange(_EPISODES)[:, None] % len(centre) == np.arange(len(centre))
        asked = np.tile(space.is_velocity, (_EPISODES, 1)) if planar.any() else one_each
        inference, names = RewardInference(networks.backward), np.array(space.names)
        task_vectors = [
            inference.goal(dict(zip(names[used], goal[used], strict=True)))
            for goal, used in zip(goals, asked, strict=True)
        ]
        features, fallen = mean_features(robot, networks, np.array(task_vectors), rng)
        if planar.any():
            error = float(np.linalg.norm((features - goals)[:, planar], axis=1).mean())
            text = f"velocity error {error:.2f} m/s"
            tracking = Metric("velocity_error_mps", "velocity/error_mps", error, text)
        else:
            error = float((np.abs(features - goals) / (space.upper - space.lower))[asked].mean())
            text = f"feature error {error:.1%} of the range"
            tracking = Metric("feature_error", "feature/error", error, text)
        falls = Metric("falls", "falls/share", float(fallen.mean()), f"{fallen.mean():.0%} falls")
        return (tracking, falls) if robot.floating else (tracking,)


def new_learner(
    robot: MujocoRobot,
    recipe: Recipe,
    weights: Mapping[str, np.ndarray],
    device: torch.device,
    rng: np.random.Generator,
    engines: Sequence[Physics],
) -> MujocoLearner:
    """A learner whose robots are divided among the engines."""
    count, collectors = len(engines), []
    for index, own_rng in enumerate(rng.spawn(count)):
        share = recipe.model_copy(update={"robots": len(range(index, recipe.robots, count))})
        collectors.append(Collector(robot, share, weights[MIXING], own_rng, engines[index]))
    return MujocoLearner(robot, recipe, weights, device, collectors)


def _recorded_states(job: Job, robot: MujocoRobot) -> tuple[np.ndarray, str]:
    """The quantiles of a sample of the job's recorded states, and what they cover, in words."""
    space, rng = FeatureSpace(robot), np.random.default_rng(job.seed)
    features = np.vstack([read_features(path, robot, job.state_topic) for path in job.data])
    lower, upper = np.quantile(features, [_OUTLIERS, 1 - _OUTLIERS], axis=0)
    states = space.quantiles(rng.permutation(features)[:REFERENCES].clip(lower, upper))
    if job.mix:
        states = np.vstack([states, rng.permuted(np.linspace(0 * lower, 1, len(states)), axis=0)])
    ranges = zip(space.names, lower, upper, strict=True)
    covered = ", ".join(f"{name} {low:.2f} to {high:.2f}" for name, low, high in ranges)
    return states.astype(np.float32), f"{len(features)} recorded states cover {covered}"


def play(
    robot: MujocoRobot,
    networks: Networks,
    task_vectors: np.ndarray,
    seconds: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """One episode of the actor for each of n task vectors, with training's randomisation.

    Returns the features (steps, n, features), and whether by then each had fallen (steps, n).
    """
    count, (peaks, task) = len(task_vectors), networks.backward.describe(task_vectors)
    simulation, observer = BatchSimulation(robot, count, rng), Observer(robot, count)
    observer.set_peaks(peaks)
    readings, features, falls = simulation.read(), [], []
    for _ in range(round(seconds / robot.period)):
        senses = {name: noisy(name, getattr(readings, name), rng) for name in NOISE}
        observations = observer(**senses, targets=simulation.targets)
        actions, _ = networks.actor(np.hstack([observations, task]))
        readings = simulation.step(robot.home + ACTION_SCALE * actions)
        features.append(readings.features)
        falls.append(simulation.fallen(readings))
        if falls[-1].any():
            simulation.reset(falls[-1])
            observer.reset(falls[-1])
            readings = simulation.read()
    return np.array(features), np.logical_or.accumulate(falls)


def mean_features(
    robot: MujocoRobot, networks: Networks, task_vectors: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The mean features (n, features) of `play` once they have settled, and whether each fell."""
    features, fallen = play(robot, networks, task_vectors, _SETTLING + _MEASURING, rng)
    return features[round(_SETTLING / robot.period) :].mean(0), fallen[-1]
