"""The tick's fast paths against the plain networks."""

import dataclasses
import subprocess
import sys

import mujoco
import numpy as np
import pytest
import scipy.optimize
import torch
from test_learning import learner_of, small_start

from zs_robot import Controller, Goal, InputError, Obstacle
from zs_robot.fb.model_folder import Model
from zs_robot.fb.tracing import TracedFunction
from zs_robot.kinds.arm import constraint_projection as sliding
from zs_robot.kinds.arm.geometry import Geometry
from zs_robot.kinds.arm.planning import devices
from zs_robot.kinds.arm.policy import ActorPolicy, view_of
from zs_robot.reaching.model.gpu import torch_runtime
from zs_robot.reaching.model.runtime import Runtime
from zs_robot.reaching.tasks.inference import Inference
from zs_robot.reaching.tasks.objective import PointEncoder, point_setpoint
from zs_robot.reaching.tasks.reward_field import RewardField


@pytest.fixture(scope="module", params=["ur5e", "turtlebot3"])
def any_model(request, model):
    if request.param == "ur5e":
        return model
    start = small_start(request.param)
    weights = learner_of(start).export()
    weights["actor.2.weight"] *= 20  # so that it does something
    return Model(start[0], start[3].architecture, weights)


def states_and_task(model, count, seed):
    networks, rng = model.networks(), np.random.default_rng(seed)
    states = rng.uniform(-1, 1, (count, len(model.robot.description.joints))).astype(np.float32)
    inference, goal = Inference(networks.backward), rng.choice(networks.backward.references, 1)
    turn = networks.observe(states[:1]).orientation * (seed % 2)
    return states, inference.latent(inference.from_goals(goal, turn))


