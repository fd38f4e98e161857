"""The FB method: fit the step model to the transitions, then learn F, B and the actor."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from zs_robot.arrays import Backend
from zs_robot.fb import losses
from zs_robot.fb.device import compiled, has_bfloat16, torch_backend
from zs_robot.fb.learner import OPTIMISER, Losses
from zs_robot.fb.model_folder import networks_of
from zs_robot.fb.optimizer import Optimizer
from zs_robot.reaching.learning.device_dataset import DeviceDataset
from zs_robot.reaching.learning.model_rollouts import ModelRollouts
from zs_robot.reaching.learning.recipe import Recipe
from zs_robot.reaching.learning.transitions import Transitions
from zs_robot.reaching.model.backward import ORIENTATION_FEATURES
from zs_robot.reaching.model.gpu import captured
from zs_robot.reaching.model.networks import View
from zs_robot.reaching.robot import ReachingRobot
from zs_robot.reaching.tasks.inference import latent_at

STEP_SHARE = 0.08
"""Of the schedule, at its start, in which the step model is fitted."""
_STEP_BATCH = 1024
_STEP_RATE = 5e-3
_COORDINATES = "backward.coordinates"
_FACTORS = ("backward.basis", _COORDINATES)


class ForwardBackward:
    """Owns the weights and their optimiser. `update` is one gradient step.

    Every loss is a mean over the batch, or does not depend on it. So the mean gradient of several
    processes is that of one batch made of all of theirs.
    """

    def __init__(
        self,
        robot: ReachingRobot,
        data: Transitions,
        even: Transitions,
        recipe: Recipe,
        weights: Mapping[str, np.ndarray],
        device: torch.device,
        backend: Backend | None = None,
    ) -> None:
        self._recipe, self._device = recipe, device
        backend = self._backend = backend or torch_backend(device, has_bfloat16(device))
        self.weights = {name: backend.asarray(weight) for name, weight in weights.items()}
        self._basis, self._coordinates = (self.weights[name] for name in _FACTORS)
        self._mix = self._basis @ self._coordinates
        live = {**self.weights, "backward.mix": self._mix}
        fixed = {name: weight.detach() for name, weight in live.items()}
        averages = {name: weight.clone() for name, weight in fixed.items() if "onward" in name}
        self._averages, self._averaged = list(averages.values()), [fixed[n] for n in averages]
        self._networks = networks_of(robot, recipe.architecture, live, backend)
        self._target = networks_of(robot, recipe.architecture, fixed | averages, backend)

        self._device_dataset = DeviceDataset(data, robot, backend)
        starts = backend.asarray(even.next_joints)
        self._model_rollouts = ModelRollouts(self._networks, starts, recipe, robot.reach)
        # The losses see ρ only through second moments. These few rows have the same ones as all
        # of its states together, so that part of the gradient is exact and cheap.
        bumps = self._networks.backward.dictionary(self._networks.observe(starts).tool)
        modes, rows = backend.product(bumps, self._basis), len(self._basis) + ORIENTATION_FEATURES
        self._rho = torch.linalg.qr(modes, "r").R * (rows / len(modes)) ** 0.5
        self._rho_of_orientation = backend.asarray(np.eye(ORIENTATION_FEATURES) * rows**0.5)
        self._covariance = self._covariance_over_rho()

        rates = {"step": _STEP_RATE, "onward": recipe.learning_rate, "actor": recipe.learning_rate}
        rates[_COORDINATES] = recipe.backward_learning_rate
        self._optimizer = Optimizer(self.weights, rates, clipped=["actor"])
        self.optimisers = {OPTIMISER: self._optimizer.optimiser}
        self._latest: Losses = {}

    def update(self, progress: float) -> Losses:
        """Take the step that is due when `progress`, from 0 to 1, of the time is spent."""
        fit, learn_afresh, learn_on = self._steps
        if progress < STEP_SHARE:
            self._optimizer.pace(progress / STEP_SHARE)
            self._device_dataset.turn_over()
            return fit()
        self._optimizer.pace((progress - STEP_SHARE) / (1 - STEP_SHARE))
        self._latest |= learn_afresh() if self._model_rollouts.pass_turn() else learn_on()
        return self._latest

    def export(self) -> dict[str, np.ndarray]:
        """The weights as a model stores them."""
        weights = {name: w for name, w in self.weights.items() if name not in _FACTORS}
        weights["backward.mix"] = self._mix
        return {name: w.numpy(force=True).copy() for name, w in weights.items()}

    def memory(self) -> dict[str, np.ndarray]:
        """Nothing: the transitions have a file of their own."""
        return {}

    @cached_property
    def _steps(self) -> list[Callable[[], Losses]]:
        """Made at the first update: a checkpoint is restored by then, and the rates are still 0."""
        learn = partial(self._learn, compiled(self._fb_losses, self._device))
        steps = [
            partial(self._fit, compiled(self._step_loss, self._device)),
            partial(learn, compiled(self._model_rollouts.draw, self._device)),
            partial(learn, None),
        ]
        return [captured(step, self._device) for step in steps]

    def _fit(self, step_loss: Callable[..., Tensor]) -> Losses:
        loss = step_loss(*self._device_dataset.batch(_STEP_BATCH))
        self._optimizer.step(loss, "step")
        return {"step": loss.detach()}

    def _learn(
        self,
        fb_losses: Callable[..., tuple[Tensor, Losses, Tensor]],
        draw: Callable[[], tuple[Tensor, ...]] | None,
    ) -> Losses:
        # B learns only where s′ is drawn from ρ. Imagined states crowd at peaks, and would draw
        # B's resolution there too.
        if draw:
            self._model_rollouts.keep(*draw())
        total, parts, next_joints = fb_losses(*self._model_rollouts.batch(), fresh=bool(draw))
        self._optimizer.step(total, "onward", "actor", *([_COORDINATES] if draw else []))
        with torch.no_grad():
            self._model_rollouts.keep(next_joints)
            torch._foreach_lerp_(self._averages, self._averaged, self._recipe.target_rate)
            if draw:
                self._refresh_backward()
        return {name: loss.detach() for name, loss in parts.items()}

    def _refresh_backward(self) -> None:
        self._mix.copy_(self._backend.product(self._basis, self._coordinates))
        self._covariance.copy_(self._covariance_over_rho())

    def _step_loss(self, joints: Tensor, actions: Tensor, next_joints: Tensor) -> Tensor:
        predicted = self._networks.step(self._networks.observe(joints), actions)
        return torch.nn.functional.smooth_l1_loss(predicted, next_joints, beta=0.05)

    def _fb_losses(
        self, joints: Tensor, task_vector: Tensor, peak: Tensor, fresh: bool
    ) -> tuple[Tensor, Losses, Tensor]:
        """Their sum, in which each reaches only its own weights; each by name; the next joints."""
        networks, target, recipe = self._networks, self._target, self._recipe
        discount = recipe.architecture.discount
        # F(s, a, z) depends on s and a only through s′, so a batch holds the states arrived at.
        latent = latent_at(peak, task_vector, networks.backward)
        arrival = networks.view(networks.observe(joints), latent)
        (forward, value), pre_tanh = networks.forward_and_value(arrival), networks.pre_tanh(arrival)
        action = networks.act(arrival, pre_tanh)
        onward, next_value = target.forward_and_value(target.after(arrival, action))

        # The Bellman error along z.
        due = (arrival.features * task_vector).sum(-1) + discount * next_value.detach()
        parts = {"value": torch.nn.functional.huber_loss(value, due, delta=recipe.value_clip)}
        if fresh:
            backward = self._backward_over_rho()
            arrived = self._trainable_features(arrival)
            parts["fb"] = losses.forward_backward_loss(forward, arrived, onward, backward, discount)
            critic = parts["fb"] + recipe.orthonormality_weight * losses.orthonormality_loss(
                backward
            )
        else:
            critic = losses.forward_loss(
                forward, arrival.features, onward, self._covariance, discount
            )

        # Near the peak actions differ in F·z only by the square of the distance: even that out.
        emphasis = 1 / (arrival.remoteness[:, 0] ** 2 + 0.02)
        effort = recipe.effort_weight * pre_tanh.square().sum(-1).mean()
        parts["actor"] = effort - (emphasis * next_value).mean()

        noisy = (action.detach() + recipe.action_noise * torch.randn_like(action)).clamp(-1, 1)
        total = critic + recipe.value_weight * parts["value"] + parts["actor"]
        return total, parts, target.step(arrival.state, noisy)

    def _trainable_features(self, arrival: View) -> Tensor:
        product, bumps = (
            self._backend.product,
            self._networks.backward.dictionary(arrival.state.tool),
        )
        placed = product(product(bumps, self._basis), self._coordinates)
        return torch.cat([placed, arrival.features[:, -ORIENTATION_FEATURES:]], -1)

    def _backward_over_rho(self) -> Tensor:
        placed = self._backend.product(self._rho, self._coordinates)
        return torch.block_diag(placed, self._rho_of_orientation)

    def _covariance_over_rho(self) -> Tensor:
        backward = self._backward_over_rho()
        return backward.T @ backward / len(backward)
