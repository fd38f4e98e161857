"""The FB method: fit the step model to the transitions, then learn F, B and the actor."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from zs_robot.data.transitions import Transitions
from zs_robot.learning.device import has_bfloat16, torch_backend
from zs_robot.learning.imagination import Imagination
from zs_robot.learning.losses import forward_backward_loss, orthonormality_loss, value_loss
from zs_robot.learning.settings import Recipe
from zs_robot.model.backward import ORIENTATION_FEATURES
from zs_robot.model.kinds import networks_of
from zs_robot.robots.kinds import Robot
from zs_robot.tasks.inference import latent_at

_STEP_SHARE = 0.08  # of the training time
_STEP_BATCH = 1024
_STEP_RATE = 5e-3
_WARM_UP = 0.01  # share of a stage over which its rates rise from zero
_FACTORS = ("backward.basis", "backward.coordinates")


class ForwardBackward:
    """Owns the weights and their optimiser. `update` is one gradient step."""

    def __init__(
        self,
        robot: Robot,
        data: Transitions,
        even: Transitions,
        recipe: Recipe,
        weights: Mapping[str, np.ndarray],
        device: torch.device,
    ) -> None:
        self._recipe = recipe
        backend = torch_backend(device, has_bfloat16(device))
        # Sorted, because a checkpoint matches the optimiser's state to the weights by their order.
        self.weights = {name: backend.asarray(weights[name]) for name in sorted(weights)}
        self._basis, self._coordinates = (self.weights[name] for name in _FACTORS)
        self._mix = self._basis @ self._coordinates
        weights_in_use = {**self.weights, "backward.mix": self._mix}
        self._networks = networks_of(robot, recipe.architecture, weights_in_use, backend)

        self._averages = {
            name: weight.clone() for name, weight in self.weights.items() if "onward" in name
        }
        self._target = networks_of(
            robot, recipe.architecture, {**weights_in_use, **self._averages}, backend
        )

        self._joints = backend.asarray(data.joints)
        self._next_joints = backend.asarray(data.next_joints)
        self._actions = backend.asarray(data.velocities / robot.speeds)
        starts = backend.asarray(even.next_joints)
        self._imagination = Imagination(starts, recipe, robot.reach)
        # The losses see ρ only through second moments. These few rows have the same ones as all
        # of its states together, so that part of the gradient is exact and cheap.
        modes = (
            self._networks.backward.dictionary(self._networks.observe(starts).tool) @ self._basis
        )
        rows = modes.shape[1] + ORIENTATION_FEATURES
        self._rho = torch.linalg.qr(modes).R * (rows / len(modes)) ** 0.5
        self._rho_of_orientation = backend.asarray(np.eye(ORIENTATION_FEATURES) * rows**0.5)
        self._backward = self._backward_over_rho()

        self._rates = {
            "step": _STEP_RATE,
            "onward": recipe.learning_rate,
            "actor": recipe.learning_rate,
            "backward.coordinates": recipe.backward_learning_rate,
        }
        self._parameters = {
            part: [w.requires_grad_() for name, w in self.weights.items() if name.startswith(part)]
            for part in self._rates
        }
        groups = [{"params": parameters} for parameters in self._parameters.values()]
        self.optimiser: torch.optim.Optimizer = torch.optim.Adam(
            groups, betas=(0.9, 0.99), fused=True
        )

    def update(self, progress: float) -> dict[str, Tensor]:
        """Take the step that is due when `progress`, from 0 to 1, of the time is spent."""
        self.optimiser.zero_grad()
        if progress < _STEP_SHARE:
            losses, progress = self._step_gradients(), progress / _STEP_SHARE
        else:
            losses, progress = self._fb_gradients(), (progress - _STEP_SHARE) / (1 - _STEP_SHARE)
        for group, rate in zip(self.optimiser.param_groups, self._rates.values(), strict=True):
            group["lr"] = rate * min(progress / _WARM_UP, 1 - progress)
        self.optimiser.step()
        with torch.no_grad():
            if self._coordinates.grad is not None:
                self._mix.copy_(self._basis @ self._coordinates)
                self._backward = self._backward_over_rho()
            for name, average in self._averages.items():
                average.lerp_(self.weights[name], self._recipe.target_rate)
        return {name: loss.detach() for name, loss in losses.items()}

    def export(self) -> dict[str, np.ndarray]:
        """The weights as a model stores them."""
        weights = {name: w for name, w in self.weights.items() if name not in _FACTORS}
        weights["backward.mix"] = self._mix
        return {name: w.numpy(force=True).copy() for name, w in weights.items()}

    def _backward_over_rho(self) -> Tensor:
        return torch.block_diag(self._rho @ self._coordinates, self._rho_of_orientation)

    def _step_gradients(self) -> dict[str, Tensor]:
        rows = torch.randint(len(self._joints), (_STEP_BATCH,), device=self._joints.device)
        state = self._networks.observe(self._joints[rows])
        predicted = self._networks.step(state, self._actions[rows])
        loss = torch.nn.functional.smooth_l1_loss(predicted, self._next_joints[rows], beta=0.05)
        loss.backward(inputs=self._parameters["step"])
        return {"step": loss}

    def _fb_gradients(self) -> dict[str, Tensor]:
        networks, recipe = self._networks, self._recipe
        discount = recipe.architecture.discount
        joints, task_vector, peak = self._imagination.batch(networks)
        latent = latent_at(peak, task_vector, networks.backward)

        # F(s, a, z) depends on s and a only through s′, so a batch holds the states arrived at.
        arrival = networks.view(networks.observe(joints), latent)
        forward = networks.forward(arrival)
        intent = networks.intent(arrival)
        action = networks.act(arrival, intent)
        onward = self._target.forward(networks.after(arrival, action))

        # B learns only where s′ is drawn from ρ. Imagined states crowd at peaks, and would draw
        # B's resolution there too.
        arrived, backward, coordinates = arrival.features, self._backward, self._coordinates
        critic = torch.zeros((), device=arrived.device)
        if self._imagination.fresh:
            placed = networks.backward.dictionary(arrival.state.tool) @ self._basis @ coordinates
            arrived = torch.cat([placed, arrived[:, -ORIENTATION_FEATURES:]], -1)
            backward = self._backward_over_rho()
            critic = recipe.orthonormality_weight * orthonormality_loss(backward)

        fb = forward_backward_loss(forward, arrived, onward, backward, discount)
        value = value_loss(forward, arrived, onward, task_vector, discount)
        critic = critic + fb + recipe.value_weight * value
        critic.backward(inputs=[*self._parameters["onward"], self._coordinates])

        # Near the peak actions differ in F·z only by the square of the distance: even that out.
        emphasis = 1 / (arrival.remoteness[:, 0] ** 2 + 0.02)
        actor = recipe.effort_weight * intent.square().sum(-1).mean()
        actor = actor - (emphasis * (onward * task_vector).sum(-1)).mean()
        actor.backward(inputs=self._parameters["actor"])
        torch.nn.utils.clip_grad_norm_(self._parameters["actor"], 1.0)

        with torch.no_grad():
            noisy = (action + recipe.action_noise * torch.randn_like(action)).clamp(-1, 1)
            self._imagination.advance(networks.step(arrival.state, noisy))
        return {"fb": fb, "value": value, "actor": actor}
