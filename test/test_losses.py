import numpy as np
import pytest
import torch

from zs_robot.arrays import NUMPY
from zs_robot.fb.device import torch_backend
from zs_robot.fb.losses import forward_backward_loss, orthonormality_loss
from zs_robot.fb.model_folder import networks_of
from zs_robot.reaching.tasks.inference import Inference


def test_the_loss_and_its_gradients_equal_the_batch_by_batch_form():
    torch.manual_seed(0)
    tensors = [torch.randn(n, 7, dtype=torch.double, requires_grad=True) for n in (32, 32, 32, 20)]
    forward, arrived, onward, backward = tensors
    target = 0.9 * (onward @ backward.T).detach()
    naive = 0.5 * (forward @ backward.T - target).square().mean()
    naive = naive - (forward * arrived).sum(-1).mean()
    fast = forward_backward_loss(*tensors, discount=0.9)
    assert torch.allclose(fast + 0.5 * target.square().mean(), naive)
    inputs = [forward, arrived, backward]
    for ours, theirs in zip(*(torch.autograd.grad(x, inputs) for x in (fast, naive)), strict=True):
        assert torch.allclose(ours, theirs)


def test_f_dot_z_learns_the_exact_q_of_a_chain():
    """Tabular F and B under a policy that always steps right, on a chain of five states."""
    torch.manual_seed(0)
    size, discount = 5, 0.8
    states = torch.arange(size)
    arrivals = torch.stack([(states - 1).clamp(min=0), (states + 1).clamp(max=size - 1)], 1)
    forward = torch.zeros(size, 2, size, requires_grad=True)
    backward = (torch.eye(size) + 0.3 * torch.randn(size, size)).requires_grad_()
    optimiser = torch.optim.SGD(
        [{"params": [forward], "lr": 2}, {"params": [backward], "lr": 0.01}]
    )
    for _ in range(3000):
        optimiser.zero_grad()
        rows = arrivals.ravel()
        pairs = forward.reshape(-1, size), backward[rows], forward[rows, 1]
        loss = forward_backward_loss(*pairs, backward, discount)
        (loss + 30 * orthonormality_loss(backward)).backward()
        optimiser.step()

    rewards = torch.tensor([1.0, -2.0, 0.5, 0.0, 3.0])
    moves = torch.eye(size)[arrivals[:, 1]]
    exact = torch.linalg.solve(torch.eye(size) - discount * moves, rewards)[arrivals]
    task_vector = rewards @ backward / size
    assert torch.allclose(forward @ task_vector, exact, atol=0.02)


DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.mark.parametrize("device", DEVICES)
def test_torch_and_numpy_run_the_same_networks(model, home, device):
    results = []
    for backend in (NUMPY, torch_backend(torch.device(device))):
        weights = {name: backend.asarray(weight) for name, weight in model.weights.items()}
        networks = networks_of(model.arm, model.architecture, weights, backend)
        inference, goal = (
            Inference(networks.backward),
            networks.observe(backend.asarray(home[None])),
        )
        latent = inference.latent(inference.from_goals(goal.tool, goal.orientation))
        view = networks.view(networks.observe(backend.asarray(home[None] + 0.4)), latent)
        action = networks.act(view)
        results.append([*action[0].tolist(), float(networks.value(view, action)[0]) / 100])
    assert np.allclose(*results, atol=2e-3)
