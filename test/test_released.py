"""Files that a release wrote open whole, mean what they meant, and resume."""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import safetensors.numpy
import yaml
from typer.testing import CliRunner

from zs_robot import Agent, Apprentice, Controller, Imitate, InputError
from zs_robot.cli.app import app
from zs_robot.fb.model_folder import Model
from zs_robot.imitation.demonstrators import last_group
from zs_robot.reaching.learning.transitions import Transitions
from zs_robot.reaching.model.networks import layer_sizes
from zs_robot.reaching.tasks.inference import Inference
from zs_robot.robots.robot import load_robot
from zs_robot.tasks.task_file import TaskFile

RELEASED = Path(__file__).parent / "released"
OUTPUTS = yaml.safe_load((RELEASED / "outputs.yaml").read_text())
ACTIONS = yaml.safe_load((RELEASED / "actions.yaml").read_text())
SEEN = OUTPUTS["agent"]["observations"]


def run(line):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def near(expected):
    return pytest.approx(np.array(expected), rel=1e-4, abs=1e-4)


def manifest_of(folder):
    return json.loads(Path(folder, "manifest.json").read_text())


def assert_holds(weights, file):
    stored = safetensors.numpy.load_file(RELEASED / file)
    assert weights.keys() == stored.keys()
    assert all(np.array_equal(weights[name], array) for name, array in stored.items())


def assert_includes(ours, stored):
    """A later release may add keys."""
    for key, value in stored.items():
        if isinstance(value, dict):
            assert_includes(ours[key], value)
        else:
            assert ours[key] == value, key


@pytest.fixture
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "released"))


@pytest.mark.parametrize("name", ["arm", "base", "taught"])
def test_a_robot_model_opens_whole(name):
    model, manifest = Controller.load(RELEASED / name).model, manifest_of(RELEASED / name)
    assert_holds(model.weights, f"{name}/weights.safetensors")
    assert (model.training, model.scores) == (manifest["training"], manifest["scores"])
    described = yaml.safe_load((RELEASED / name / "robot.yaml").read_text())
    assert_includes(model.robot.description.model_dump(mode="json"), described)


@pytest.mark.parametrize("name", ["arm", "base"])
def test_a_robot_model_gives_the_same_outputs(in_a_copy, name):
    run(f"export --model {name} --out onnx")
    inputs = {key: ACTIONS[name][key] for key in ("state", "task_vector")}
    policy = {"inputs": inputs, "output": ACTIONS[name]["velocity"]}  # which takes no `peak` now
    for file, case in (OUTPUTS[name] | {"policy.onnx": policy}).items():
        inputs = {key: np.array(rows, np.float32) for key, rows in case["inputs"].items()}
        session = onnxruntime.InferenceSession(f"onnx/{file}")
        (output,) = session.run(None, inputs)
        assert output == near(case["output"]), file
        assert session.run(None, {key: x[:1] for key, x in inputs.items()})[0] == near(output[:1])
    robot, metadata = Model.load(name).robot, session.get_modelmeta().custom_metadata_map
    assert tuple(json.loads(metadata["joint_names"])) == robot.description.joints
    assert json.loads(metadata["velocity_scale"]) == robot.speeds.tolist()
    with pytest.raises(InputError, match="--overwrite"):
        run(f"export --model {name} --out onnx")


@pytest.mark.parametrize("name", ["arm", "base"])
def test_inputs_that_a_robot_model_lacks_count_as_zero_columns(name):
    model, case = Model.load(RELEASED / name), ACTIONS[name]
    width, padded = layer_sizes(model.robot, model.architecture)["actor"][0], dict(model.weights)
    for key in ("actor.0.weight", "onward.0.weight"):
        assert padded[key].shape[1] < width
        padded[key] = np.pad(padded[key], [(0, 0), (0, width - padded[key].shape[1])])
    for networks in (model.networks(), dataclasses.replace(model, weights=padded).networks()):
        latent = Inference(networks.backward).latent(np.float32(case["task_vector"]))
        view = networks.view(networks.observe(np.float32(case["state"])), latent)
        assert networks.act(view) * networks.speeds == near(case["velocity"])
        assert networks.value(view, networks.act(view)) == near(case["value"])


