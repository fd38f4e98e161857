"""Export and the table of features. test_released.py exports an arm and a base."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnxruntime import InferenceSession
from typer.testing import CliRunner

import zs_robot
from zs_robot import InputError
from zs_robot.arrays import NUMPY
from zs_robot.cli.app import app
from zs_robot.fb.export import Graph, export
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.mujoco import export as mujoco_export
from zs_robot.kinds.mujoco.inference import RewardInference
from zs_robot.kinds.mujoco.policy import ActorPolicy, Senses


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def deployed_observer(metadata):
    """A generator of observations, written from the manual and the metadata alone."""
    layout, period = metadata["observation"], 1 / metadata["rate"]
    means, phase, amplitude, observation = None, 0.0, 0.0, None
    while True:
        senses, peak = yield observation
        frame = (senses - layout["frame_origin"]) * layout["frame_scale"]
        means = np.array([frame, frame]) if means is None else means
        means += np.array(layout["mean_rates"])[:, None] * (frame - means)
        speed = np.linalg.norm(peak @ layout["clock_velocity_weights"])
        frequency = layout["clock_frequency"] + layout["clock_frequency_gain"] * speed
        phase += 2 * np.pi * frequency * period
        moving = speed > layout["clock_least_speed"]
        amplitude += period / (layout["clock_rise_time"] if moving else -layout["clock_fall_time"])
        amplitude = np.clip(amplitude, 0, 1)
        clock = layout["clock_scale"] * amplitude * np.array([np.sin(phase), np.cos(phase)])
        observation = np.float32([[*frame, *means.ravel(), *clock]])


@pytest.mark.patient
def test_a_deployer_gets_the_runtimes_joint_targets_from_the_files_alone(random_go2, tmp_path):
    run("export", "--model", random_go2, "--out", tmp_path)
    metadata = json.loads((tmp_path / "metadata.json").read_text())
    policy, backward, peak = (
        InferenceSession(tmp_path / f"{name}.onnx") for name in ("policy", "backward", "peak")
    )
    model, rng = Model.load(random_go2), np.random.default_rng(0)
    robot, networks = model.robot, model.networks()
    assert (metadata["joint_names"], metadata["kp"], metadata["kd"]) == (robot.joint_names, 25, 0.5)
    assert (
        str(Path(zs_robot.__file__).parent).encode() not in (tmp_path / "policy.onnx").read_bytes()
    )

    walking = RewardInference(networks.backward).goal({"vx": 0.8, "vy": 0.2, "wz": -0.5})
    actor, observer = ActorPolicy(robot, networks), deployed_observer(metadata)
    next(observer)
    for z in [walking] * 15 + [np.array(metadata["neutral_task_vector"])] * 15:
        senses = Senses(*(rng.normal(size=size) for size in (12, 12, 3, 3)))
        sent, task = rng.normal(size=12), {"task_vector": np.float32([z])}
        frame = np.r_[senses.up, senses.gyro, senses.positions, senses.velocities, sent]
        observation = observer.send((frame, peak.run(None, task)[0][0]))
        ((targets,),) = policy.run(None, {"observation": observation, **task})
        assert np.abs(targets - robot.home).max() > 0.1
        assert targets == pytest.approx(actor(senses, sent, z), abs=3e-3)

    space = networks.backward.space
    values = rng.uniform(space.lower, space.upper, (5, len(space.names)))
    (features,) = backward.run(None, {"values": np.float32(values)})
    assert features == pytest.approx(networks.backward(space.quantiles(values)), abs=1e-3)


@pytest.mark.patient
def test_a_graph_that_differs_from_the_model_is_refused(random_go2, monkeypatch):
    def graphs(model, backend):
        factor = 1 if backend is NUMPY else 1.01
        return {"wrong.onnx": Graph(lambda x: factor * x, ("values",), "y", "")}

    monkeypatch.setattr(mujoco_export, "graphs", graphs)
    with pytest.raises(InputError, match=r"wrong\.onnx differs from the model by 1e-02"):
        export(Model.load(random_go2))


def test_features_are_listed_with_units_ranges_and_functions(random_go2):
    listed = json.loads(run("features", "--model", random_go2, "--json"))
    height = {"name": "height", "unit": "m", "lower": 0.17, "upper": 0.38, "neutral": 0.3}
    assert height in listed["features"]
    assert "near(value, target, width)" in listed["functions"]
    table = run("features", "--model", random_go2)
    assert ["wz", "rad/s", "-2.5", "2.5", "0"] in [line.split() for line in table.splitlines()]


def test_an_unbounded_feature_is_null_in_json():
    x = json.loads(run("features", "--model", "turtlebot3", "--json"))["features"][0]
    assert x == {"name": "x", "unit": "m", "lower": None, "upper": None, "neutral": None}


def test_an_arms_features_hold_its_workspace(arm):
    points = arm.description.workspace.sample(5000, np.random.default_rng(0))
    for feature, values in zip(arm.features[:3], points.T, strict=True):
        assert feature.lower <= values.min() < feature.lower + 0.06
        assert feature.upper - 0.06 < values.max() <= feature.upper
