"""Training's simulations on tensors: they agree with NumPy, and never need the host.

Stand-ins take the place of MuJoCo Warp, which `test_warp.py` compares with MuJoCo.
"""

from functools import partial

import numpy as np
import pytest
import torch
from legged import GO2, LEVER
from on_device import share_draws
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from zs_robot.fb.device import torch_backend
from zs_robot.fb.job import shipped_recipe
from zs_robot.fb.learner import Optimizer
from zs_robot.fb.model_folder import Model
from zs_robot.fb.on_policy.cosines import first_mixing
from zs_robot.fb.on_policy.experience import PooledTasks
from zs_robot.fb.on_policy.rollouts import roll_out
from zs_robot.kinds.mujoco.backward import FeatureSpace
from zs_robot.kinds.mujoco.collector import Collector
from zs_robot.kinds.mujoco.learner import Recipe
from zs_robot.kinds.mujoco.networks import Architecture, Networks, initial_weights
from zs_robot.kinds.mujoco.physics import MujocoPhysics
from zs_robot.kinds.mujoco.training_tasks import draw_tasks
from zs_robot.kinds.tabletop import learner as tabletop
from zs_robot.kinds.tabletop.training_tasks import TrainingTasks
from zs_robot.namespaces import HOST, namespace_on, on_host
from zs_robot.schema import read_yaml

CPU, META = (namespace_on(torch.device(name)) for name in ("cpu", "meta"))
LEGGED = pytest.mark.parametrize("robot", [GO2, LEVER], ids=["go2", "lever"])


class RecordedPhysics(MujocoPhysics):
    """MuJoCo, which keeps every call."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def rollout(self, states, controls):
        results = super().rollout(states, controls)
        self.calls.append([part.copy() for part in (states, controls, *results)])
        return results


class ReplayedPhysics(MujocoPhysics):
    """Expects the recorded calls, as tensors. To simulate again would magnify their rounding."""

    xp = CPU

    def __init__(self, recorded):
        super().__init__()
        self._calls = recorded.calls

    def rollout(self, states, controls):
        recorded = self._calls.pop(0)
        for tensor, array in zip((states, controls), recorded, strict=False):
            np.testing.assert_allclose(tensor, array, 1e-4, 1e-4)
        return tuple(map(CPU.place, recorded[2:]))


class MetaPhysics:
    """Results of the right shapes on the meta device, where to read any value is an error."""

    xp = META

    def load(self, models, choices):
        self._sensors = models[0].nsensordata

    def rollout(self, states, controls):
        assert states.is_meta
        assert controls.is_meta
        return tuple(META.zeros((*controls.shape[:2], n)) for n in (states.shape[1], self._sensors))


class MetaGenerator(torch.Generator):
    device = META.device


class StaysOnDevice(TorchFunctionMode):
    """Refuses what the meta device lets pass, but would make the host wait for a GPU."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        name = function.__name__
        for x in tree_leaves((arguments, options)):
            assert not isinstance(x, np.ndarray), f"{name} takes an array"
            assert getattr(x, "is_meta", True), f"{name} takes a tensor of the host"
        if name in ("tensor", "as_tensor", "asarray"):
            assert isinstance(arguments[0], torch.Tensor), "numbers are copied to the device"
        if name in ("__getitem__", "__setitem__"):
            for index in arguments[1] if isinstance(arguments[1], tuple) else arguments[1:2]:
                assert not isinstance(index, list), "a list of indices is copied to the device"
                assert getattr(index, "dtype", None) != torch.bool, "a mask is counted"
        return function(*arguments, **options or {})


def assert_alike(ours, theirs, tolerance=1e-4):
    for name, tensor, array in zip(ours._fields, ours, theirs, strict=True):
        if isinstance(array, tuple):
            assert_alike(tensor, array, tolerance)
        else:
            np.testing.assert_allclose(tensor.float(), array, tolerance, tolerance, err_msg=name)


