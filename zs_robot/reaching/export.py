"""The ONNX graphs of a robot that brings its tool to a goal, in the robot's own units."""

from typing import Any

import numpy as np

from zs_robot.arrays import Array, Backend, norm
from zs_robot.fb.export import Graph
from zs_robot.fb.model_folder import Model
from zs_robot.reaching.model.backward import orientation_features
from zs_robot.reaching.model.networks import Networks
from zs_robot.reaching.robot import ReachingRobot
from zs_robot.reaching.tasks.inference import Inference


def graphs(model: Model, backend: Backend) -> dict[str, Graph]:
    """The actor, B, and the function from a goal to its task vector."""
    networks: Networks = model.networks(backend)
    inference, speeds = Inference(networks.backward), backend.asarray(networks.speeds)

    def policy(state: Array, task_vector: Array) -> Array:
        latent = inference.latent(task_vector)
        return networks.act(networks.view(networks.observe(state), latent)) * speeds

    def backward(position: Array, orientation: Array) -> Array:
        features = [networks.backward(position), orientation_features(orientation)]
        return backend.xp.concatenate(features, -1)

    def goal(position: Array, orientation: Array) -> Array:
        vector = inference.from_goals(position, orientation)
        return vector / norm(vector)

    task, pose = ("state", "task_vector"), ("position", "orientation")
    return {
        "policy.onnx": Graph(policy, task, "velocity", "The actor, without any safety filter."),
        "backward.onnx": Graph(
            backward, pose, "features", "B: a task vector z stands for the reward B·z."
        ),
        "goal.onnx": Graph(
            goal, pose, "task_vector", "A goal's task vector. An orientation of zeros is left free."
        ),
    }


def samples_within(
    model: Model, lower: np.ndarray, upper: np.ndarray, count: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Random states between two bounds, and random goals, of which half have no orientation."""
    networks: Networks = model.networks()
    states, others = rng.uniform(lower, upper, (2, count, len(lower))).astype(np.float32)
    positions = rng.choice(networks.backward.references, count)
    orientations = networks.observe(others).orientation.copy()
    orientations[::2] = 0
    vectors = Inference(networks.backward).from_goals(positions, orientations)
    pose = {"position": positions, "orientation": orientations}
    return {"state": states, "task_vector": vectors / norm(vectors), **pose}


def common_metadata(robot: ReachingRobot) -> dict[str, Any]:
    """The metadata that does not depend on the kind."""
    return {
        "base_frame": robot.description.base_frame,
        "joint_names": robot.description.joints,
        "velocity_scale": robot.speeds.tolist(),
        "reach": robot.reach,
    }
