"""The on-policy learner's optimiser."""

import copy

import torch

from zs_robot.fb.on_policy.soap import Soap


def regression():
    """A layer with like inputs, and its loss."""
    generator = torch.Generator().manual_seed(0)
    common, own = (torch.randn(256, size, generator=generator) for size in (1, 8))
    inputs, wanted = common + 0.2 * own, torch.randn(16, 8, generator=generator)
    weight = torch.zeros_like(wanted, requires_grad=True)
    return weight, lambda: (inputs @ (weight - wanted).T).square().mean()


def descend(optimiser, loss, steps):
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
    return loss().item()


def test_a_faint_slope_is_followed_under_noise_that_all_inputs_share():
    slope, moved = 0.03 * torch.tensor([1.0, -1, 1, -1]), {}
    for method in (Soap, torch.optim.Adam):
        weight, generator = torch.zeros(16, 4), torch.Generator().manual_seed(0)
        optimiser = method([weight], 0.01, (0.9, 0.95))
        for _ in range(300):
            weight.grad = slope + torch.randn(16, 1, generator=generator)
            optimiser.step()
        moved[method] = -(weight @ slope).mean()
    assert moved[Soap] > 5 * moved[torch.optim.Adam] > 0


def test_a_restored_state_goes_on_as_the_original_does():
    (weight, loss), (twin, twin_loss) = regression(), regression()
    optimiser, restored = Soap([weight], 0.03), Soap([twin], 0.03)
    descend(optimiser, loss, 20)
    twin.data.copy_(weight)
    restored.load_state_dict(copy.deepcopy(optimiser.state_dict()))
    assert descend(restored, twin_loss, 20) == descend(optimiser, loss, 20)
