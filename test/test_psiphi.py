"""ITD and ΨΦ-learning in environments, and the bound on GPI."""

from functools import partial
from itertools import islice

import gymnasium
import numpy as np
import pytest
import torch

from zs_robot import Agent, Apprentice, InputError, learn_from_demonstrations
from zs_robot.environments.coin_grid import FORWARD, GREEN, RED, CoinGrid, floor, moved
from zs_robot.fb.gpi import improved_values
from zs_robot.fb.job import Job
from zs_robot.fb.model_folder import read_manifest
from zs_robot.fb.pretrain import pretrain
from zs_robot.imitation.learning import losses
from zs_robot.imitation.learning.environment import GymTrainingEnv
from zs_robot.imitation.learning.learner import PreferenceFit, exploration_mixes
from zs_robot.imitation.learning.setup import PsiPhiSetup

SMALL = {"architecture": {"hidden": (64,), "head": 16, "feature_hidden": (32,)}, "batch_size": 32}


class Slider(gymnasium.Env):
    """A point on a line, with continuous actions. It is paid for being near `goal`."""

    observation_space = action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self, goal=0.0):
        self.goal = goal

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.steps = self.np_random.uniform(-1, 1, 1), 0
        return self.position, {}

    def step(self, action):
        self.position, self.steps = (self.position + 0.2 * action).clip(-1, 1), self.steps + 1
        return self.position, 1 - abs(self.position[0] - self.goal), False, self.steps == 15, {}


def slide(policy, seed):
    slider, actions = Slider(), []
    positions = [slider.reset(seed=seed)[0]]
    for _ in range(15):
        actions.append(policy(positions[-1]))
        positions.append(slider.step(actions[-1])[0])
    return positions, actions


def towards(goal):
    return lambda position: (5 * (goal - position)).clip(-1, 1)


def sliders(count=20, **goals):
    return {
        name: [slide(towards(goal), seed) for seed in range(count)] for name, goal in goals.items()
    }


def ends(policy):
    return np.array([slide(policy, seed)[0][-1][0] for seed in range(100, 110)])


def test_itd_finds_what_each_wanted_with_continuous_actions(tmp_path):
    demos = sliders(100, left=-0.5, right=0.6)
    sharp = {"codebook": 7, "itd_weight": 1, "preference_l1": 0.01, "learning_rate": 0.01}
    model = learn_from_demonstrations(Slider, demos, tmp_path, updates=800, recipe=SMALL | sharp)

    def inferred_return(name, episode):
        positions, actions = episode
        return sum(map(partial(model.reward, name), positions, actions, positions[1:]))

    # Nobody moves outward beyond the goals, so the reward is known only between them.
    targets = np.linspace(-0.5, 0.6, 6)
    tried = [[slide(towards(target), seed) for target in targets] for seed in range(100, 110)]
    for name, goal in (("left", -0.5), (" RIGHT", 0.6)):
        assert ends(partial(model.act, imitate=name)) == pytest.approx(goal, abs=0.2)  # a step
        for episodes in tried:  # from each new start, the nearer it ends the more it gets
            returns = np.array([inferred_return(name, episode) for episode in episodes])
            assert (np.diff(returns[np.argsort(abs(targets - goal))]) < 0).all()
    middle = np.zeros(1)
    with pytest.raises(InputError, match="no task of its own"):
        model.act(middle)
    with pytest.raises(InputError, match="knows left, right"):
        model.act(middle, "up")
    with pytest.raises(InputError, match=r"zs_robot\.Apprentice"):
        Agent.load(tmp_path)


def test_the_ego_learns_a_task_that_nobody_showed_and_then_another(tmp_path):
    demos, recipe = sliders(left=-0.8, right=0.8), SMALL | {"episodes": 80, "epsilon": 0.3}
    first = learn_from_demonstrations(Slider, demos, tmp_path / "a", updates=700, recipe=recipe)
    assert abs(ends(first.act)).max() < 0.2
    assert len(read_manifest(tmp_path / "a").scores["returns"]) == 80
    recipe |= {"episodes": 16, "watching_share": 0}
    options = {"updates": 400, "recipe": recipe, "start": tmp_path / "a"}
    second = learn_from_demonstrations(lambda: Slider(0.5), demos, tmp_path / "b", **options)
    assert ends(second.act) == pytest.approx(0.5, abs=0.2)


