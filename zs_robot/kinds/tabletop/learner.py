"""Off-policy FB: F learns by temporal differences on relabelled tasks, and the actor climbs F·z."""

from collections.abc import Mapping

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from zs_robot.arrays import Array
from zs_robot.fb.device import has_bfloat16, torch_backend
from zs_robot.fb.learner import OPTIMISER, Losses, Optimizer
from zs_robot.kinds.mujoco.physics import Physics
from zs_robot.kinds.tabletop.backward import Backward, Tasks
from zs_robot.kinds.tabletop.batch import BatchSimulation
from zs_robot.kinds.tabletop.collector import Collector
from zs_robot.kinds.tabletop.networks import Architecture, Networks
from zs_robot.kinds.tabletop.replay import Batch, ReplayBuffer
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.kinds.tabletop.training_tasks import TrainingTasks
from zs_robot.namespaces import namespace_of, namespace_on
from zs_robot.schema import Schema

_CHUNK = 8  # minibatches that are sampled at once
_FB_ROWS = 32  # of each chunk, in the FB loss: it costs far more for a row than the others
_FB_WEIGHT = 0.3
_TOPPLING = np.array([0, 15.0])  # added to the costs when the object topples, which ends an episode
_TARGET_NOISE, _HUBER = 0.08, 0.15


class Recipe(Schema):
    """How to learn. `config/training/tabletop.yaml` explains each setting."""

    architecture: Architecture
    robots: PositiveInt
    episode_length: int = Field(ge=8)
    replay_episodes: PositiveInt
    gradient_steps: PositiveInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    target_rate: float = Field(gt=0, le=1)
    effort_weight: NonNegativeFloat
    action_noise: tuple[NonNegativeFloat, NonNegativeFloat]
    contact_share: tuple[NonNegativeFloat, NonNegativeFloat]


