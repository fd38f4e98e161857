"""A quick look at the goal error while training runs."""

import numpy as np

from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.batch import BatchSimulation
from zs_robot.kinds.arm.evaluation.generators import Generator, Stream
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.diff_drive.augmentation import poses_within
from zs_robot.kinds.diff_drive.batch import MobileBatch
from zs_robot.kinds.diff_drive.poses import point_at
from zs_robot.reaching.tasks.inference import Inference

_EPISODES = 48
_SECONDS = 8.0


def median_goal_error(model: Model) -> float:
    """In metres, on fixed validation goals: the actor alone in MuJoCo, at the training period."""
    return float(
        np.median(_arm_errors(model) if isinstance(model.robot, Arm) else _base_errors(model))
    )


def _arm_errors(model: Model) -> np.ndarray:
    arm, period, networks = model.arm, model.architecture.period, model.networks()
    generator = Generator(arm, np.random.default_rng([Stream.VALIDATION]))
    joints = np.array([generator.start() for _ in range(_EPISODES)])
    goals = np.array([generator.goal() for _ in range(_EPISODES)])
    inference = Inference(networks.backward)
    latent = inference.latent(inference.from_goals(goals))
    simulation = BatchSimulation(arm, period)
    for _ in range(round(_SECONDS / period)):
        actions = networks.act(networks.view(networks.observe(joints), latent))
        joints = simulation.step(joints, arm.speeds * actions)
    return np.linalg.norm(networks.observe(joints).tool - goals, axis=1)


def _base_errors(model: Model) -> np.ndarray:
    base, period, networks = model.base, model.architecture.period, model.networks()
    rng, inference = np.random.default_rng([Stream.VALIDATION]), Inference(networks.backward)
    poses, goals = (poses_within(base.reach / 2, _EPISODES, rng) for _ in range(2))
    latent = inference.latent(inference.from_goals(point_at(goals)))
    simulation = MobileBatch(base, period, poses)
    for _ in range(round(1.5 * base.reach / base.speeds[0] / period)):
        actions = networks.act(networks.view(networks.observe(poses), latent))
        poses = simulation.step(base.speeds * actions)
    return np.linalg.norm(point_at(poses - goals), axis=1)
