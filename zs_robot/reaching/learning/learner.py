"""The model-based FB learner: it fits a dynamics model, and then learns F, B and the actor."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from zs_robot.arrays import Backend
from zs_robot.fb import losses
from zs_robot.fb.device import compiled, has_bfloat16, torch_backend
from zs_robot.fb.learner import OPTIMISER, Losses, Optimizer
from zs_robot.fb.model_folder import networks_of
from zs_robot.reaching.learning.model_rollouts import ModelRollouts, pick
from zs_robot.reaching.learning.recipe import Recipe
from zs_robot.reaching.learning.transitions import Transitions
from zs_robot.reaching.model.backward import ORIENTATION_FEATURES
from zs_robot.reaching.model.gpu import captured
from zs_robot.reaching.model.networks import TaskState, TaskTerms
from zs_robot.reaching.robot import ReachingRobot

DYNAMICS_SHARE = 0.08
"""The share of the schedule, at its start, in which the dynamics model (`step`) is fitted."""
_DYNAMICS_BATCH = 1024
_DYNAMICS_RATE = 5e-3
_COORDINATES = "backward.coordinates"
_FACTORS = ("backward.basis", _COORDINATES)
CAPACITY = 1 << 21
"""The most transitions on the device: twice those of a default run."""
_SWAP_PERIOD, _SWAP_ROWS = 64, 1 << 16  # batches between swaps; rows in each swap


class ModelBasedLearner:
    """A `Learner` for arms and bases, whose `update` is one gradient step.

    Every loss is a mean over the batch, or does not depend on it. So the mean gradient of several
    processes is that of one batch made of all of theirs.
    """

    def __init__(
        self,
        robot: ReachingRobot,
        data: Transitions,
        rho_data: Transitions,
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
        self._targets, self._sources = list(averages.values()), [fixed[n] for n in averages]
        self._networks = networks_of(robot, recipe.architecture, live, backend)
        self._target = networks_of(robot, recipe.architecture, fixed | averages, backend)

        self._device_dataset = DeviceDataset(data, robot, backend)
        starts = backend.asarray(rho_data.next_joints)
        self._model_rollouts = ModelRollouts(self._networks, starts, recipe, robot.reach)
        self._full_turners = backend.asarray(_turns_fully(rho_data.next_joints))
        # The losses see ρ only through second moments. These few rows have the same ones as all
        # of its states together, so that part of the gradient is exact and cheap.
        rbfs = self._networks.backward.dictionary(self._networks.observe(starts).tool)
        modes, rows = backend.product(rbfs, self._basis), len(self._basis) + ORIENTATION_FEATURES
        self._rho = torch.linalg.qr(modes, "r").R * (rows / len(modes)) ** 0.5
        self._rho_of_orientation = backend.asarray(np.eye(ORIENTATION_FEATURES) * rows**0.5)
        self._covariance = self._covariance_over_rho()

        rates = {
            "step": _DYNAMICS_RATE,
            "onward": recipe.learning_rate,
            "actor": recipe.learning_rate,
        }
        rates[_COORDINATES] = recipe.backward_learning_rate
        self._optimizer = Optimizer(self.weights, rates, clipped=["actor"])
        self.optimisers = {OPTIMISER: self._optimizer.optimiser}
        self._latest: Losses = {}

    def update(self, progress: float) -> Losses:
        """Make one gradient step: of the dynamics model at first, and later of the rest."""
        fit, learn_from_starts, learn_from_rollouts = self._steps
        if progress < DYNAMICS_SHARE:
            self._optimizer.set_rates(progress / DYNAMICS_SHARE)
            self._device_dataset.refresh()
            return fit()
        self._optimizer.set_rates((progress - DYNAMICS_SHARE) / (1 - DYNAMICS_SHARE))
        self._latest |= (
            learn_from_starts() if self._model_rollouts.next_batch() else learn_from_rollouts()
        )
        return self._latest

    def export(self) -> dict[str, np.ndarray]:
        """The weights as a model stores them."""
        weights = {name: w for name, w in self.weights.items() if name not in _FACTORS}
        weights["backward.mix"] = self._mix
        return {name: w.numpy(force=True).copy() for name, w in weights.items()}

    def memory(self) -> dict[str, np.ndarray]:
        """No arrays: the transitions have a file of their own."""
        return {}

    @cached_property
    def _steps(self) -> list[Callable[[], Losses]]:
        """The three kinds of update. Built on first use: after a restore, with rates of 0."""
        learn = partial(self._learn, compiled(self._fb_losses, self._device))
        steps = [
            partial(self._fit, compiled(self._dynamics_loss, self._device)),
            partial(learn, compiled(self._model_rollouts.draw, self._device)),
            partial(learn, None),
        ]
        return [captured(step, self._device) for step in steps]

    def _fit(self, dynamics_loss: Callable[..., Tensor]) -> Losses:
        loss = dynamics_loss(*self._device_dataset.batch(_DYNAMICS_BATCH))
        self._optimizer.step(loss, "step")
        return {"step": loss.detach()}

    def _learn(
        self,
        fb_losses: Callable[..., tuple[Tensor, Losses, Tensor]],
        draw: Callable[[], tuple[Tensor, ...]] | None,
    ) -> Losses:
        # B learns only where s′ is drawn from ρ. Rollout states crowd at peaks, and would draw
        # B's resolution there too.
        if draw:
            self._model_rollouts.store(*draw())
        total, parts, next_joints = fb_losses(*self._model_rollouts.batch(), fresh=bool(draw))
        self._optimizer.step(total, "onward", "actor", *([_COORDINATES] if draw else []))
        with torch.no_grad():
            self._model_rollouts.store(next_joints)
            torch._foreach_lerp_(self._targets, self._sources, self._recipe.target_rate)
            if draw:
                self._refresh_backward()
        return {name: loss.detach() for name, loss in parts.items()}

    def _refresh_backward(self) -> None:
        self._mix.copy_(self._backend.product(self._basis, self._coordinates))
        self._covariance.copy_(self._covariance_over_rho())

    def _dynamics_loss(self, joints: Tensor, actions: Tensor, next_joints: Tensor) -> Tensor:
        predicted = self._networks.step(self._networks.observe(joints), actions)
        return torch.nn.functional.smooth_l1_loss(predicted, next_joints, beta=0.05)

    def _fb_losses(
        self, joints: Tensor, task: TaskTerms, fresh: bool
    ) -> tuple[Tensor, Losses, Tensor]:
        """The total loss, its named terms, and the next joints. Each term trains one network."""
        networks, target, recipe = self._networks, self._target, self._recipe
        discount = recipe.architecture.discount
        # F(s, a, z) depends on s and a only through s′, so a batch holds the states arrived at.
        arrival = networks.view_under(networks.observe(joints), task)
        features = networks.features(arrival)
        forward, value = networks.forward_and_value(arrival, features)
        action, effort, next_forward, next_value = self._roll_out(arrival)

        # The Bellman error along z.
        td_target = arrival.reward[:, 0] + discount * next_value.detach()
        parts = {"value": torch.nn.functional.huber_loss(value, td_target, delta=recipe.value_clip)}
        if fresh:
            backward = self._backward_over_rho()
            next_backward = self._trainable_features(arrival.rbfs, features)
            parts["fb"] = losses.forward_backward_loss(
                forward, next_backward, next_forward, backward, discount
            )
            critic = parts["fb"] + recipe.orthonormality_weight * losses.orthonormality_loss(
                backward
            )
        else:
            critic = losses.forward_loss(
                forward, features, next_forward, self._covariance, discount
            )

        # Near the peak actions differ in F·z only by the square of the distance: even that out.
        emphasis = 1 / (arrival.peak_gap[:, 0] ** 2 + 0.008)
        parts["actor"] = (effort - emphasis * next_value).mean()

        noisy = (action.detach() + recipe.action_noise * torch.randn_like(action)).clamp(-1, 1)
        total = critic + recipe.value_weight * parts["value"] + parts["actor"]
        return total, parts, target.step(arrival.state, noisy)

    def _roll_out(self, view: TaskState) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Follow the actor through the dynamics model for the recipe's `horizon`.

        Returns:
            Its first action, its effort (n,) over all steps, and that action's F and F·z: the sum
            of what it meets on the way, and the target's estimate of the rest.
        """
        networks, target, discount = (
            self._networks,
            self._target,
            self._recipe.architecture.discount,
        )
        actions, efforts, views = [], [], []
        for _ in range(self._recipe.horizon):
            pre_tanh = networks.pre_tanh(view)
            actions.append(networks.act(view, pre_tanh))
            efforts.append(self._effort(view, pre_tanh))
            # At an uneven pace, as under the safety filter, no step can be timed to skip a penalty.
            pace = 1 - self._recipe.slowdown * torch.rand_like(view.peak_gap)
            view = target.after(view, pace * actions[-1])
            views.append(view)
        forward, value = target.forward_and_value(view)
        for earlier in reversed(views[:-1]):
            value = earlier.reward[:, 0] + discount * value
            with torch.no_grad():
                forward = target.features(earlier).add_(forward, alpha=discount)
        return actions[0], sum(efforts[1:], efforts[0]), forward, value

    def _effort(self, view: TaskState, pre_tanh: Tensor) -> Tensor:
        """The cost (n,) of acting, and of not turning a joint the long way round when it must.

        Resting against a limit is a local optimum, which no gradient of F·z leaves.
        """
        effort = self._recipe.effort_weight * pre_tanh.square()
        if view.overruns is not None:
            overruns = view.overruns * self._full_turners
            effort = (
                effort + self._recipe.unwinding_weight * (overruns * (pre_tanh + 2 * overruns)) ** 2
            )
        return effort.sum(-1)

    def _trainable_features(self, rbfs: Tensor, features: Tensor) -> Tensor:
        product = self._backend.product
        positional = product(product(rbfs, self._basis), self._coordinates)
        return torch.cat([positional, features[:, -ORIENTATION_FEATURES:]], -1)

    def _backward_over_rho(self) -> Tensor:
        positional = self._backend.product(self._rho, self._coordinates)
        return torch.block_diag(positional, self._rho_of_orientation)

    def _covariance_over_rho(self) -> Tensor:
        backward = self._backward_over_rho()
        return backward.T @ backward / len(backward)


