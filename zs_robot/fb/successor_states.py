"""Successor states of a finite chain, by temporal differences (Blier et al. 2021).

M = (I − γP)⁻¹ counts the discounted visits to come, so that V = Mr. What is learned is its density
m = MD⁻¹, where D = diag(ρ) holds the frequencies of the states in the data.
"""

from typing import NamedTuple

import numpy as np


class Sample(NamedTuple):
    """A batch, as empirical frequencies. Their expectations are DP and ρ."""

    steps: np.ndarray
    """(n, n) the frequencies of the transitions s → s′."""
    others: np.ndarray
    """(n,) the frequencies of states x, drawn independently of the transitions."""

    @classmethod
    def draw(
        cls, chain: np.ndarray, rho: np.ndarray, count: int, rng: np.random.Generator
    ) -> "Sample":
        """`count` transitions of the chain P from states drawn from ρ, and as many other states."""
        steps = rng.multinomial(count, (rho[:, None] * chain).ravel()).reshape(chain.shape)
        return cls(steps / count, rng.multinomial(count, rho) / count)

    @property
    def visits(self) -> np.ndarray:
        """(n,) the shares of the states s."""
        return self.steps.sum(1)

    def differences(self, discount: float) -> np.ndarray:
        """(n, n) the estimate of D(γP − I)."""
        return discount * self.steps - np.diag(self.visits)


def forward_td(density: np.ndarray, sample: Sample, discount: float) -> np.ndarray:
    """The step towards M = I + γPM: m[s, s] += 1, and m[s, x] += γ m[s′, x] − m[s, x]."""
    return np.diag(sample.visits) + sample.differences(discount) @ density * sample.others


def backward_td(density: np.ndarray, sample: Sample, discount: float) -> np.ndarray:
    """The step towards M = I + γMP: m[s, s] += 1, m[x, s′] += γ m[x, s], and m[x, s] −= m[x, s]."""
    return np.diag(sample.visits) + sample.others[:, None] * density @ sample.differences(discount)


class MixedModel:
    """V = F·B(R) + v, with m = FBᵀ of low rank, B(R) = E_ρ[rB], and v for what that misses.

    F learns by forward TD and B by backward TD. That pairing settles at the best fit of its rank.
    Each state's step is divided by its frequency so far, which moves no fixed point.
    """

    def __init__(self, states: int, rank: int, discount: float, rng: np.random.Generator) -> None:
        self.forward, self.backward = rng.normal(0, 0.3, (2, states, rank))
        self.reward_vector = np.zeros(rank)
        """B(R), a running mean."""
        self.remainder = np.zeros(states)
        """v, the part of the values that the low-rank model misses."""
        self._discount, self._visits = discount, np.ones(states)

    @property
    def rho(self) -> np.ndarray:
        """The frequency of each state so far."""
        return self._visits / self._visits.sum()

    @property
    def density(self) -> np.ndarray:
        """M = FBᵀ."""
        return self.forward @ self.backward.T

    @property
    def low_rank_values(self) -> np.ndarray:
        """F·B(R)."""
        return self.forward @ self.reward_vector

    @property
    def values(self) -> np.ndarray:
        """V, the value of each state."""
        return self.low_rank_values + self.remainder

    def update(self, sample: Sample, rewards: np.ndarray, rate: float) -> None:
        """Learn from a batch, in which each state s paid `rewards[s]`. `rate` is at most 1."""
        self._visits += sample.visits
        rates, density = rate / self.rho, self.density
        # With the rates of a factor scaled by the other's covariance, all modes learn alike.
        for own, other, step in (
            (self.forward, self.backward, forward_td(density, sample, self._discount)),
            (self.backward, self.forward, backward_td(density, sample, self._discount).T),
        ):
            own += rates[:, None] * step @ other @ np.linalg.inv(other.T * sample.others @ other)
        paid = sample.visits * rewards
        # An error in V fades only at the pace of 1 − γ, so B(R) can average over as long.
        self.reward_vector += (
            (1 - self._discount) * rate * (paid @ self.backward - self.reward_vector)
        )
        self.remainder += rates * (paid + sample.differences(self._discount) @ self.values)