@pytest.mark.parametrize("backend", ["traced", "cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_runtime_gives_what_the_networks_give(any_model, backend):
    networks = any_model.networks()
    is_traced = backend == "traced"
    runtime = Runtime(networks) if is_traced else torch_runtime(any_model, torch.device(backend))
    for seed, count in enumerate((1, 5, 5, 1)):
        states, latent = states_and_task(any_model, count, seed)
        view = view_of(networks, states, latent)
        actions = networks.act(view)
        value = networks.forward(view) @ latent.task_vector[0]
        assert np.abs(actions).max() > 0.01
        assert np.allclose(runtime.act(states, latent), actions, atol=1e-4)
        assert np.allclose(
            runtime.step(states, actions), networks.step(view.state, actions), 0, 1e-5
        )
        assert np.allclose(runtime.value(states, latent), value, rtol=1e-4, atol=1e-3)


def test_a_traced_function_follows_views_copies_and_settings():
    def function(x, y):
        turned = (x @ y.swapaxes(1, 2)).swapaxes(1, 2).reshape(-1, 9)
        return np.stack([turned[:, ::3] * np.exp(y).sum(1), (x[:, -1] ** 2).clip(0.1, 0.5)], -1)

    first, second = np.random.default_rng(0).normal(size=(2, 2, 4, 3, 3))
    traced = TracedFunction(function, first[:1], first[1:])
    traced.set(second[1, :1])
    result = traced(second[0])
    traced(first[0])
    assert np.allclose(result, function(second[0], second[1, [0] * 4]), rtol=1e-5, atol=1e-5)
    with pytest.raises(TypeError, match="may not branch"):
        TracedFunction(lambda x: x if x[0, 0] else -x, first[:1])


@pytest.mark.parametrize("rows", [1, 5])
def test_a_traced_layer_may_join_inputs_settings_and_one_result_twice(rows):
    rng = np.random.default_rng(0)
    weight, square = rng.normal(size=(15, 3)), rng.normal(size=(3, 3))

    def function(x, y):
        sine = np.sin(x)
        inner = np.concatenate([sine, (x > y) * y], -1)
        layer = np.concatenate([inner, y * y, sine, x @ square @ square], -1) @ weight + 1.0
        return np.concatenate([(layer + y) / 4, (sine * layer).sum(-1, keepdims=True), y], -1)

    first, second = rng.normal(size=(2, 2, rows, 3))
    traced = TracedFunction(function, first[:1], first[1:])
    assert np.allclose(traced(second[0]), function(second[0], first[1]), atol=1e-4)
    traced.set(second[1])
    assert np.allclose(traced(second[0]), function(*second), atol=1e-4)


@pytest.mark.parametrize("turn", [None, np.eye(3)])
def test_a_moving_goal_has_the_z_and_the_peak_of_a_still_one(model, turn):
    inference, point = Inference(model.networks().backward), np.array([0.4, -0.2, 0.3])
    quick, plain = PointEncoder(inference)(point, turn), point_setpoint(point, inference, turn)
    for ours, theirs in zip(quick.latent, plain.latent, strict=True):
        assert np.allclose(ours, theirs, atol=1e-4)
    policy = ActorPolicy(Runtime(model.networks()), inference)
    for step in [0.001] * 4 + [-0.004] * 3 + [0.3]:  # m: steadily, round a corner, and by a jump
        setpoint = point_setpoint(point := np.add(point, [0, step, 0]), inference, turn)
        policy.track(dataclasses.replace(setpoint, on_path=True), np.zeros(6))
        peak = inference.latent(setpoint.latent.task_vector).peak
        assert np.allclose(policy._latent.peak, peak, rtol=0, atol=1e-5)


@pytest.mark.skipif("torch.cuda.is_available()")
def test_a_missing_gpu_is_an_error_unless_the_device_is_auto(monkeypatch):
    with pytest.raises(InputError, match="no GPU on this machine"):
        Controller.load("ur5e", device="cuda")
    monkeypatch.setattr(devices, "_GPU_FILES", ["/"])  # a driver that torch cannot use
    assert (
        Controller.load("ur5e", device="auto").pipeline.rollouts.candidates
        == devices.CANDIDATES["cpu"]
    )


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_gpus_look_ahead_reaches_a_goal(new_run, monkeypatch, device):
    monkeypatch.setattr(
        "zs_robot.reaching.model.gpu.gpu_runtime",
        lambda model: torch_runtime(model, torch.device(device)),
    )
    run = new_run(device="cuda")
    run.controller.set_task(Goal([0.3, 0.3, 0.4]))
    run.run(5, until=lambda status: status.message == "reached")
    assert run.controller.pipeline.rollouts.candidates > devices.CANDIDATES["cpu"]
    assert run.controller.status.message == "reached"


def test_a_controller_on_the_cpu_imports_no_torch():
    code = (
        "import sys, zs_robot; zs_robot.Controller.load('ur5e', device='auto'); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "mujoco" in modules
    assert torch.cuda.is_available() or "torch" not in modules


def test_the_rates_of_gaps_are_those_of_mujocos_jacobians(arm):
    geometry = Geometry(arm, 0.3, [Obstacle("box", (0.4, 0, 0.3), (0.2, 0.2, 0.2))])
    geometry.place_at_random(np.random.default_rng(0))
    model, data, jacobians = geometry._model, geometry._data, np.zeros((2, 3, 6))
    assert data.ncon > 10
    for contact, rate in zip(data.contact, geometry.gaps()[1], strict=True):
        for jacobian, body in zip(jacobians, model.geom_bodyid[contact.geom], strict=True):
            mujoco.mj_jac(model, data, jacobian, None, contact.pos, body)
        assert np.allclose(rate, contact.frame[:3] @ (jacobians[1] - jacobians[0]))


def test_sliding_finds_the_forces_that_scipy_finds():
    rng = np.random.default_rng(0)
    for count in range(1, 40):
        rows, slack = rng.normal(size=(count, 6)), rng.normal(0.5, 1, count)
        system = np.vstack([rows.T, sliding._RIDGE * np.eye(count)])
        exact = scipy.optimize.nnls(system, np.append(np.zeros(6), -slack / sliding._RIDGE))[0]
        assert np.allclose(
            sliding._multipliers(rows @ rows.T, slack) @ rows, exact @ rows, atol=1e-6
        )


def test_a_light_field_keeps_the_best_and_the_lonely_samples():
    rng = np.random.default_rng(0)
    positions = np.vstack([rng.uniform(0, 0.4, (60_000, 3)), np.eye(3), -np.eye(3)])
    field = RewardField(positions, rng.random(len(positions)), (0.1, 0.5))
    light, rows = field.subsampled(), [field.rewards.argmax(), *range(-6, 0)]
    assert len(light.rewards) < 2000
    assert np.allclose(light(positions[rows]), field.rewards[rows])
    assert np.array_equal(field.around(positions[0], 48), field.nearest(positions[:1], 48)[1][0])
