"""The method `fb-ppo`: the on-policy learner in a Gymnasium environment."""

import gymnasium
import numpy as np
import pytest

from zs_robot import Agent, InputError, pretrain_agent
from zs_robot.environments.walker import Walker, Walkers
from zs_robot.fb.job import Job
from zs_robot.fb.pretrain import pretrain

SMALL = {"architecture": {"hidden": [48], "discount": 0.8}, "copies": 32, "rollout_length": 16}
SMALL |= {"minibatches": 2, "task_length": 10, "learning_rate": 0.01}


class Slider(gymnasium.Env):
    """A point on a line, commanded by its velocity. It has no reward."""

    observation_space = gymnasium.spaces.Box(-2, 2, (1,))
    action_space = gymnasium.spaces.Box(-0.5, 0.5, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.steps = self.np_random.uniform(-2, 2, 1).astype(np.float32), 0
        return self.x, {}

    def step(self, action):
        self.x, self.steps = (self.x + action).clip(-2, 2), self.steps + 1
        return self.x, 0.0, False, self.steps >= 25, {}


def end(agent, task_vector):
    slider = Slider()
    x, _ = slider.reset(seed=0)
    for _ in range(15):
        x = slider.step(agent.act(x, task_vector))[0]
    return x[0]


def test_an_agent_reaches_goals_and_rewards_that_are_labelled_on_lopsided_states(tmp_path):
    agent = pretrain_agent(Slider, tmp_path, method="fb-ppo", updates=80, recipe=SMALL)
    for goal in (-1.2, 0.0, 1.2):
        assert end(agent, agent.task_from_goal([goal])) == pytest.approx(goal, abs=0.35)
    states = 4 * np.random.default_rng(0).random((500, 1)) ** 3 - 2
    vector = agent.task_from_rewards(states, 5 + np.exp(-4 * (states[:, 0] - 1) ** 2))
    assert end(Agent.load(tmp_path), vector) == pytest.approx(1, abs=0.35)
    with pytest.raises(InputError, match="constant"):
        agent.task_from_rewards(states, np.ones(500))
    with pytest.raises(InputError, match="no GPI"):
        agent.act([0], vector, gpi=3)


def test_an_interrupted_run_resumes_only_with_its_own_method(tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    (recipe := tmp_path / "recipe.yaml").write_text("copies: 4\nrollout_length: 4")
    options = {"env": "Pendulum-v1", "out": tmp_path / "run", "updates": 3, "resume": True}
    with pytest.raises(KeyboardInterrupt):
        pretrain(Job(method="fb-ppo", recipe=recipe, **options), interrupt)
    with pytest.raises(InputError, match="began with the method 'fb-ppo'"):
        pretrain(Job(**options))
    for _ in range(2):
        assert pretrain(Job(method="fb-ppo", **options)).training["transitions"] == 3 * 4 * 4
    assert Agent.load(tmp_path / "run").architecture.features[2].range == (-8, 8)


@pytest.mark.parametrize(
    ("source", "recipe", "cause"),
    [
        ("CartPole-v1", {}, "continuous actions"),
        ("zs_robot/Walker-v0", {}, "needs the ranges"),
        (Slider, {"architecture": {"features": {1: {"range": [0, 1]}}}}, "needs the ranges"),
        (Slider, {"coarse_timestep": 0.1}, "set_timestep"),
        (Slider(), {}, "many copies"),
    ],
)
def test_what_it_cannot_learn_is_refused(tmp_path, source, recipe, cause):
    with pytest.raises(InputError, match=cause):
        pretrain_agent(source, tmp_path, method="fb-ppo", updates=1, recipe=recipe)


def test_the_batched_walker_moves_as_dm_controls_does():
    one, many, rng = Walker(), Walkers(2), np.random.default_rng(0)
    one.reset(seed=0)
    many.reset(seed=0)
    lags = []
    for _ in range(30):
        many._states[:, 1:] = one._walker.physics.get_state()
        action = rng.uniform(-1, 1, 6)
        ours, theirs = many.step(np.tile(action, (2, 1)))[0], one.step(action)[0]
        assert ours["observation"][0, :-2] == pytest.approx(theirs["observation"][:-2], abs=0.02)
        lags.append(np.abs(ours["achieved_goal"][0] - theirs["achieved_goal"]))
    assert np.median(lags, 0).max() < 0.1  # only an impact changes them much in a physics step
