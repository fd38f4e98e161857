"""The Go2's pretraining, in steps a second with learning, beside rsl_rl and stable-baselines3.

    python benchmarks/legged_peers.py [--cores N] [--rounds N] [--cpu-time]

All three get our simulation, observations and rewards, and the default recipe's networks and
rollouts. The peers run PPO alone, with Adam: they have no FB loss, auxiliary losses or SOAP. Each
is timed with the gradient steps that suit Adam on this task, and with as few as ours.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import argparse
import contextlib
import json
import sys
import time
from functools import partial
from importlib.metadata import version

import gymnasium
import numpy as np
import torch
from rsl_rl.runners import OnPolicyRunner
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv
from stopwatch import Stopwatch, processor
from tensordict import TensorDict

from zs_robot.fb.device import keep_freed_memory
from zs_robot.fb.job import shipped_recipe
from zs_robot.fb.on_policy.cosines import MIXING
from zs_robot.kinds.mujoco.collector import Collector
from zs_robot.kinds.mujoco.learner import Recipe
from zs_robot.kinds.mujoco.networks import initial_weights
from zs_robot.kinds.mujoco.physics import MujocoPhysics
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.kinds.mujoco.setup import share_cores
from zs_robot.kinds.mujoco.training import new_learner
from zs_robot.schema import read_yaml
from zs_robot.workers import usable_cores

ROBOT, RECIPE = MujocoRobot.load("go2"), read_yaml(Recipe, shipped_recipe("mujoco"))
WEIGHTS = initial_weights(ROBOT, RECIPE.architecture, np.random.default_rng(0))
HIDDEN, JOINTS = [*RECIPE.architecture.hidden], len(ROBOT.home)
STEPS, NOISE = RECIPE.robots * RECIPE.rollout_length, RECIPE.action_noise[0]
SCHEDULES = {"adam": (3, 8), "equal": (RECIPE.epochs, RECIPE.minibatches)}  # epochs, minibatches


def new_collector(cores):
    """The simulation as it is at the start of a run."""
    rng = np.random.default_rng(0)
    collector = Collector(ROBOT, RECIPE, WEIGHTS[MIXING], rng, MujocoPhysics(cores))
    collector.prepare(0.0)
    return collector


def advance(collector, actions):
    """The rewards of one step, and whether each episode has ended."""
    task_vectors, outcome = collector.inputs.task_vectors, collector.step(actions)
    rewards = (collector.backward(outcome.quantiles.astype("f")) * task_vectors).sum(1)
    return (rewards + 1 - outcome.style_costs).astype("f"), outcome.ended


class RslEnvironment:
    """The collector, as rsl_rl's `VecEnv`."""

    num_envs, num_actions, device, cfg = RECIPE.robots, JOINTS, "cpu", None

    def __init__(self, collector):
        self._collector = collector

    def get_observations(self):
        """The inputs of the actor and of the critic."""
        inputs = self._collector.inputs
        groups = {"actor": inputs.actor, "critic": inputs.forward}
        return TensorDict({key: torch.from_numpy(x) for key, x in groups.items()}, [self.num_envs])

    def step(self, actions):
        """One control period."""
        rewards, ended = map(torch.from_numpy, advance(self._collector, actions.numpy()))
        return self.get_observations(), rewards, ended, {}


class BaselinesEnvironment(VecEnv):
    """The collector, as stable-baselines3's `VecEnv`. Its critic has the actor's inputs."""

    close = set_attr = env_method = env_is_wrapped = None

    def __init__(self, collector):
        self._collector = collector
        sizes = collector.inputs.actor.shape[1], JOINTS
        super().__init__(RECIPE.robots, *(gymnasium.spaces.Box(-99, 99, (n,)) for n in sizes))

    def get_attr(self, name, indices=None):
        """No environment has an attribute of its own."""
        return [None] * self.num_envs

    def reset(self):
        """The present inputs."""
        return self._collector.inputs.actor

    def step_async(self, actions):
        """Keep the actions."""
        self._actions = actions

    def step_wait(self):
        """One control period."""
        rewards, ended = advance(self._collector, self._actions)
        return self.reset(), rewards, ended, [{}] * self.num_envs


def rsl_rl(cores, epochs, minibatches, mixed_precision=False):
    """A function that makes one update."""
    network = {"class_name": "MLPModel", "hidden_dims": HIDDEN, "activation": "swish"}
    noise = {"class_name": "GaussianDistribution", "init_std": NOISE}
    algorithm = {"num_learning_epochs": epochs, "num_mini_batches": minibatches}
    settings = {
        "num_steps_per_env": RECIPE.rollout_length,
        "check_for_nan": False,
        "obs_groups": {"actor": ["actor"], "critic": ["critic"]},
        "actor": network | {"distribution_cfg": noise},
        "critic": network,
        "algorithm": {"class_name": "PPO", "use_mixed_precision": mixed_precision} | algorithm,
    }
    runner = OnPolicyRunner(RslEnvironment(new_collector(cores)), settings)
    return lambda: runner.learn(1)


def baselines(cores, epochs, minibatches):
    """A function that makes one update."""
    networks = {"net_arch": HIDDEN, "activation_fn": torch.nn.SiLU, "log_std_init": np.log(NOISE)}
    model = PPO(
        "MlpPolicy",
        BaselinesEnvironment(new_collector(cores)),
        n_steps=RECIPE.rollout_length,
        batch_size=STEPS // minibatches,
        n_epochs=epochs,
        policy_kwargs=networks,
        device="cpu",
    )
    return lambda: model.learn(STEPS, reset_num_timesteps=False)


def ours(cores):
    """A function that makes one update."""
    cpu, rng = torch.device("cpu"), np.random.default_rng(0)
    engines = share_cores("mujoco", cpu, cores, RECIPE.max_shares)
    learner = new_learner(ROBOT, RECIPE, WEIGHTS, cpu, rng, engines)
    return on_threads(torch.get_num_threads(), lambda: learner.update(0.0))


def on_threads(count, update):
    """`update`, with that many threads for each of torch's operations."""
    return lambda: (torch.set_num_threads(count), update())


def measure(cores, rounds, clock):
    """Steps a second for each learner, and for the simulation with none."""
    keep_freed_memory()
    alone, rng = new_collector(cores), np.random.default_rng(0)
    actions = rng.normal(0, NOISE, (RECIPE.rollout_length, RECIPE.robots, JOINTS))
    makers = {
        "rsl_rl": rsl_rl,
        "stable_baselines3": baselines,
        "rsl_rl_bf16": partial(rsl_rl, mixed_precision=True),
    }
    peers = {
        f"{name}/{key}": on_threads(cores, make(cores, *schedule))
        for name, make in makers.items()
        for key, schedule in SCHEDULES.items()
    }
    others = {"ours": ours(cores), "simulation": lambda: [*map(alone.step, actions)]}
    # Four updates at a time, so that ours includes SOAP's eigenvectors.
    times = Stopwatch(clock).race(peers | others, rounds, calls=4)
    return {
        "steps_per_second": {name: round(STEPS / seconds) for name, seconds in times.items()},
        "schedules": SCHEDULES,
        "versions": {name: version(name) for name in ("rsl-rl-lib", "stable-baselines3")},
        "hardware": {"cpu": processor(), "cores": cores},
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", type=int, default=usable_cores())
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--cpu-time", action="store_true", help="for one core of a busy machine")
    options = parser.parse_args()
    with contextlib.redirect_stdout(sys.stderr):
        clock = time.process_time if options.cpu_time else time.perf_counter
        result = measure(options.cores, options.rounds, clock)
    print(json.dumps(result, indent=2))
