import re
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces
from test_environments import Fixed, pixels
from test_learning import CPU, small_start

from zs_robot.arrays import NUMPY
from zs_robot.environments.grid_worlds import open_grid
from zs_robot.environments.spaces import Spaces
from zs_robot.errors import InputError
from zs_robot.fb.checkpoint import Checkpoint
from zs_robot.fb.device import torch_backend
from zs_robot.fb.encoder import Encoder
from zs_robot.fb.gpi import improved_values, von_mises_fisher
from zs_robot.fb.job import Job
from zs_robot.fb.methods import METHODS
from zs_robot.fb.methods.method import orthonormality
from zs_robot.fb.mlp import random_layers
from zs_robot.fb.model_folder import Model, read_manifest
from zs_robot.fb.model_free.agent import Agent
from zs_robot.fb.model_free.collector import Collector
from zs_robot.fb.model_free.learner import ModelFreeLearner, smooth_rewards
from zs_robot.fb.model_free.recipe import AgentArchitecture, AgentRecipe, compose_recipe
from zs_robot.fb.pretrain import pretrain, pretrain_agent
from zs_robot.fb.run_folder import RunFolder
from zs_robot.reaching.learning.feature_learner import FeatureLearner
from zs_robot.reaching.model.backward import Backward

FIXED = ("random", "visr-random")
SMALL = {
    "architecture": {"dimension": 8, "hidden": [48, 48], "feature_hidden": [32], "discount": 0.7},
    "warm_up": 600,
    "episode_length": 10,
    "batch_size": 64,
    "learning_rate": 6e-3,
    "feature_learning_rate": 3e-3,
}


class Line(Fixed):
    """A point that moves along [−1, 1]. It is seen as a number, or as a lit column of pixels."""

    def __init__(self, image=False):
        seen = pixels(8, 9, 1) if image else spaces.Box(-1, 1, (1,))
        super().__init__(seen, spaces.Box(-0.5, 0.5, (1,)))
        self.image = image

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-1, 1)
        return self.see(self.place), {}

    def step(self, action):
        self.place = np.clip(self.place + action[0], -1, 1)
        return self.see(self.place), np.nan, False, False, {}  # the reward must never be read

    def see(self, place):
        column = 255 * (np.arange(9) == round(4 + 4 * place))
        return np.tile(column[:, None], (8, 1, 1)) if self.image else [place]


@pytest.mark.parametrize("method", METHODS)
def test_each_method_learns_values_and_only_the_random_ones_keep_their_features(method):
    torch.manual_seed(0)
    world, recipe = (
        open_grid(3),
        compose_recipe(METHODS[method].defaults, SMALL | {"cycle": 20, "warm_up": 300}),
    )
    described = Spaces.of(world)
    collector = Collector(described, [world], recipe, np.random.default_rng(0), CPU)
    learner = ModelFreeLearner(collector, METHODS[method], recipe, CPU)
    before = Agent(described, recipe.architecture, learner.export())
    for update in range(80):
        learner.update(update / 80)
    agent, cells = Agent(described, recipe.architecture, learner.export()), list(range(9))
    assert np.array_equal(agent.features(cells), before.features(cells)) == (method in FIXED)
    shares = []
    for goal in (0, 2, 6, 8):
        task, rewards = agent.task_from_goal(goal), np.eye(9)[goal]
        policy = np.eye(4)[[agent.act(cell, task) for cell in cells]]
        shares.append(
            world.values(policy, rewards, 0.7).sum() / world.optimal_values(rewards, 0.7).sum()
        )
    assert np.mean(shares) > 0.7


@pytest.mark.parametrize("image", [False, True])
def test_continuous_actions_reach_goals_from_numbers_and_from_pixels(tmp_path, image):
    agent = pretrain_agent(lambda: Line(image), tmp_path, updates=300, recipe=SMALL)
    line = Line(image)
    seen, _ = line.reset(seed=0)
    for goal, gpi in ((-0.75, 0), (0.75, 0), (-0.5, 4)):
        task = agent.task_from_goal(line.see(goal))
        for _ in range(8):
            seen = line.step(agent.act(seen, task, gpi))[0]
        assert line.place == pytest.approx(goal, abs=0.4)


