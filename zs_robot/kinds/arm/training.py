"""The `training` part of an arm: exploration, coverage and validation. See `DataSource`."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from zs_robot.arrays import NUMPY
from zs_robot.errors import InputError
from zs_robot.evaluation.suite import Stream
from zs_robot.fb.job import Job
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.bags import read_bag
from zs_robot.kinds.arm.batch import BatchSimulation
from zs_robot.kinds.arm.evaluation.generators import Generator
from zs_robot.kinds.arm.geometry import Geometry
from zs_robot.kinds.arm.observation import Observer
from zs_robot.kinds.arm.robot import Arm
from zs_robot.reaching.learning.setup import ReachingSetup
from zs_robot.reaching.learning.transitions import Coverage, Transitions
from zs_robot.reaching.tasks.inference import Inference

__all__ = ["Setup", "coverage", "explore", "goal_errors", "read_bag", "read_dataset"]

_WALKS, _WALK_LENGTH = 512, 8  # simulated at once; periods
_SENSOR_NOISE = 5e-4  # rad
_NEAR = 0.1  # m from a tool position that counts as covered, for an arm of full size
_BINS, _MAX_ROWS = 36, 100_000
_EPISODES, _EPISODE_SECONDS = 48, 8.0

read_dataset = Transitions.load


class Setup(ReachingSetup):
    """Pretraining for an arm."""

    def __init__(self, job: Job, robot: Arm) -> None:
        super().__init__(job, robot)
        if self.recipe.near_share:
            raise InputError(
                f"{job.recipe}: near_share is for a base: an arm would need inverse kinematics"
            )


def explore(
    arm: Arm, period: float, rng: np.random.Generator, enough: Callable[[int], bool]
) -> Transitions:
    """Short random walks from random starts. They also run into the table and the arm itself."""
    simulation = BatchSimulation(arm, period)
    geometry = Geometry(arm, arm.description.limits.standoff)
    steps: list[np.ndarray] = []
    while not (steps and enough(len(steps) * _WALKS)):
        joints = np.array([geometry.place_at_random(rng) for _ in range(_WALKS)])
        drift = rng.uniform(-1, 1, joints.shape)  # carries a walk as far as the surfaces around it
        for _ in range(_WALK_LENGTH):
            action = (0.7 * drift + rng.normal(0, 0.5, joints.shape)).clip(-1, 1)
            velocities = arm.speeds * action
            simulation.randomise(rng)
            next_joints = simulation.step(joints, velocities)
            before, after = rng.normal([joints, next_joints], _SENSOR_NOISE * arm.scales)
            steps.append(np.stack([before, velocities, after]).astype(np.float32))
            joints = next_joints
    before, commanded, after = np.concatenate(steps, axis=1)
    return Transitions(before, commanded, after, period)


def coverage(data: Transitions, arm: Arm) -> Coverage:
    """The share of the workspace that the tool came near, and of each joint's range."""
    joints, workspace = data.joints[:: 1 + len(data) // _MAX_ROWS], arm.description.workspace
    points = workspace.sample(2000, np.random.default_rng(0))
    distances, _ = KDTree(Observer(arm, NUMPY)(joints).tool).query(points)
    share = float(np.mean(distances < _NEAR * workspace.scale))
    bins = ((joints - arm.lower) / (arm.upper - arm.lower) * _BINS).astype(int).clip(0, _BINS - 1)
    shares = [len(np.unique(column)) / _BINS for column in bins.T]
    ranges = dict(zip(arm.description.joints, shares, strict=True))
    return Coverage(len(data), share, "the workspace", ranges)


def goal_errors(model: Model) -> np.ndarray:
    """The tool's final distances from fixed validation goals, in metres."""
    arm, period, networks = model.robot_as(Arm), model.architecture.period, model.networks()
    generator = Generator(arm, np.random.default_rng([Stream.VALIDATION]))
    joints = np.array([generator.start() for _ in range(_EPISODES)])
    goals = np.array([generator.goal() for _ in range(_EPISODES)])
    inference = Inference(networks.backward)
    latent = inference.latent(inference.from_goals(goals))
    simulation = BatchSimulation(arm, period)
    for _ in range(round(_EPISODE_SECONDS / period)):
        actions = networks.act(networks.view(networks.observe(joints), latent))
        joints = simulation.step(joints, arm.speeds * actions)
    return np.linalg.norm(networks.observe(joints).tool - goals, axis=1)
