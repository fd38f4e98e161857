"""The part `export` of a MuJoCo robot: the actor, B, and all that is needed to feed them."""

from typing import Any

import numpy as np

from zs_robot.arrays import Array, Backend
from zs_robot.fb.export import Graph
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.mujoco.inference import RewardInference
from zs_robot.kinds.mujoco.networks import Networks
from zs_robot.kinds.mujoco.observation import ACTION_SCALE, Observer, observation_size
from zs_robot.kinds.mujoco.robot import MujocoRobot

METADATA_FILE = "metadata.json"
_TIES = 1e-2  # the peak is an argmax on a grid, and rounding may pick the neighbouring point


def graphs(model: Model, backend: Backend) -> dict[str, Graph]:
    """The actor, B, and the peak of B·z, which sets the speed of the gait clock."""
    networks: Networks = model.networks(backend)
    backward, xp = networks.backward, backend.xp
    home = backend.asarray(model.robot_as(MujocoRobot).home)

    def policy(observation: Array, task_vector: Array) -> Array:
        inputs = xp.concatenate([observation, backward.describe(task_vector)[1]], -1)
        return home + ACTION_SCALE * networks.actor(inputs)[0]

    return {
        "policy.onnx": Graph(
            policy,
            ("observation", "task_vector"),
            "joint_targets",
            "The actor, without any safety filter.",
            _TIES,
        ),
        "backward.onnx": Graph(
            lambda values: backward(backward.space.quantiles(values, backend)),
            ("values",),
            "features",
            "B at values of the named features: a task vector z stands for the reward B·z.",
        ),
        "peak.onnx": Graph(
            lambda task_vector: backward.describe(task_vector)[0],
            ("task_vector",),
            "peak",
            "The values of the named features at which B·z is highest.",
            _TIES,
        ),
    }


def samples(model: Model, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Random observations, and random goals that each name about half of the features."""
    robot, backward = model.robot_as(MujocoRobot), model.networks().backward
    space, inference = backward.space, RewardInference(backward)
    values = rng.uniform(space.lower, space.upper, (count, len(space.names)))
    goals = [
        {name: value for name, value in zip(space.names, row, strict=True) if rng.random() < 0.5}
        for row in values
    ]
    return {
        "observation": rng.normal(0, 0.5, (count, observation_size(robot))),
        "task_vector": np.array([inference.goal(goal or {space.names[0]: 0}) for goal in goals]),
        "values": values,
    }


def metadata(model: Model) -> dict[str, Any]:
    """The joints and their servos, the features, and the layout of an observation."""
    robot = model.robot_as(MujocoRobot)
    joints, servo = robot.joint_names, robot.description.servo
    lower, upper = (
        [float(x) if np.isfinite(x) else None for x in end] for end in (robot.lower, robot.upper)
    )
    body = [f"{sense}_{axis}" for sense in ("up", "gyro") for axis in "xyz"]
    senses = [
        f"{sense}/{joint}" for sense in ("position", "velocity", "target") for joint in joints
    ]
    return {
        "rate": robot.description.rate,
        "joint_names": joints,
        "kp": servo.kp,
        "kd": servo.kd,
        "joint_home": robot.home.tolist(),
        "joint_lower": lower,
        "joint_upper": upper,
        "joint_speed": robot.speeds.tolist(),
        "joint_torque": robot.torques.tolist(),
        "features": [feature._asdict() for feature in robot.features],
        "neutral_task_vector": RewardInference(model.networks().backward).neutral().tolist(),
        "observation": {
            "size": observation_size(robot),
            "layout": ["frame", "fast_mean", "slow_mean", "clock_sin", "clock_cos"],
            "frame": body + senses,
            **Observer(robot, 1).constants(),
        },
    }