class OffPolicyLearner:
    """Each update simulates one episode of every gripper, and then learns from the buffer.

    The buffer is on the GPU if the networks are, whichever physics fills it.
    """

    def __init__(
        self,
        robot: TabletopRobot,
        recipe: Recipe,
        stored: Mapping[str, np.ndarray],
        device: torch.device,
        rng: np.random.Generator,
        physics: Physics | None = None,
        tasks: TrainingTasks | None = None,
    ) -> None:
        self._recipe, self._device, architecture = recipe, device, recipe.architecture
        backend = torch_backend(device, has_bfloat16(device))
        backward = Backward(robot)
        self._tasks = tasks or TrainingTasks(backward, np.random.default_rng(0))
        self.simulation = BatchSimulation(robot, architecture.period, rng, physics)
        self._collector = Collector(backward, self._tasks, self.simulation, rng)
        capacity = max(recipe.replay_episodes, recipe.robots)
        self._xp = self.simulation.xp if device.type == "cpu" else namespace_on(device)
        self._replay = ReplayBuffer(backward, self._tasks, capacity, rng, self._xp)

        weights = self._replay.restore(stored)
        self.weights = {name: backend.asarray(weight) for name, weight in weights.items()}
        targets = {name: w.clone() for name, w in self.weights.items() if "forward" in name}
        self._targets, self._sources = [*targets.values()], [self.weights[n] for n in targets]
        self._networks = Networks(robot, architecture, self.weights, backend)
        self._target = Networks(robot, architecture, targets, backend)
        rates = dict.fromkeys(("actor", "forward"), recipe.learning_rate)
        self._optimizer = Optimizer(self.weights, rates)
        self.optimisers = {OPTIMISER: self._optimizer.optimiser}

    def update(self, progress: float) -> Losses:
        """Episodes and their gradient steps, with the schedules at `progress` from 0 to 1."""
        recipe, size = self._recipe, self._recipe.batch_size
        noise, bouts = (
            float(np.interp(progress, [0, 0.6], ends))
            for ends in (recipe.action_noise, recipe.contact_share)
        )
        self._replay.add(
            self._collector.collect(self._act, recipe.robots, recipe.episode_length, noise, bouts)
        )
        self._optimizer.set_rates(max(progress, 0.01))
        for _ in range(-(-recipe.gradient_steps // _CHUNK)):
            batch = self._replay.sample(_CHUNK * size)
            costs, onward = self._costs(batch)
            parts = (batch.inputs, batch.actions, costs, onward, batch.next_inputs)
            minibatches = zip(*(self._tensor(part).split(size) for part in parts), strict=True)
            for index, minibatch in enumerate(minibatches):
                losses = self._losses(*minibatch)
                if index == _CHUNK - 1:
                    losses["forward_backward"] = _FB_WEIGHT * self._fb_loss(batch)
                self._optimizer.step(torch.stack([*losses.values()]).sum(), "actor", "forward")
                with torch.no_grad():
                    torch._foreach_lerp_(self._targets, self._sources, recipe.target_rate)
        return {name: loss.detach() for name, loss in losses.items()}

    def export(self) -> dict[str, np.ndarray]:
        """The weights as a model stores them."""
        return {name: weight.numpy(force=True).copy() for name, weight in self.weights.items()}

    def memory(self) -> dict[str, np.ndarray]:
        """The replay buffer."""
        return self._replay.memory()

    @torch.no_grad()
    def _act(self, inputs: Array) -> Array:
        return namespace_of(inputs).place(self._networks.actor(self._tensor(inputs)))

    def _costs(self, batch: Batch) -> tuple[Array, Array]:
        """Each transition's costs (n, 2), and the discount (n, 1) of what follows it."""
        xp, discount, toppled = self._xp, self._recipe.architecture.discount, batch.toppled[:, None]
        final = batch.costs / xp.constant(np.array([1 - discount, 1])) + xp.constant(_TOPPLING)
        return xp.where(toppled, final, batch.costs), discount * ~toppled

    def _losses(
        self, inputs: Tensor, actions: Tensor, costs: Tensor, onward: Tensor, next_inputs: Tensor
    ) -> Losses:
        """The Bellman error along z, and the actor's loss, which share one pass of the target."""
        networks, target = self._networks, self._target
        pre_tanh = networks.pre_tanh(next_inputs)
        next_actions = pre_tanh.tanh() + _TARGET_NOISE * torch.randn_like(pre_tanh)
        next_costs = target.costs(target.outputs(next_inputs, next_actions))
        returns = networks.compressed(costs + onward * next_costs.detach().clamp(min=0))
        predicted = networks.outputs(inputs, actions)[:, :2]
        effort = self._recipe.effort_weight * pre_tanh.square().mean()
        return {
            "value": 2 * torch.nn.functional.huber_loss(predicted, returns, delta=_HUBER),
            "actor": networks.compressed(next_costs.sum(1)).mean() + effort,
        }

    def _fb_loss(self, batch: Batch) -> Tensor:
        """The Bellman error F − B(s′) − γF̄′ of a few rows, along the z of each of the others."""
        networks, discount = self._networks, self._recipe.architecture.discount
        rows = slice(_FB_ROWS)
        peaks, orders, maps, regions = batch.tasks
        tasks = Tasks(peaks[rows], orders[rows], maps, regions[rows])
        inputs, actions, _, toppled, next_inputs, poses, next_poses = (x[rows] for x in batch[:-1])
        task_vectors, following = (
            self._tensor(self._tasks.vectors(tasks)),
            self._tensor(next_inputs),
        )
        with torch.no_grad():
            outputs = self._target.outputs(following, networks.actor(following))
            onward = networks.forward(outputs, next_poses, tasks, task_vectors)
        outputs = networks.outputs(self._tensor(inputs), self._tensor(actions))
        errors = networks.forward(outputs, poses, tasks, task_vectors) - discount * onward
        errors = (errors - self._tensor(networks.backward(next_poses))) * self._tensor(
            ~toppled[:, None]
        )
        return ((1 - discount) * errors @ task_vectors.T).square().mean()

    def _tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self._device)
