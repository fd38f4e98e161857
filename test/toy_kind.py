"""A whole kind of robot: a flywheel whose speed takes any formula. It has no tool and no rest."""

from types import SimpleNamespace

import numpy as np
import torch

from zs_robot import Controller, Formula
from zs_robot.control.pipeline import NO_POINTS, Pipeline, TaskEncoder
from zs_robot.evaluation.suite import Suite
from zs_robot.fb.learner import OPTIMISER
from zs_robot.fb.losses import forward_loss
from zs_robot.fb.setup import RobotSetup
from zs_robot.robots.features import Feature
from zs_robot.robots.robot import Robot
from zs_robot.schema import Schema
from zs_robot.tasks.types import not_a_task

TORQUES, MODES, DISCOUNT = np.array([-1.0, 0.0, 1.0]), np.arange(1, 5), 0.7
REFERENCES = np.linspace(-1, 1, 101)


def spin(speed, torque):
    """The dynamics: the speed after one period."""
    return np.clip(0.98 * speed + 0.2 * torque, -1, 1)


def backward(speeds):
    return np.float32(2**0.5 * np.cos(np.pi * MODES * (speeds[:, None] + 1) / 2))


def forward(weights, speeds, task_vectors):
    """F (n, torques, d)."""
    inputs = torch.tensor(np.hstack([backward(speeds), task_vectors]), dtype=torch.float32)
    return ((inputs @ weights["hidden"]).tanh() @ weights["output"]).reshape(len(speeds), 3, -1)


class Flywheel(Robot):
    features = (Feature("speed", "rad/s", -1, 1),)


class Architecture(Schema):
    width: int = 64


class Recipe(Schema):
    architecture: Architecture = Architecture()


class Learner:
    def __init__(self, stored, seed):
        self.weights = {name: torch.tensor(w, requires_grad=True) for name, w in stored.items()}
        self.optimisers = {OPTIMISER: torch.optim.Adam(self.weights.values())}
        self.rng = np.random.default_rng(seed)

    def update(self, progress):
        speeds, actions = self.rng.uniform(-1, 1, 128), self.rng.integers(3, size=128)
        after, z = spin(speeds, TORQUES[actions]), self.rng.normal(size=(128, 4))
        z /= np.linalg.norm(z, axis=1, keepdims=True)
        onward = forward(self.weights, after, z).detach()
        onward = onward[range(128), (onward * torch.tensor(z)[:, None]).sum(2).argmax(1)]
        taken = forward(self.weights, speeds, z)[range(128), actions]
        loss = forward_loss(taken, torch.tensor(backward(after)), onward, torch.eye(4), DISCOUNT)
        self.optimisers[OPTIMISER].param_groups[0]["lr"] = 0.03 * (1 - progress)
        self.optimisers[OPTIMISER].zero_grad()
        loss.backward()
        self.optimisers[OPTIMISER].step()
        return {"forward": loss.detach()}

    def export(self):
        return {name: weight.detach().numpy().copy() for name, weight in self.weights.items()}

    def memory(self):
        return {}


class Setup(RobotSetup):
    recipe_schema = Recipe

    def make_learner(self, run, stored, device):
        rng, width = np.random.default_rng(run.seed), self.recipe.architecture.width
        shapes = {"hidden": (8, width), "output": (width, 12)}
        fresh = {name: np.float32(rng.normal(0, 0.2, shape)) for name, shape in shapes.items()}
        return Learner(stored or fresh, run.seed + run.updates)


class Encoder(TaskEncoder):
    def encode(self, task, context=None):
        if isinstance(task, SimpleNamespace):
            return task
        if not isinstance(task, Formula):
            raise not_a_task(task, "Formula")
        z = task.bind(["speed"])({"speed": REFERENCES}) @ backward(REFERENCES)
        return SimpleNamespace(task_vector=z / np.linalg.norm(z), points=NO_POINTS)


class FlywheelPipeline(Pipeline):
    """Its state is the speed, and its command a torque."""

    target = None

    def __init__(self, model, settings, policy):
        super().__init__(model, settings, Encoder())
        self.weights = {name: torch.tensor(w) for name, w in model.networks().items()}

    def set_task(self, task, restart):
        last, self.target = self.target, task
        return restart or last is None or not np.array_equal(last.task_vector, task.task_vector)

    def clear(self):
        self.target = None

    def observe(self, state):
        self.speed = state
        return "" if state is None or np.isfinite(state) else "the speed is not finite"

    def act(self):
        z = self.target.task_vector
        return TORQUES[
            (forward(self.weights, np.array([self.speed]), z[None]).numpy() @ z).argmax()
        ]

    def stop(self):
        return None


class SpeedSuite(Suite):
    TASKS = {"speed": 1}  # noqa: RUF012

    def outcome(self, task, number):
        speed, target = self.rng(task, number).uniform(-0.8, 0.8, 2)
        controller = Controller(self.model, self.settings)
        controller.set_task(Formula(f"near(speed, {target}, 0.3)"))
        for _ in range(40):
            speed = spin(speed, controller.step(speed))
        return {"error": abs(speed - target)}


robot = SimpleNamespace(ROBOT=Flywheel)
networks = SimpleNamespace(
    Architecture=Architecture, make_networks=lambda _, __, weights, ___: weights
)
control = SimpleNamespace(pipeline=FlywheelPipeline, task_encoder=lambda _: Encoder())
training = SimpleNamespace(Setup=Setup)
evaluation = SimpleNamespace(Suite=SpeedSuite)