def test_nothing_is_counted_beyond_the_end_of_an_episode(tmp_path):
    class Brief(Line):
        def step(self, action):
            return super().step(action)[0], 0.0, True, False, {}

    recipe = SMALL | {"architecture": SMALL["architecture"] | {"discount": 0.99}}
    agent = pretrain_agent(Brief(), tmp_path, updates=150, recipe=recipe, method="random")
    task, networks = agent.task_from_goal([0.0])[None], agent.networks
    pair = networks.pair(networks.encode(np.zeros((1, 1))), task, np.zeros((1, 1)))
    assert abs(pair - agent.features([[0.0]])).max() < 1


def test_an_interrupted_run_goes_on_and_its_steps_serve_another_method(tmp_path):
    (tmp_path / "small.yaml").write_text(str(SMALL))
    job = Job(
        env="CartPole-v1",
        out=tmp_path / "a",
        updates=30,
        method="low-rank-sr",
        recipe=tmp_path / "small.yaml",
    )

    def interrupt(progress):
        if progress.stage == "training":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pretrain(job, interrupt)
    stored = Checkpoint(RunFolder(job.out).checkpoint)
    for change, text in [
        ({"resume": False}, "unfinished run"),
        ({"env": "Acrobot-v1"}, "environment other than"),
        ({"env": None, "recipe": None}, "robot other than"),
        ({"method": "icm"}, "began with the method"),
    ]:
        with pytest.raises(InputError, match=text):
            pretrain(job.model_copy(update={"resume": True} | change))
    manifest = pretrain(Job(env=job.env, out=job.out, resume=True))
    assert (manifest.training["updates"], manifest.training["method"]) == (30, "low-rank-sr")
    assert manifest.training["transitions"] == np.count_nonzero(stored.weights["replay/left"])

    offline = job.model_copy(update={"out": tmp_path / "b", "data": (job.out,), "method": "icm"})
    assert pretrain(offline).training["transitions"] == manifest.training["transitions"]
    for change, text in [
        ({"method": "visr", "recipe": None}, "which z"),
        ({"env": "Acrobot-v1"}, "other than"),
    ]:
        with pytest.raises(InputError, match=text):
            pretrain(offline.model_copy(update={"overwrite": True} | change))


def test_the_manuals_example_runs_and_its_model_is_checked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[1] / "docs" / "methods.md").read_text()
    assert set(re.findall(r"^\| `([\w-]+)`", page, re.M)) >= {
        *METHODS,
        *AgentRecipe.model_fields,
        *AgentArchitecture.model_fields,
    }
    names = {}
    exec(
        re.sub(r"updates=\w+", "updates=2", re.search(r"```python\n(.*?)```", page, re.S)[1]), names
    )
    agent, (folder,) = names["agent"], tmp_path.glob("runs/*")
    assert read_manifest(folder).environment == "Pendulum-v1"
    seen = [[1, 0, 0], [0, 1, 0]]
    for call, text in [
        (lambda: Model.load(folder), "not for a robot"),
        (lambda: Agent.load("ur5e"), "for a robot"),
        (lambda: agent.task_from_rewards(seen, [1]), "as many rewards"),
        (lambda: agent.task_from_rewards(seen, [0, 0]), "not all zero"),
        (lambda: agent.task_from_rewards(seen, [1, np.inf]), "finite"),
        (lambda: agent.act(seen[0], [1, 2]), "50 finite numbers"),
        (lambda: pretrain_agent("Pendulum-v1", folder), "finished model"),
        (lambda: pretrain_agent("Pendulum-v1", "x", method="sf"), "one of: fb, visr"),
        (lambda: pretrain_agent("Pendulum-v1", "x", recipe={"epsilom": 1}), "mean 'epsilon'"),
        (lambda: pretrain_agent("Pendulum-v1", "x", updates=1, minutes=1), "not both"),
    ]:
        with pytest.raises(InputError, match=text):
            call()
    (folder / "spaces.json").write_text("{}")
    with pytest.raises(InputError, match="fails its checksum"):
        Agent.load(folder)


