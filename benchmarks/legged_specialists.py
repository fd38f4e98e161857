"""PPO specialists for a legged robot's suite of rewards, as the yardstick of `reward.score`.

    python benchmarks/legged_specialists.py [--model go2] [--work FOLDER]

Each is trained on its one formula, with pretraining's simulation, senses and cost of style. It
starts from the model's weights, and the best of its checkpoints counts. Their returns go to
config/specialists/ROBOT.yaml, and their learning curves to benchmarks/results.
Finished specialists in --work are not trained again.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import argparse
import dataclasses
import json
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from stopwatch import processor

from zs_robot import Formula
from zs_robot.arrays import NUMPY
from zs_robot.control.pipeline import task_encoder
from zs_robot.evaluation.specialists import write_returns
from zs_robot.evaluation.suite import load_suite
from zs_robot.fb.model_folder import Model
from zs_robot.fb.on_policy.cosines import MIXING
from zs_robot.kinds.mujoco.collector import Collector
from zs_robot.kinds.mujoco.evaluation.formulas import reward_suite
from zs_robot.kinds.mujoco.evaluation.suite import EPISODE
from zs_robot.kinds.mujoco.learner import MujocoLearner, Recipe
from zs_robot.kinds.mujoco.networks import Networks
from zs_robot.kinds.mujoco.policy import ActorPolicy
from zs_robot.kinds.mujoco.training import play

RECIPE = {"robots": 384, "minibatches": 4, "estimation_weight": 0, "symmetry_weight": 0}
FINE_TUNING = {"learning_rate": 6e-4, "target_kl": 0.03, "action_noise": (0.2, 0.12)}
FINE_TUNING |= {"hint_share": 0, "style_ramp": 1e-6, "coarse_share": 0.7}
WEIGHT = 4  # of a reward from 0 to 1, beside the cost of style: about the range of B·z
CRITIC_FIRST = 5  # updates of a fine-tuning in which the value of the new reward alone is learned
UPDATES, INTERVAL = 120, 20  # in all; between two checkpoints
CHECK_EPISODES, ROUNDS = 32, 14  # for a point of a learning curve; for a stored return


class OneTask(Collector):
    """Episodes from a stand. Their one z is a bias to the networks, and runs the gait clock."""

    restart_chance = 1.0

    def __init__(self, task_vector, *arguments):
        self._task_vector = task_vector[None]
        super().__init__(*arguments)

    def _draw(self, count):
        parts = self._task_vector, *self.backward.describe(self._task_vector)
        return [part.repeat(count, 0) for part in parts]


class PPO(MujocoLearner):
    """The learner on a true reward, with no FB loss. If `shaped`, B·z gives a threshold a slope."""

    critic_only = False

    def __init__(self, reward, shaped, *arguments):
        super().__init__(*arguments)
        self._reward, self._shaped = reward, shaped

    def _task_rewards(self, quantiles, task_vectors):
        space = self._collectors[0].backward.space
        features = dict(zip(space.names, space.values(quantiles.numpy()).T, strict=True))
        rewards = WEIGHT * torch.as_tensor(self._reward(features), dtype=torch.float32)
        if self._shaped:
            return rewards / 2 + super()._task_rewards(quantiles, task_vectors)
        return rewards

    def _transitions(self, *rollout):
        return None

    def _fb_loss(self, transitions):
        return torch.zeros((), requires_grad=True)

    def _policy_losses(self, *arguments):
        losses, divergence = super()._policy_losses(*arguments)
        if self.critic_only:  # the divergence is reported as on target, so the rate stays
            return {"value": losses["value"]}, divergence + self._recipe.target_kl
        return losses, divergence


class Specialist:
    """A specialist's actor. The model's own stands the robot up, as that is part of no reward."""

    def __init__(self, model, weights, pipeline):
        networks = model.networks(), Networks(model.robot, weights, NUMPY)
        self._actors = [ActorPolicy(model.robot, one) for one in networks]
        self._neutral = pipeline.encoder.neutral

    def reset(self):
        """Forget the history of observations."""
        for actor in self._actors:
            actor.reset()

    def __call__(self, senses, targets, task_vector):
        """The joint targets. Both actors see every state."""
        general, special = (actor(senses, targets, task_vector) for actor in self._actors)
        return general if task_vector is self._neutral else special


def mean_reward(model: Model, text: str, weights: dict) -> float:
    """What these weights earn in training's simulation, given the model's z for the formula."""
    robot, task_vector = model.robot, task_encoder(model).encode(Formula(text)).task_vector
    vectors, networks = np.tile(task_vector, (CHECK_EPISODES, 1)), Networks(robot, weights, NUMPY)
    features, fallen = play(robot, networks, vectors, EPISODE, np.random.default_rng(1))
    columns = dict(zip(robot.feature_names, features.reshape(fallen.size, -1).T, strict=True))
    return float(np.mean(Formula(text).bind(robot.feature_names)(columns) * ~fallen.ravel()))


def train(model: Model, text: str) -> tuple[dict, dict]:
    """The best weights, and the curve: steps, CPU seconds and return in training's simulation."""
    robot, best = model.robot, model.weights
    reward = Formula(text).bind(robot.feature_names)
    task_vector = task_encoder(model).encode(Formula(text)).task_vector
    recipe = Recipe(**model.training["recipe"] | RECIPE | FINE_TUNING)
    torch.manual_seed(0)
    collector = OneTask(task_vector, robot, recipe, best[MIXING], np.random.default_rng(0))
    learner = PPO(reward, False, robot, recipe, best, torch.device("cpu"), [collector])
    curve, seconds = [(0, 0.0, mean_reward(model, text, best))], 0.0
    for update in range(1, 1 + UPDATES):
        learner.critic_only, began = update <= CRITIC_FIRST, time.process_time()
        learner.update((update - 1) / UPDATES)
        seconds += time.process_time() - began
        if update % INTERVAL == 0:
            value = mean_reward(model, text, learner.export())
            best = learner.export() if value > max(point[2] for point in curve) else best
            curve.append((update * recipe.robots * recipe.rollout_length, seconds, value))
            print(text, *curve[-1], flush=True)
    return best, {"curve": curve}


def main() -> None:
    """Train, measure, and write the files."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="go2")
    parser.add_argument("--work", type=Path, default=Path("runs/specialists"))
    options = parser.parse_args()
    torch.set_num_threads(1)
    model = Model.load(options.model)
    suite, formulas, results = load_suite(model, "policy"), reward_suite(model.robot), {}
    options.work.mkdir(parents=True, exist_ok=True)
    for name in formulas:
        record = options.work / f"{name}.json"
        if not record.exists():
            weights, result = train(model, formulas[name])
            save_file(dict(weights), record.with_suffix(".safetensors"))
            record.write_text(json.dumps(result))
        results[name] = json.loads(record.read_text())
        policy = partial(Specialist, model, load_file(record.with_suffix(".safetensors")))
        own, first = dataclasses.replace(suite, policy=policy), [*formulas].index(name)
        returns = [own.own_return(first + turn * len(formulas)) for turn in range(ROUNDS)]
        results[name]["return"] = float(np.mean(returns))
        print(name, results[name]["return"], flush=True)
    write_returns(model.robot, {formulas[name]: one["return"] for name, one in results.items()})
    stem = f"{model.robot.description.name}-specialists"
    result = {"model": model.identity, "processor": processor(), "formulas": results}
    (Path(__file__).parent / f"results/{stem}.json").write_text(json.dumps(result) + "\n")


if __name__ == "__main__":
    main()
