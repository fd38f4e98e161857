"""The `training` part of a MuJoCo robot: on-policy FB, and a quick check of its tracking."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from zs_robot.arrays import NUMPY
from zs_robot.evaluation.suite import validation_scores
from zs_robot.fb import processes
from zs_robot.fb.checkpoint import Run
from zs_robot.fb.job import Metric
from zs_robot.fb.learner import Learner
from zs_robot.fb.model_folder import Model
from zs_robot.fb.on_policy.cosines import MIXING
from zs_robot.fb.setup import RobotSetup
from zs_robot.kinds.mujoco.batch import BatchSimulation
from zs_robot.kinds.mujoco.collector import Collector
from zs_robot.kinds.mujoco.inference import RewardInference
from zs_robot.kinds.mujoco.learner import MujocoLearner, Recipe
from zs_robot.kinds.mujoco.networks import Networks, initial_weights
from zs_robot.kinds.mujoco.observation import ACTION_SCALE, Observer
from zs_robot.kinds.mujoco.randomisation import NOISE, noisy
from zs_robot.kinds.mujoco.robot import MujocoRobot

_EPISODES = 32
_SETTLING, _MEASURING = 1.5, 1.5  # s of each validation episode
_GOAL_SPAN = 0.6  # the share of each feature's range, about its neutral value, that goals fill


class Setup(RobotSetup[MujocoRobot, Recipe]):
    """Pretraining for a MuJoCo robot. Every torchrun process simulates robots of its own."""

    recipe_schema = Recipe

    def make_learner(
        self, run: Run, stored: Mapping[str, np.ndarray] | None, device: torch.device
    ) -> Learner:
        """A learner that simulates and learns on all of this process's cores."""
        cores, robot, recipe = processes.own_cores(), self.robot, self.recipe
        torch.set_num_threads(cores)
        weights = stored or initial_weights(
            robot, recipe.architecture, np.random.default_rng(run.seed)
        )
        rng = np.random.default_rng([run.seed, run.updates, 1 + processes.rank()])
        collector = Collector(robot, recipe, weights[MIXING], rng, cores)
        return MujocoLearner(robot, recipe, weights, device, collector)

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

    def scores(self, model: Model, episodes: int, advance: Callable[[], None]) -> dict[str, Any]:
        """The scores in `policy` mode. The other mode differs only in goals and paths."""
        return {"policy": validation_scores(model, "policy", episodes, advance)}


def mean_features(
    robot: MujocoRobot, networks: Networks, task_vectors: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """One episode of the actor for each task vector, with training's randomisation.

    Returns the mean features (n, features) once they have settled, and whether each fell (n,).
    """
    count, (peaks, task) = len(task_vectors), networks.backward.describe(task_vectors)
    simulation, observer = BatchSimulation(robot, count, rng), Observer(robot, count)
    readings, features, fallen = simulation.read(), [], np.zeros(count, bool)
    for _ in range(round((_SETTLING + _MEASURING) / robot.period)):
        senses = {name: noisy(name, getattr(readings, name), rng) for name in NOISE}
        observations = observer(**senses, targets=simulation.targets, peaks=peaks)
        actions, _ = networks.actor(np.hstack([observations, task]))
        readings = simulation.step(robot.home + ACTION_SCALE * actions)
        features.append(readings.features)
        if len(rows := np.flatnonzero(simulation.fallen(readings))):
            fallen[rows] = True
            simulation.reset(rows)
            observer.reset(rows)
            readings = simulation.read()
    return np.mean(features[round(_SETTLING / robot.period) :], 0), fallen
