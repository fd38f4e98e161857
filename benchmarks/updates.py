"""One update of ours against one of the published method, on the same networks."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from published import Published, mixed_tasks, paper_networks
from stopwatch import Stopwatch
from torch import Tensor, nn

from zs_robot.fb.device import compiled, has_bfloat16, torch_backend
from zs_robot.fb.model_folder import networks_of
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.arm.training import explore
from zs_robot.reaching.learning.initial_weights import initial_weights, rho_sample
from zs_robot.reaching.learning.learner import ModelBasedLearner
from zs_robot.reaching.learning.model_rollouts import ModelRollouts
from zs_robot.reaching.learning.recipe import load_recipe
from zs_robot.reaching.model.backward import orientation_features
from zs_robot.reaching.model.gpu import captured
from zs_robot.reaching.model.networks import Latent, Networks
from zs_robot.reaching.tasks.inference import latent_at

BATCH, WIDTH = 1024, 256
_FIRST_LAP = 32  # updates, in each of which new tasks are drawn


class Setting:
    """The UR5e's recipe at the benchmark's sizes, with a little data and initial weights."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.arm, rng = device, Arm.load("ur5e"), np.random.default_rng(0)
        recipe = load_recipe(self.arm)
        architecture = recipe.architecture.model_copy(update={"hidden": (WIDTH,) * 3})
        # Like the published update, this one takes one step from each state.
        sizes = {"batch_size": BATCH, "architecture": architecture, "horizon": 1}
        self.recipe = recipe.model_copy(update=sizes)
        self.data = explore(self.arm, architecture.period, rng, lambda count: count >= 8192)
        self.even = rho_sample(self.arm, self.data, rng).select(slice(16_384))
        self.weights = initial_weights(self.arm, self.even, self.recipe, rng)

    def ours(self, bfloat16: bool, plain: bool = False) -> Callable[[], object]:
        """Our update, once the batches have their usual mix of ages."""
        backend = torch_backend(self.device, bfloat16, plain)
        parts = (self.arm, self.data, self.even, self.recipe, self.weights)
        learner = ModelBasedLearner(*parts, self.device, backend)
        for _ in range(_FIRST_LAP):
            learner.update(0.5)
        return lambda: learner.update(0.5)

    def baseline(self, graphed: bool = False) -> Callable[[], object]:
        """The published update of our networks. Its task vectors are drawn in advance."""
        parts = (_Forward(self, "onward"), _Backward(self, "backward.mix"), _Actor(self, "actor"))
        agent = Published(parts, self.recipe.architecture.discount, capturable=graphed)
        asarray, networks = torch_backend(self.device).asarray, parts[2].networks
        states, next_states = asarray(self.data.joints), asarray(self.data.next_joints)
        actions = asarray(self.data.velocities / self.arm.speeds)
        _, vectors, peaks = ModelRollouts(networks, states, self.recipe, self.arm.reach).draw()
        tasks = latent_at(peaks, vectors, networks.backward)

        def update() -> None:
            rows = torch.randint(len(states), (BATCH,), device=self.device)
            agent.update(states[rows], actions[rows], next_states[rows], tasks)

        if graphed:
            update()  # which builds the networks, or the compiler would trace that too
            agent.critic_loss = compiled(agent.critic_loss, self.device)
            agent.actor_loss = compiled(agent.actor_loss, self.device)
        return captured(update, self.device) if graphed else update

    def paper(self) -> Callable[[], object]:
        """The published update of the paper's networks, at the same width."""
        agent = Published([n.to(self.device) for n in paper_networks(21, 6, 3, width=WIDTH)], 0.98)
        states = torch.randn(len(self.data), 21, device=self.device)

        def update() -> None:
            state, next_state = states[torch.randint(len(states), (2, BATCH), device=self.device)]
            task = mixed_tasks(agent.backward, next_state)
            agent.update(state, state[:, :6].tanh(), next_state, task)

        return update


class _Part(nn.Module):
    """Our networks on plain torch, of which the weights that begin with `prefix` are trained."""

    def __init__(self, setting: Setting, prefix: str) -> None:
        super().__init__()
        weights, self._device = dict(setting.weights), setting.device
        weights["backward.mix"] = weights["backward.basis"] @ weights["backward.coordinates"]
        self._robot, self._architecture = setting.arm, setting.recipe.architecture
        self._weights = {n: torch_backend(self._device).asarray(w) for n, w in weights.items()}
        self._names = [name for name in weights if name.startswith(prefix)]
        self.trained = nn.ParameterList(self._weights[name] for name in self._names)

    @cached_property
    def networks(self) -> Networks:
        weights = self._weights | dict(zip(self._names, self.trained, strict=True))
        backend = torch_backend(self._device, plain=True)
        return networks_of(self._robot, self._architecture, weights, backend)


class _Forward(_Part):
    def forward(self, joints: Tensor, action: Tensor, latent: Latent) -> list[Tensor]:
        networks = self.networks
        arrived = networks.observe(networks.step(networks.observe(joints), action))
        return [networks.forward(networks.view(arrived, latent))]


class _Backward(_Part):
    def forward(self, joints: Tensor) -> Tensor:
        state = self.networks.observe(joints)
        parts = [self.networks.backward(state.tool), orientation_features(state.orientation)]
        return torch.cat(parts, -1)


class _Actor(_Part):
    def forward(self, joints: Tensor, latent: Latent) -> Tensor:
        return self.networks.act(self.networks.view(self.networks.observe(joints), latent))


def update_times(watch: Stopwatch, device: torch.device, thorough: bool) -> dict[str, float]:
    """Seconds an update, over runs that are long enough to hold our drawing of new tasks."""
    setting = Setting(device)
    updates = {"update_baseline": setting.baseline(), "update_fp32": setting.ours(False)}
    if has_bfloat16(device):
        updates["update_bf16"] = setting.ours(True)
    if device.type == "cuda":
        updates["update_baseline_graphed"] = setting.baseline(graphed=True)
    if thorough:
        updates["update_paper_networks"] = setting.paper()
        updates["update_fp32_plain_kernels"] = setting.ours(False, plain=True)
    count = setting.recipe.rollout_length

    def run_of(update: Callable[[], object]) -> Callable[[], None]:
        def run() -> None:
            for _ in range(count):
                update()
            if device.type == "cuda":
                torch.cuda.synchronize(device)

        return run

    runs = {name: run_of(update) for name, update in updates.items()}
    times = watch.race(runs, rounds=50 if device.type == "cuda" else 4)
    return {name: seconds / count for name, seconds in times.items()}
