"""MuJoCo Warp against MuJoCo. Its first run on a CPU compiles for minutes, so CI leaves it out."""

import contextlib

import numpy as np
import pytest
import torch
import yaml
from on_device import share_draws

from zs_robot import InputError
from zs_robot.arrays import NUMPY
from zs_robot.fb.device import torch_backend
from zs_robot.fb.job import Job, shipped_recipe
from zs_robot.fb.model_folder import Model
from zs_robot.fb.on_policy.cosines import MIXING
from zs_robot.fb.pretrain import pretrain
from zs_robot.fb.setup import robot_setup
from zs_robot.kinds.mujoco import batch as legged
from zs_robot.kinds.mujoco import physics
from zs_robot.kinds.mujoco.collector import Collector
from zs_robot.kinds.mujoco.learner import Recipe
from zs_robot.kinds.mujoco.physics import MujocoPhysics, make_physics
from zs_robot.kinds.tabletop import batch as tabletop
from zs_robot.kinds.tabletop.policy import ToolCommand
from zs_robot.namespaces import HOST, on_host
from zs_robot.robots.robot import load_robot
from zs_robot.schema import read_yaml

SMALL = {
    "go2": {"robots": 24, "rollout_length": 4, "minibatches": 2},
    "ur5e_cube": {"robots": 4, "episode_length": 8, "gradient_steps": 8, "batch_size": 16},
}


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    pytest.importorskip("mujoco_warp")
    return request.param


def both(device):
    return MujocoPhysics(), make_physics("warp", device, 1)


# First, so that in `make gpu-report` its kernels compile while another process compiles the Go2's.
@pytest.mark.slow
def test_boxes_and_cylinders_are_lifted_as_in_mujoco(device, monkeypatch):
    share_draws(monkeypatch)
    monkeypatch.setattr(tabletop, "_CYLINDER_SHARE", 0.5)
    monkeypatch.setattr(tabletop, "_SMALL_SHARE", 1)
    robot, count, ends = load_robot("ur5e_cube"), 6, []
    for engine in both(device):
        simulation = tabletop.BatchSimulation(robot, 0.16, np.random.default_rng(0), engine)
        simulation.randomise(count)
        poses = np.tile([0.5, 0, 0.02, 0], (count, 1))
        start = poses - [0, 0, 0.013, 0], np.full(count, 0.085), poses
        simulation.reset(*map(engine.xp.place, start))
        for period in range(8):
            velocities = np.tile([0.05, 0, 0.1, 0.3], (count, 1)) * (period > 3)
            command = ToolCommand(engine.xp.place(velocities), engine.xp.zeros(count))
            _, contacts = simulation.step(command)
        ends.append(on_host(contacts.poses) * [1, 1, 1, 0.05])
    assert 0 < simulation.shapes.cylinder.sum() < count
    assert ends[0][:, 2].min() > 0.05
    assert ends[1] == pytest.approx(ends[0], abs=0.002)


@pytest.mark.slow
def test_a_go2_moves_as_in_mujoco_with_each_worlds_own_dynamics(device, monkeypatch):
    share_draws(monkeypatch)
    robot, heights = load_robot("go2"), []
    for engine in both(device):
        simulation = legged.BatchSimulation(robot, 8, np.random.default_rng(0), engine)
        for period in range(30):
            if period == 10:
                simulation.randomise_one()
                simulation.set_timestep(0.01)
            targets = np.tile(robot.home + 0.1 * np.sin(period / 4), (8, 1))
            readings = simulation.step(engine.xp.place(targets))
        parts = simulation.base_heights, readings.positions / 10, readings.feet[..., 2]
        heights.append(np.column_stack([*map(on_host, parts)]))
    assert np.ptp(heights[0], axis=0).max() > 0.005
    assert heights[1] == pytest.approx(heights[0], abs=0.001)


@pytest.mark.slow
def test_a_world_that_diverges_is_reset_and_a_capped_solver_prints_nothing(device, capfd):
    robot, rng, engine = load_robot("go2"), np.random.default_rng(0), both(device)[1]
    simulation, kicks = legged.BatchSimulation(robot, 8, rng, engine), np.zeros((8, 2))
    kicks[3] = np.nan
    simulation.push(engine.xp.place(kicks))
    for _ in range(20):
        readings = simulation.step(engine.xp.place(rng.normal(robot.home, 0.5, (8, 12))))
        assert all(np.isfinite(on_host(part)).all() for part in readings)
    assert on_host(readings.velocities).any(1).all()
    assert "iterations" not in capfd.readouterr().out


@pytest.mark.slow
def test_the_shipped_go2_fares_alike_and_never_waits_for_a_gpu(device):
    model, figures = Model.load("go2"), []
    recipe = read_yaml(Recipe, shipped_recipe("mujoco")).model_copy(update={"robots": 48})
    torch.manual_seed(0)
    for engine in both(device):
        xp, rng, costs = engine.xp, np.random.default_rng(0), []
        collector = Collector(model.robot, recipe, model.weights[MIXING], rng, engine)
        actor = model.networks(NUMPY if xp is HOST else torch_backend(xp.device)).actor
        collector.prepare(0.5)
        collector.step(actor(collector.inputs.actor)[0])  # which captures, and uploads constants
        with never_waiting(device):
            for _ in range(100):
                outcome = collector.step(actor(collector.inputs.actor)[0])
                costs.append(xp.stack([outcome.style_costs, outcome.fallen]))
        figures.append(on_host(xp.stack(costs)).mean((0, 2)))
    assert figures[1] == pytest.approx(figures[0], rel=0.25, abs=0.002)


@contextlib.contextmanager
def never_waiting(device):
    if device == "cuda":
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        if device == "cuda":
            torch.cuda.set_sync_debug_mode("default")


@pytest.mark.slow
@pytest.mark.parametrize("name", SMALL)
def test_the_learner_runs_on_warp(device, name, tmp_path, monkeypatch):
    monkeypatch.delattr(MujocoPhysics, "rollout")
    train_briefly(name, tmp_path, device, "warp")


@pytest.mark.gpu
@pytest.mark.parametrize("name", SMALL)
def test_a_gpu_learns_while_mujoco_simulates(name, tmp_path):
    train_briefly(name, tmp_path, "cuda", "mujoco")


def train_briefly(name, tmp_path, device, simulator):
    kind = load_robot(name).description.kind
    recipe = yaml.safe_load(shipped_recipe(kind).read_text()) | SMALL[name]
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    options = {"recipe": tmp_path / "recipe.yaml", "device": device, "simulator": simulator}
    job = Job(robot=name, out=tmp_path / "model", updates=2, **options)
    setup = robot_setup(job)
    setup.validate, setup.scores = lambda _: (), lambda *_: {}
    pretrain(job, setup=setup)
    assert Model.load(job.out).weights["actor.0.bias"].any()


def test_warp_is_chosen_only_where_it_is_installed_and_fits(tmp_path, monkeypatch):
    assert isinstance(make_physics("auto", "cpu", 1), MujocoPhysics)
    with pytest.raises(InputError, match="kinds mujoco and tabletop"):
        pretrain(Job(robot="ur5e", out=tmp_path / "model", simulator="warp"))
    monkeypatch.setattr(physics.importlib.util, "find_spec", lambda _: None)
    assert isinstance(make_physics("auto", "cuda:0", 1), MujocoPhysics)
    with pytest.raises(InputError, match=r"pip install '\.\[warp\]"):
        make_physics("warp", "cpu", 1)
