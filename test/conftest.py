import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when onnxruntime is imported

import itertools

import hypothesis
import numpy as np
import pytest
import yaml

from zs_robot.control.controller import Controller
from zs_robot.control.settings import Settings
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.evaluation.rollout import Rollout
from zs_robot.kinds.mujoco.networks import Architecture, initial_weights
from zs_robot.resources import find_robot
from zs_robot.robots.robot import load_robot
from zs_robot.ros.isolation import private_settings

PATIENT = ("methods", "psiphi", "reproduce", "successor_states")
# The other domains that are clear of Linux's ephemeral ports. No heavy test or demo takes one.
LIGHT_DOMAINS = (215 + number % 18 for number in itertools.count(os.getpid()))

os.environ.update(private_settings())
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
hypothesis.settings.load_profile("seeded")


def has_gpu():
    import torch

    return torch.cuda.is_available()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("gpu"):
            item.add_marker(pytest.mark.skipif(not has_gpu(), reason="needs a GPU"))
        if "bench" in item.fixturenames:
            item.add_marker("live")
            heavy = "page" in item.fixturenames or item.get_closest_marker("heavy")
            if "runtime" in item.fixturenames and not heavy:
                item.add_marker("light")
        elif item.path.stem.removeprefix("test_") in PATIENT:
            item.add_marker("patient")


@pytest.fixture(scope="session")
def model():
    return Model.load("ur5e")


@pytest.fixture(scope="session")
def random_go2(tmp_path_factory):
    """The folder of a Go2 model with small, random networks."""
    robot, folder = load_robot("go2"), tmp_path_factory.mktemp("go2")
    architecture = Architecture(hidden=(32,), discount=0.96)
    weights = initial_weights(robot, architecture, np.random.default_rng(0))
    weights["actor.1.weight"] *= 20  # so that the actor does something
    Model(robot, architecture, weights).save(folder, {}, {})
    return folder


@pytest.fixture(scope="session")
def arm(model):
    return model.arm


@pytest.fixture(scope="session")
def home(arm):
    return np.array(arm.description.home)


@pytest.fixture
def new_run(model, home):
    """Makes a controller and a simulation, after their first tick."""

    def make(start=home, obstacles=(), model=model, **settings):
        made = Rollout(Controller(model, Settings(**settings)), np.array(start), obstacles)
        made.run(1 / made.controller.settings.rate)
        return made

    return make


@pytest.fixture
def robot_file(tmp_path):
    """Writes a shipped robot's YAML with some keys changed. Sections are merged."""

    def write(shipped="ur5e", /, **changes):
        path = find_robot(shipped)
        values = yaml.safe_load(path.read_text().replace("../../", f"{path.parents[2]}/"))
        for key, value in changes.items():
            values[key] = values.get(key, {}) | value if isinstance(value, dict) else value
        (tmp_path / "cell.yaml").write_text(yaml.safe_dump(values))
        return tmp_path / "cell.yaml"

    return write


@pytest.fixture
def bench(monkeypatch, request):
    """A DDS domain of its own, on loopback."""
    from dds import Bench

    light = request.node.get_closest_marker("light")
    domain = str(next(LIGHT_DOMAINS)) if light else private_settings()["ROS_DOMAIN_ID"]
    monkeypatch.setenv("ROS_DOMAIN_ID", domain)
    made = Bench()
    yield made
    made.close()


@pytest.fixture
def runtime(bench, robot_file):
    """Starts zs_runtime, with a state timeout that a busy test machine can meet."""

    def start(timeouts={}, **parameters):  # noqa: B006
        robot = robot_file(timeouts={"joint_states": 0.5} | timeouts)
        defaults = {"robot": robot, "speed_scale": 0.5, "actions": "none"}
        return bench.start("runtime", **defaults | parameters)

    return start