class FewTasks(Collector):
    """Its robots take the same eight tasks in turn, however many are drawn at once."""

    restart_chance = 0.5

    def _draw(self, count):
        vectors = draw_tasks(self.backward, 8, np.random.default_rng(0))
        return [np.tile(x, (count // 8, 1)) for x in (vectors, *self.backward.describe(vectors))]


def legged_collector(robot, physics):
    recipe = read_yaml(Recipe, shipped_recipe("mujoco")).model_copy(update={"robots": 16})
    mixing = first_mixing(FeatureSpace(robot).pairs)
    collector = FewTasks(robot, recipe, mixing, np.random.default_rng(0), physics)
    collector.prepare(0.5)
    return collector


@LEGGED
def test_a_legged_robot_has_the_same_experience_on_tensors(robot, monkeypatch):
    share_draws(monkeypatch)
    monkeypatch.setattr("zs_robot.kinds.mujoco.collector._TASK_TIME", 0.5)
    physics = RecordedPhysics()
    ours, theirs = (legged_collector(robot, one) for one in (ReplayedPhysics(physics), physics))
    actions = 1.5 * torch.randn(16, len(robot.home), generator=torch.manual_seed(0))
    outcomes = []
    for _ in range(25):
        outcomes.append(theirs.step(actions))
        assert_alike(ours.step(actions), outcomes[-1])
        assert_alike(ours.inputs, theirs.inputs)
    falls, ends = np.sum([(one.fallen, one.ended) for one in outcomes], (0, 2))
    assert ends > falls + 8
    assert (falls > 0) == robot.floating


@LEGGED
def test_a_legged_robots_rollout_stays_on_the_device(robot):
    collector, backend = legged_collector(robot, MetaPhysics()), torch_backend(META.device)
    architecture = Architecture(hidden=(8,), discount=0.9)
    weights = initial_weights(robot, architecture, np.random.default_rng(0))
    networks = Networks(robot, {name: backend.asarray(x) for name, x in weights.items()}, backend)
    rollout = partial(roll_out, collector, networks, 2, 0.3, MetaGenerator(), torch.float32)
    rollout()  # which uploads the constants
    collector.prepare(0.6)
    with StaysOnDevice():
        results = *collector.step(rollout().means[0]), *collector.inputs
    assert all(part.is_meta and part.dtype in (torch.float32, torch.bool) for part in results)


@pytest.fixture(scope="module")
def tabletop_learner():
    """A function that makes a small learner of the shipped model, for a physics and a device."""
    model = Model.load("ur5e_cube")
    small = {"robots": 24, "episode_length": 8, "gradient_steps": 8, "batch_size": 16}
    recipe = read_yaml(tabletop.Recipe, shipped_recipe("tabletop")).model_copy(update=small)
    tasks = TrainingTasks(model.networks().backward, np.random.default_rng(0))
    return lambda physics, device="cpu": tabletop.OffPolicyLearner(
        model.robot,
        recipe,
        model.weights,
        torch.device(device),
        np.random.default_rng(0),
        physics,
        tasks,
    )


def test_a_gripper_has_the_same_episodes_and_batches_on_tensors(tabletop_learner, monkeypatch):
    share_draws(monkeypatch)
    monkeypatch.setattr(tabletop, "has_bfloat16", lambda _: False)
    physics, results = RecordedPhysics(), []
    for learner in map(tabletop_learner, (physics, ReplayedPhysics(physics))):
        episodes = learner._collector.collect(learner._act, 24, 12, 0.5, 0.6)
        learner._replay.add(episodes)
        batch = learner._replay.sample(200)
        figures = *learner._costs(batch), learner._fb_loss(batch).detach()
        results.append((episodes, batch, figures, learner.memory()))
    (episodes, batch, figures, memory), ours = results
    assert_alike(ours[0], episodes, 1e-3)
    assert_alike(ours[1], batch, 1e-3)
    for tensor, array in zip(ours[2], figures, strict=True):
        np.testing.assert_allclose(tensor, array, 1e-3, 1e-4)
    assert ours[3]["replay.states"] == pytest.approx(memory["replay.states"], abs=1e-3)
    assert batch.inputs[:, -11:].max() > 0.5  # some way is barred by a region
    assert np.ptp(episodes.poses[..., 2], axis=1).max() > 0.03  # and some object is lifted


def test_a_tabletop_update_stays_on_the_device_but_for_its_new_scenes(
    tabletop_learner, monkeypatch
):
    monkeypatch.setattr(Optimizer, "step", lambda *_: None)  # fused Adam has no meta kernel
    learner = tabletop_learner(MetaPhysics(), "meta")
    learner.update(0.5)  # which uploads the tables and the constants
    monkeypatch.setattr(learner.simulation, "randomise", lambda _: None)
    with StaysOnDevice():
        losses = learner.update(0.6)
    assert all(losses[name].is_meta for name in ("value", "actor", "forward_backward"))


def test_a_device_keeps_the_buffer_while_the_host_simulates(tabletop_learner):
    learner = tabletop_learner(MujocoPhysics(), "meta")
    learner._replay.add(learner._collector.collect(lambda x: 0 * x[:, :5], 4, 8, 0.5, 0.5))
    assert learner._replay.sample(8).inputs.is_meta


@pytest.mark.parametrize(
    "crossing",
    [
        lambda x: bool(x.any()),
        on_host,
        lambda x: x[x > 0],
        lambda x: x.__setitem__(x > 0, x[:2]),
        lambda x: x[[0, 1]],
        lambda x: x[np.arange(2)],
        lambda x: x + np.ones(3),
        lambda x: x + torch.ones(3),
        lambda x: x + torch.tensor([1, 2, 3], device=x.device),
        lambda x: x + META.place(np.ones(3)),
        lambda x: x + META.constant(np.full(3, 0.123)),
    ],
)
def test_each_way_to_the_host_is_noticed(crossing):
    with pytest.raises((AssertionError, RuntimeError, TypeError)), StaysOnDevice():
        crossing(META.zeros(3))


def test_a_reset_on_the_host_touches_only_its_robots():
    simulation = legged_collector(GO2, MujocoPhysics()).simulation
    before, mask = simulation.step(np.tile(GO2.rest, (16, 1))), np.arange(16) % 3 == 0
    simulation.reset(mask)
    after = simulation.read()
    assert np.array_equal(after.features[~mask], before.features[~mask])
    assert np.array_equal(after.velocities.any(1), ~mask)
    assert np.array_equal((simulation.targets == GO2.home).all(1), mask)


def test_the_pool_hands_out_its_tasks_in_turn_and_is_renewed():
    numbers = iter(range(10**6))
    tasks = PooledTasks(lambda count: [np.fromiter(numbers, float, count)[:, None]], 4, CPU)
    for ended in [0, 1, 0, 1], [0, 0, 0, 0], [1, 0, 0, 0]:
        tasks.replace(torch.tensor(ended) > 0)
    assert tasks.columns[0][:, 0].tolist() == [6, 4, 2, 5]
    for _ in range(8):
        tasks.prepare()
    for _ in range(300):
        tasks.replace(torch.ones(4) > 0)
        assert tasks.columns[0].min() >= 4 + 1024


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, size: rng.random(size),
        lambda rng, size: rng.standard_normal(size),
        lambda rng, size: rng.normal(rng.random(size), 0.5),
        lambda rng, size: rng.exponential(rng.random(size)),
        lambda rng, size: rng.choice((1, 4, 2), size, p=(0.1, 0.6, 0.3)),
        lambda rng, size: rng.uniform(-1, 2, size),
        lambda rng, size: rng.integers(3, size=size),
    ],
)
def test_a_device_draws_from_numpys_distributions(draw):
    torch.manual_seed(0)
    ours, theirs = (
        np.quantile(draw(xp.generator(np.random.default_rng(0)), 40_000), [0.02, 0.2, 0.5, 0.9])
        for xp in (CPU, HOST)
    )
    assert ours == pytest.approx(theirs, abs=0.06)
