import numpy as np
import pytest

from zs_robot.fb.successor_states import MixedModel, Sample, backward_td, forward_td

DISCOUNT = 0.8
CHAIN = np.random.default_rng(0).dirichlet(np.full(5, 0.4), 5)
RHO = np.array([0.5, 0.25, 0.15, 0.07, 0.03])  # uneven, and not the chain's own
EXACT = np.linalg.inv(np.eye(5) - DISCOUNT * CHAIN)
EXPECTED = Sample(RHO[:, None] * CHAIN, RHO)


def test_one_transition_gives_the_published_updates():
    m, (s, after, x) = np.random.default_rng(1).normal(size=(5, 5)), (0, 3, 2)
    sample = Sample(np.outer(np.eye(5)[s], np.eye(5)[after]), np.eye(5)[x])
    forward, backward = np.zeros((2, 5, 5))
    forward[s, [s, x]] = 1, DISCOUNT * m[after, x] - m[s, x]
    backward[[s, x, x], [s, after, s]] = 1, DISCOUNT * m[x, s], -m[x, s]
    assert forward_td(m, sample, DISCOUNT) == pytest.approx(forward)
    assert backward_td(m, sample, DISCOUNT) == pytest.approx(backward)


@pytest.mark.parametrize("rule", [forward_td, backward_td])
def test_samples_with_uneven_frequencies_lead_to_the_inverse(rule):
    density, rng = np.zeros((5, 5)), np.random.default_rng(0)
    for update in range(2000):
        step = rule(density, Sample.draw(CHAIN, RHO, 20_000, rng), DISCOUNT)
        density += 0.1 / (1 + update / 100) * step / np.outer(RHO, RHO)
    assert np.linalg.norm(density * RHO - EXACT) < 0.01 * np.linalg.norm(EXACT)


def test_low_rank_settles_at_the_truncated_svd_and_the_remainder_mends_it():
    model, rewards = (
        MixedModel(5, 2, DISCOUNT, np.random.default_rng(0)),
        np.array([1, -1, 1, -1, 1]),
    )
    for _ in range(4000):
        model.update(EXPECTED, rewards, 0.1)
    root = RHO**0.5
    left, singular, right = np.linalg.svd(root[:, None] * EXACT / root)
    best = (left[:, :2] * singular[:2]) @ right[:2] / root[:, None] * root
    assert model.density * RHO == pytest.approx(best, abs=1e-3)
    assert model.low_rank_values == pytest.approx(best @ rewards, abs=1e-3)
    assert abs(model.remainder).max() > 0.5
    assert model.values == pytest.approx(EXACT @ rewards, abs=1e-3)