def test_an_interrupted_run_keeps_its_episodes_and_refuses_other_demonstrations(tmp_path):
    job = Job(out=tmp_path, method="psiphi", updates=40, resume=True)

    def run(demos, report=lambda _: None):
        recipe = SMALL | {"episodes": 3, "copies": 1, "watching_share": 0}
        setup = PsiPhiSetup(job, GymTrainingEnv(Slider, demos, recipe, 0))
        return pretrain(job, report, setup)

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(sliders(one=0.5), interrupt)
    with pytest.raises(InputError, match="other demonstrations"):
        run(sliders(one=0.4))
    job = Job(out=tmp_path, method="psiphi", resume=True)
    manifest = run(sliders(one=0.5))
    assert manifest.training["updates"] == 40
    assert (len(manifest.scores["returns"]), manifest.training["transitions"]) == (3, 45)
    assert Apprentice.load(tmp_path).architecture.demonstrators == ("one",)


@pytest.mark.parametrize(
    ("demos", "text"),
    [
        ({}, "nothing to learn from"),
        ({"a": []}, "'a' has no episodes"),
        ({"a": [([[0.0], [0.1]], [[0.1], [0.1]])]}, "episode 1 of 'a' has 2 observations and 2"),
        ({"a": [([[0.0], [0.1]], [[np.nan]])]}, "an action needs numbers"),
        ({"a,b": []}, "letters, digits"),
        ({"a": [], "A": []}, "only in letter case"),
    ],
)
def test_bad_demonstrations_are_refused_by_name(tmp_path, demos, text):
    with pytest.raises(InputError, match=text):
        learn_from_demonstrations(Slider, demos, tmp_path / "m")
    assert not (tmp_path / "m").exists()


def test_itd_trains_the_cumulants_and_nothing_trains_the_target():
    pair, cumulants, bootstrap = (
        torch.rand(shape, requires_grad=True) for shape in ((5, 3, 2, 4), (5, 4), (5, 3, 4))
    )
    losses.td_loss(pair, cumulants, bootstrap).backward()
    assert cumulants.grad.abs().min() > 0
    assert bootstrap.grad is None
    exact = (cumulants[:, None] + bootstrap)[:, :, None].expand(-1, -1, 2, -1)
    assert losses.td_loss(exact, cumulants, bootstrap) == 0


def test_the_next_action_is_the_shown_one_or_the_best_by_the_lesser_of_the_pair():
    values = torch.tensor([[9.0, 2, 3], [1, 4, 0]])  # the lesser are 1, 2 and 0
    options = torch.stack([values, torch.arange(6.0).reshape(2, 3)], -1).expand(2, 1, 2, 3, 2)
    bootstrap = losses.bootstrap_features(
        options, torch.tensor([[1.0, 0]]), torch.tensor([[-1], [2]])
    )
    assert bootstrap[:, 0].tolist() == [[2, 1], [0, 5]]


def test_the_fit_keeps_its_guess_until_a_reward_comes():
    cumulants, truth = np.random.default_rng(0).normal(size=(30, 3)), np.array([1, -2, 0.5])
    fit = PreferenceFit(np.ones(3), 1e-6, cumulants)
    fit.add(np.array([[2, 1, 0.0]]), np.zeros(1))
    assert fit.preferences.tolist() == [1, 1, 1]
    fit.add(cumulants, cumulants @ truth)
    assert fit.preferences == pytest.approx(truth, abs=1e-3)


def test_the_reward_of_one_event_leaves_that_of_a_similar_one():
    red, green = events = np.array([[1, 0.6], [0.6, 1]])
    fit = PreferenceFit(np.full(2, 1 / 1.6), 0.1, events)
    fit.add(red[None], np.array([-1.0]))
    assert [red @ fit.preferences, green @ fit.preferences] == pytest.approx([-0.9, 1], abs=0.2)