@pytest.fixture(scope="module")
def start():
    return small_start("ur5e")


@pytest.mark.parametrize("method", [name for name in METHODS if name != "fb"])
def test_on_a_robot_each_method_moves_b_and_keeps_it_orthonormal(start, method):
    torch.manual_seed(0)
    learner = FeatureLearner(*start, CPU, METHODS[method], seed=0)
    before = learner.export()
    for progress in [*np.linspace(0.08, 0.32, 6), 0.5]:
        learner.update(progress)
    settled = learner.export()
    learner.update(0.6)
    after, (robot, _, even, recipe, _) = learner.export(), start
    assert np.allclose(after["backward.mix"], before["backward.mix"]) == (method in FIXED)
    assert np.array_equal(after["backward.mix"], settled["backward.mix"])
    places = Model(robot, recipe.architecture, after).networks().observe(even.next_joints).tool
    features = Backward(after, NUMPY)(places)
    assert features.T @ features / len(features) == pytest.approx(np.eye(24), abs=0.01)


def test_an_encoder_gives_the_same_on_numpy_and_torch():
    rng, space = np.random.default_rng(0), spaces.Tuple([spaces.Discrete(3), pixels(50, 37, 3)])
    layout = Spaces.of(Fixed(space)).state
    encoder, rows = Encoder("torso", layout), layout.encode([space.sample() for _ in range(4)])
    weights = random_layers(encoder.layer_sizes, rng) | encoder.statistics(rows)
    backend = torch_backend(CPU)
    tensors = {name: backend.asarray(weight) for name, weight in weights.items()}
    codes = encoder(backend.asarray(rows), tensors, backend)
    assert codes.shape == (4, encoder.size)
    assert codes.numpy() == pytest.approx(encoder(rows, weights, NUMPY), abs=1e-4)


def test_the_regulariser_estimates_the_distance_from_orthonormality():
    spreads = torch.tensor([1.0, 2.0, 0.5])
    features = spreads * torch.randn(3000, 3, generator=torch.Generator().manual_seed(0))
    assert orthonormality(features) == pytest.approx((spreads**2 - 1).square().sum() - 3, abs=1)


def test_von_mises_fisher_draws_have_the_known_mean():
    mean = np.array([0.6, 0, 0.8, 0, 0])
    draws = von_mises_fisher(np.tile(mean, (20_000, 1)), 5.0, np.random.default_rng(0))
    assert np.linalg.norm(draws, axis=1) == pytest.approx(1)
    assert draws.mean(0) == pytest.approx(0.650 * mean, abs=0.01)


def test_gpi_is_at_least_as_good_as_each_policy_that_it_consults():
    world, rng = open_grid(4), np.random.default_rng(0)
    features, task = rng.normal(size=(16, 3)), rng.normal(size=3)
    policies = np.eye(4)[rng.integers(4, size=(5, 16))]
    sums = [(features + 0.9 * world.values(p, features, 0.9))[world.successors] for p in policies]
    chosen = improved_values(np.stack(sums, 1)[:, :, None], np.tile(task, (16, 1))).argmax(1)
    best = np.max([world.values(p, features @ task, 0.9) for p in policies], 0)
    gains = world.values(np.eye(4)[chosen], features @ task, 0.9) - best
    assert gains.min() > -1e-9
    assert gains.max() > 0.1


def test_random_rewards_are_smooth_and_favour_either_end():
    torch.manual_seed(0)
    line = torch.linspace(0, 300, 200)[:, None]
    rewards = smooth_rewards(torch.hstack([line, 0 * line]), 300)  # one coordinate never varies
    assert rewards.diff().abs().max() < 0.025
    rise = rewards[:, -1] - rewards[:, 0]
    assert (rise > 0.3).sum() > 80
    assert (rise < -0.3).sum() > 80


def test_random_rewards_reach_states_far_from_the_mean():
    torch.manual_seed(0)
    heights = torch.cat([torch.randn(950), 20 + torch.randn(50)])[:, None]
    rewards = smooth_rewards(heights, 300)
    assert ((rewards[:, 950:].mean(1) > 0.5) & (rewards[:, :950].max(1).values < 0.01)).sum() > 60
