"""A quick look at the goal error while training runs."""

import numpy as np

from zs_robot.environments.batch import BatchSimulation
from zs_robot.evaluation.generators import Generator, Stream
from zs_robot.model.folder import Model
from zs_robot.tasks.inference import Inference

_EPISODES = 48
_SECONDS = 8.0


def median_goal_error(model: Model) -> float:
    """In metres, on fixed validation goals: the actor alone in MuJoCo, at the training period."""
    arm, period, networks = model.arm, model.architecture.period, model.networks()
    generator = Generator(arm, np.random.default_rng([Stream.VALIDATION]))
    joints = np.array([generator.start() for _ in range(_EPISODES)])
    goals = np.array([generator.goal() for _ in range(_EPISODES)])
    inference = Inference(networks.backward)
    latent = inference.latent(inference.from_goals(goals))
    simulation = BatchSimulation(arm, period)
    for _ in range(round(_SECONDS / period)):
        actions = networks.act(networks.view(networks.observe(joints), latent))
        joints = simulation.step(joints, arm.description.limits.joint_speed * actions)
    return float(np.median(np.linalg.norm(networks.observe(joints).tool - goals, axis=1)))
