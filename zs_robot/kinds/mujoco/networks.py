"""The actor and F of a MuJoCo robot, on any array backend."""

from collections.abc import Mapping

import numpy as np

from zs_robot.arrays import Array, Backend
from zs_robot.fb.on_policy.cosines import MIXING, dimension_of, first_mixing
from zs_robot.fb.on_policy.networks import ActorCritic, initial_layers
from zs_robot.fb.on_policy.networks import Architecture as Architecture
from zs_robot.kinds.mujoco.backward import Backward, FeatureSpace, task_input_size
from zs_robot.kinds.mujoco.observation import frame_size, observation_size
from zs_robot.kinds.mujoco.robot import MujocoRobot


class Networks(ActorCritic[Backward]):
    """Both read z through `Backward.describe`. F also sees the true features, and is for training.

    Besides its actions, the actor outputs an estimate of each feature.
    """

    def __init__(self, robot: MujocoRobot, weights: Mapping[str, Array], backend: Backend) -> None:
        backward = Backward(FeatureSpace(robot), weights, backend)
        super().__init__(backward, len(robot.home), weights, backend)


def make_networks(
    robot: MujocoRobot, architecture: Architecture, weights: Mapping[str, Array], backend: Backend
) -> Networks:
    """The networks of a stored model. The weights' shapes imply the architecture."""
    return Networks(robot, weights, backend)


def initial_weights(
    robot: MujocoRobot, architecture: Architecture, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """The weights before any training."""
    space = FeatureSpace(robot)
    features, task = len(space.names), task_input_size(space)
    actor = observation_size(robot) + task, len(robot.home) + features
    forward = frame_size(robot) + 2 + task + 2 * features + 1, dimension_of(features, space.pairs)
    return {MIXING: first_mixing(space.pairs), **initial_layers(architecture, actor, forward, rng)}
