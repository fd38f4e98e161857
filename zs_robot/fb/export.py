"""A model as ONNX files, which take and give the robot's own units."""

import dataclasses
import json
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from zs_robot.arrays import CROSS, NUMPY, Array, norm
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model, networks_of
from zs_robot.fb.onnx_graph import onnx_graph
from zs_robot.kinds.arm.robot import Arm
from zs_robot.reaching.model.backward import orientation_features
from zs_robot.reaching.model.networks import Networks
from zs_robot.reaching.tasks.inference import Inference, latent_at

FORMAT_VERSION = 1
FILES = ("policy.onnx", "backward.onnx", "goal.onnx")
_TRACED_ROWS, _CHECKED_ROWS = 3, 256
_TOLERANCE = 1e-3  # of the largest output


class Exported(NamedTuple):
    """One file, and how it compares with the networks that the runtime uses."""

    graph: onnx.ModelProto
    difference: float
    """The largest on random states and tasks, as a share of the largest output."""


class _Part(NamedTuple):
    function: Callable[..., dict[str, Array]]
    inputs: tuple[str, ...]
    purpose: str


def export(model: Model) -> dict[str, Exported]:
    """Each of `FILES`. A graph that fails the comparison raises InputError."""
    if not model.pretrained:
        raise InputError("this model has learned only from demonstrations, and has no actor")
    traceable = dataclasses.replace(NUMPY, solve=_solve)
    parts = _parts(networks_of(model.robot, model.architecture, model.weights, traceable))
    samples, results = _samples(model), {}
    for file, part, own in zip(FILES, parts, _parts(model.networks()), strict=True):
        inputs = {name: samples[name] for name in part.inputs}
        graph = onnx_graph(part.function, {name: x[:_TRACED_ROWS] for name, x in inputs.items()})
        graph.doc_string = part.purpose
        onnx.helper.set_model_props(graph, _metadata(model))
        onnx.checker.check_model(graph, full_check=True)
        (theirs,) = ReferenceEvaluator(graph).run(None, inputs)
        (ours,) = own.function(*inputs.values()).values()
        difference = float(np.abs(theirs - ours).max() / np.abs(ours).max())
        if not difference <= _TOLERANCE:
            raise InputError(f"{file} differs from the model by {difference:.1e} of its output")
        results[file] = Exported(graph, difference)
    return results


def _parts(networks: Networks) -> list[_Part]:
    inference = Inference(networks.backward)

    def policy(state: Array, task_vector: Array, peak: Array) -> dict[str, Array]:
        view = networks.view(
            networks.observe(state), latent_at(peak, task_vector, networks.backward)
        )
        return {"velocity": networks.act(view) * networks.speeds}

    def backward(position: Array, orientation: Array) -> dict[str, Array]:
        features = [networks.backward(position), orientation_features(orientation)]
        return {"features": np.concatenate(features, -1)}

    def goal(position: Array, orientation: Array) -> dict[str, Array]:
        vector = inference.from_goals(position, orientation)
        return {"task_vector": vector / norm(vector)}

    pose = ("position", "orientation")
    return [
        _Part(policy, ("state", "task_vector", "peak"), "The actor, without any safety filter."),
        _Part(backward, pose, "B: a task vector z stands for the reward B·z."),
        _Part(goal, pose, "A goal's task vector. An orientation of zeros leaves that free."),
    ]


def _samples(model: Model) -> dict[str, np.ndarray]:
    """Random states, each with another's pose as its goal. Half of the goals are only positions."""
    robot, networks, rng = model.robot, model.networks(), np.random.default_rng(0)
    if isinstance(robot, Arm):
        lower, upper = robot.lower, robot.upper
    else:
        upper = np.array([robot.reach / 2, robot.reach / 2, np.pi])
        lower = -upper
    states, others = rng.uniform(lower, upper, (2, _CHECKED_ROWS, len(lower))).astype(np.float32)
    positions = rng.choice(networks.backward.references, _CHECKED_ROWS)
    orientations = networks.observe(others).orientation.copy()
    orientations[::2] = 0
    vectors = Inference(networks.backward).from_goals(positions, orientations)
    task = {"task_vector": vectors / norm(vectors), "peak": positions}
    return {"state": states, "position": positions, "orientation": orientations, **task}


def _metadata(model: Model) -> dict[str, str]:
    robot, description = model.robot, model.robot.description
    texts = {"model": model.identity, "robot": description.name, "kind": description.kind}
    texts["base_frame"] = description.base_frame
    values = {
        "format_version": FORMAT_VERSION,
        "joint_names": description.joints,
        "velocity_names": description.joints if isinstance(robot, Arm) else ("speed", "turn_speed"),
        "velocity_scale": robot.speeds.tolist(),
        "reach": robot.reach,
    }
    if isinstance(robot, Arm):
        texts["tool_frame"] = robot.description.tool_frame
        values |= {"joint_lower": robot.lower.tolist(), "joint_upper": robot.upper.tolist()}
    return texts | {name: json.dumps(value) for name, value in values.items()}


def _solve(matrices: Array, columns: Array) -> Array:
    """By Cramer's rule, since ONNX has no solver."""
    rows = [matrices[:, index % 3] for index in range(5)]
    cofactors = [
        (rows[index + 1][:, :, None] * rows[index + 2][:, None]).reshape(-1, 9) @ CROSS
        for index in range(3)
    ]
    determinants = (rows[0] * cofactors[0]).sum(-1)
    return np.stack(cofactors, 2) @ columns / determinants[:, None, None]