def test_a_model_with_demonstrators_gives_the_same_rewards_and_values():
    model, expected = Model.load(RELEASED / "taught"), OUTPUTS["taught"]
    group, points = last_group(model), np.array(expected["points"])
    assert model.names == ("dock",)
    assert_holds(group.weights, "taught/demonstrators.safetensors")
    assert group.rewards(0, points) == near(expected["rewards"])
    assert group.values(points, group.weights["preferences"][0], 0) == near(expected["values"])
    controller = Controller.load(RELEASED / "taught")
    controller.set_task(Imitate("dock"))
    assert controller.imitating == "dock"


def test_an_agent_gives_the_same_outputs():
    agent, expected = Agent.load(RELEASED / "agent"), OUTPUTS["agent"]
    assert_holds(agent.weights, "agent/weights.safetensors")
    task = agent.task_from_rewards(SEEN, [1, 0, -1, 0.5])
    assert task == near(expected["task"])
    assert agent.features(SEEN) == near(expected["features"])
    assert np.array([agent.act(seen, task) for seen in SEEN]) == near(expected["actions"])


def test_an_apprentice_gives_the_same_outputs():
    model, expected = Apprentice.load(RELEASED / "apprentice"), OUTPUTS["apprentice"]
    assert_holds(model.weights, "apprentice/weights.safetensors")
    assert np.array([model.act(seen, "ada") for seen in SEEN]) == near(expected["actions"])
    assert model.reward("ada", SEEN[0], [1.0], SEEN[1]) == near(expected["reward"])


def test_datasets_open_whole(in_a_copy):
    data = Transitions.load(Path("dock.safetensors"), load_robot("turtlebot3"))
    columns, expected = [data.joints, data.velocities, data.next_joints], OUTPUTS["dataset"]
    assert (len(data), data.period) == (expected["length"], expected["period"])
    assert np.hstack(columns).sum(0, float) == near(expected["sums"])
    run("pretrain --env Pendulum-v1 --data agent --updates 1 --out again")
    counts = [manifest_of(folder)["training"]["transitions"] for folder in ("again", "agent")]
    assert counts[0] == counts[1]


@pytest.mark.parametrize(
    ("name", "command", "planned"),
    [
        ("robot", "pretrain --robot turtlebot3", ("icm", 3, 60)),
        ("env", "pretrain --env Pendulum-v1", ("fb", 3, 40)),
        ("demos", "learn-demos --model base --demos dock=dock.safetensors", ("psiphi", 0, 30)),
    ],
)
@pytest.mark.slow
def test_a_checkpoint_resumes(in_a_copy, name, command, planned):
    out = Path(f"unfinished-{name}")
    before = safetensors.numpy.load_file(out / "run" / "checkpoint.safetensors")
    run(f"{command} --out {out} --resume")
    training = manifest_of(out)["training"]
    training = training["taught"][-1] if name == "demos" else training
    assert (training["method"], training["seed"], training["updates"]) == planned
    file = "demonstrators" if name == "demos" else "weights"
    after = safetensors.numpy.load_file(out / f"{file}.safetensors")
    layers = [key for key in after if key.endswith(".0.weight")]
    old, new = (np.concatenate([one[key].ravel() for key in layers]) for one in (before, after))
    assert 0 < np.linalg.norm(new - old) < 0.1 * np.linalg.norm(old)


@pytest.mark.parametrize(
    "line",
    [
        "pretrain --robot turtlebot3 --out base",
        "pretrain --env Pendulum-v1 --out agent",
        "learn-demos --model base --demos dock=dock.safetensors --out taught",
    ],
)
def test_resuming_a_finished_model_leaves_it_as_it_is(in_a_copy, line):
    run(f"{line} --resume")
    assert manifest_of(line.split()[-1]) == manifest_of(RELEASED / line.split()[-1])


def test_task_files_open_whole():
    goal, path, reward = (TaskFile.read(RELEASED / f"{n}.yaml") for n in ("goal", "path", "reward"))
    points, (pillar,) = [[0.4, 0.1, 0.3], [0.5, -0.2, 0.4]], goal.obstacles
    assert np.hstack([goal.task.position, goal.task.orientation]) == near(
        [0.4, -0.45, 0.3, 1, 0, 0, 0]
    )
    assert pillar.shape == "cylinder"
    assert np.array([pillar.position, pillar.size]) == near([[0.5, -0.15, 0.25], [0.1, 0.1, 0.5]])
    for part in (goal.overlay, path.task, reward.task):
        assert part.positions == near(points)
    assert goal.overlay.rewards.tolist() == [-2, -1]
    assert reward.task.rewards.tolist() == [1, 1e-7]