def successors(moves, policy, cumulants, discount):
    """The exact Ψ (states, actions, d) of a deterministic policy."""
    states = np.arange(len(moves))
    chain = np.eye(len(moves)) - discount * moves[states, policy]
    return cumulants + discount * moves @ np.linalg.solve(chain, cumulants[states, policy])


def optimal(moves, rewards, discount):
    values = rewards
    for _ in range(200):
        values = rewards + discount * moves @ values.max(1)
    return values


@pytest.mark.parametrize("seed", range(12))
def test_the_gpi_bound_holds_on_exact_mdps(seed):
    """Q* − Q^π ≤ 2/(1 − γ) (φ_max ‖wʲ − w‖ + 2δ_r + ‖w‖δ_Ψ + δ_r/(1 − γ)), for the nearest j."""
    rng, discount, size = np.random.default_rng(seed), 0.6, 0.1 ** (1 + seed % 4)
    moves, cumulants = rng.dirichlet(np.full(8, 0.2), (8, 3)), rng.uniform(-1, 1, (8, 3, 4))
    theirs = rng.normal(size=(3, 4))
    task = theirs[seed % 3] + size * rng.normal(size=4)
    misfit, noise = size * rng.uniform(-1, 1, (8, 3)), size * rng.normal(size=(3, 8, 3, 4))
    rewards = cumulants @ task + misfit
    policies = [optimal(moves, cumulants @ w, discount).argmax(1) for w in theirs]
    estimates = noise + [successors(moves, policy, cumulants, discount) for policy in policies]

    def gap(task_vector):
        values = improved_values(estimates.swapaxes(0, 1)[:, :, None], task_vector[None])
        own = successors(moves, values.argmax(1), rewards[..., None], discount)[..., 0]
        return (optimal(moves, rewards, discount) - own).max()

    norm, reward_error = np.linalg.norm, abs(misfit).max()
    bound = norm(cumulants, axis=-1).max() * norm(theirs - task, axis=1).min()
    bound += (2 + 1 / (1 - discount)) * reward_error + norm(task) * norm(noise, axis=-1).max()
    bound *= 2 / (1 - discount)
    assert -1e-9 <= gap(task) <= bound
    if size < 2e-3:  # the bound is then tight enough to catch a wrong policy
        assert gap(-task) > bound


@pytest.mark.parametrize("layout", range(3))
def test_in_coin_grid_either_colour_can_be_had_without_the_other(layout):
    coins = CoinGrid(layout=layout).coins
    for target, avoided in ((RED, GREEN), (GREEN, RED)):
        start = next(cell for cell in floor() if cell not in coins)
        poses = {(start, 0)}
        for _ in range(20):
            after = {moved(pose, action) for pose in poses for action in range(FORWARD + 1)}
            poses |= {pose for pose in after if coins.get(pose[0]) != avoided}
        assert {cell for cell in coins if coins[cell] == target} <= {cell for cell, _ in poses}
    grid, total = CoinGrid((1, 0), layout), 0
    grid.reset(seed=0)
    while (action := grid.towards(RED)) is not None:
        total += grid.step(action)[1]
    assert total == 2


def test_one_path_to_a_reward_rescales_a_guess_and_does_not_skew_it():
    approach = np.linspace(-1, 1, 20)  # only the second cumulant changes on the way
    cumulants = np.column_stack([np.ones(20), approach, 1e-3 * approach**2, np.ones(20)])
    fit = PreferenceFit(np.array([0.7, 0.7, 0, 0]), 0.0, cumulants, shrinkage=8.0)
    fit.add(cumulants, 2.0 * (approach + 1))
    assert fit.preferences == pytest.approx([2, 2, 0, 0], abs=0.01)


def test_exploration_mixes_all_demonstrators_and_then_each_pair_once():
    first, *pairs = islice(exploration_mixes(3, 8, np.random.default_rng(0)), 4)
    assert first.tolist() == [1, 1, 1]
    assert sorted(pair.tolist() for pair in pairs) == [[0, 1, 1], [1, 0, 1], [1, 1, 0]]