def _turns_fully(joints: np.ndarray) -> np.ndarray:
    """Whether each joint of states (n, j) goes well past a full turn, and freely at every angle."""
    counts = np.array(
        [np.histogram(column % math.tau, 12, (0, math.tau))[0] for column in joints.T]
    )
    return (np.ptp(joints, axis=0) > 1.5 * math.tau) & (counts.min(1) > counts.mean(1) / 3)


class DeviceDataset:
    """The transitions on the training device: all of them, or a changing sample of `CAPACITY`."""

    def __init__(self, data: Transitions, robot: ReachingRobot, backend: Backend) -> None:
        self._data, self._speeds, self._backend = data, robot.speeds, backend
        self._rng = np.random.default_rng(torch.initial_seed())
        self._widths = [data.joints.shape[1], len(robot.speeds), data.joints.shape[1]]
        self._rows = self._read(CAPACITY)
        self._batches = 0

    def batch(self, count: int) -> list[Tensor]:
        """Joints, actions and next joints, drawn on the device."""
        return list(pick(self._rows, count).split(self._widths, 1))

    def refresh(self) -> None:
        """Count a batch, and now and then replace some rows with others from the disk."""
        self._batches += 1
        if len(self._data) > len(self._rows) and self._batches % _SWAP_PERIOD == 0:
            rows = self._read(min(_SWAP_ROWS, len(self._rows)))
            start = self._rng.integers(len(self._rows) - len(rows) + 1)
            self._rows[start : start + len(rows)] = rows

    def _read(self, count: int) -> Tensor:
        data = self._data.sample(count, self._rng)
        columns = [data.joints, data.velocities / self._speeds.astype(np.float32), data.next_joints]
        return self._backend.asarray(np.hstack(columns))
