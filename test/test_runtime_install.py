"""The install for a robot's own computer: `make runtime`."""

import json
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
SCRIPT = """
import importlib, json, sys
class Absent:
    def find_spec(name, *_):
        if name in json.loads(sys.argv[1]):
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, Absent)
from zs_robot import Controller
from zs_robot.cli.app import app
from zs_robot.ros.adapter import adapter_of
for name in sys.argv[2:]:
    controller = Controller.load(name)
    controller.step(None)
    adapter_of(controller.model.robot.description.kind)
for name in ("runtime_node", "sim_node", "action_node", "doctor", "client", "tour"):
    importlib.import_module(f"zs_robot.ros.{name}")
app(["--help"])
"""


def needed(lines):
    """The installed distributions that these requirements bring, by name."""
    found, pending = {}, [Requirement(line) for line in lines]
    while pending:
        requirement = pending.pop()
        name, marker = canonicalize_name(requirement.name), requirement.marker
        if name not in found and (marker is None or marker.evaluate({"extra": ""})):
            found[name] = metadata.distribution(name)
            pending += map(Requirement, found[name].requires or ())
    return found


@pytest.fixture(scope="module")
def packages():
    lines = (ROOT / "requirements-runtime.txt").read_text().splitlines()
    return needed(line for line in lines if not line.startswith("#"))


def test_its_bounds_are_those_of_the_full_install():
    lines = (ROOT / "requirements-runtime.txt").read_text().splitlines()[1:]
    bounds, setup = [line.partition(";")[0] for line in lines], (ROOT / "setup.py").read_text()
    assert [bound for bound in bounds if f'"{bound}"' not in setup] == ["mujoco-core>=4.2"]


def test_its_packages_take_under_300_mb(packages):
    files = [file.locate() for one in packages.values() for file in one.files or ()]
    assert 100e6 < sum(file.stat().st_size for file in files if file.suffix != ".pyc") < 300e6


@pytest.mark.slow
def test_every_shipped_model_and_node_loads_with_nothing_else(packages):
    others = needed(metadata.requires("zs_robot")).keys() - packages.keys()
    absent = [
        module
        for module, owners in metadata.packages_distributions().items()
        if set(map(canonicalize_name, owners)) <= others
    ]
    assert {"torch", "matplotlib", "rosbags", "viser"} <= set(absent)
    models = [folder.name for folder in (ROOT / "models").iterdir()]
    words = [sys.executable, "-c", SCRIPT, json.dumps(absent), *models]
    assert "constraint" in subprocess.check_output(words, text=True, timeout=300)
