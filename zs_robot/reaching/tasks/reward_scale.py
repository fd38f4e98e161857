"""A scale for rewards that deep penalties do not flatten."""

from dataclasses import dataclass

import numpy as np

KEEP_OUT = -0.5
"""The scaled reward below which a place is deeply penalised."""
_SURVEYED, _CELLS = 4096, 16  # samples, at most; cells along the longest side of their box
_ROUNDING = 1e-12  # of the highest reward
# A drop is how far a reward is below the highest. Each pair has a quantile of the drops, and the
# multiple of it beyond which a drop is a deep penalty.
_FENCES = ((1 / 8, 80.0), (1 / 4, 20.0), (1 / 2, 5.0))
_STEEPEST = 32.0  # ratio of a quantile to that at a quarter of its share; more is a bump's tail
_GAP = 100.0  # ratio of two successive drops that sets a small top tier apart


@dataclass(frozen=True)
class RewardScale:
    """An increasing map that takes ordinary rewards to 0..1, and deep penalties to -1..0.

    Rewards above the highest that it was fitted to go to 1..2. The fields are in half units of
    reward, so that no difference overflows.
    """

    top: float
    span: float
    """The greatest ordinary drop from `top`."""
    tier: float = 0.0
    """The drop within a small group that stands far above the rest. It gets half of the scale."""

    @classmethod
    def fit(cls, positions: np.ndarray, rewards: np.ndarray) -> "RewardScale":
        """The scale of rewards (n,) at positions (n, 3). Equal rewards all go to 1."""
        top = rewards.max() / 2
        drops, rounding = top - rewards / 2, _ROUNDING * abs(top)
        typical = drops[_spread_evenly(positions)]
        fence = _fence(np.sort(typical[typical > rounding]))
        span = float(drops.max() if drops.max() <= fence else drops[drops <= fence].max())
        tier = float(drops[drops <= span / _GAP].max())
        apart = rounding < tier and not ((tier < drops) & (drops < _GAP * tier)).any()
        return cls(float(top), span or 1.0, tier if apart else 0.0)

    def __call__(self, rewards: np.ndarray) -> np.ndarray:
        """The scaled rewards (n,)."""
        drops = self.top - rewards / 2
        with np.errstate(over="ignore"):
            scaled = 1 - drops / self.span
            if self.tier:
                in_tier = (1 - drops / self.tier).clip(min=0)
                scaled = np.where(scaled > 0, scaled / 2 + in_tier / 2, scaled)
        low, high = scaled < 0, scaled > 1
        scaled[low], scaled[high] = 1 / (1 - scaled[low]) - 1, 2 - 1 / scaled[high]
        return scaled


def _spread_evenly(positions: np.ndarray) -> np.ndarray:
    """The row of one sample in each cell of a coarse grid, so that crowds carry no weight."""
    stride = 1 + len(positions) // _SURVEYED
    offsets = positions[::stride] - positions[::stride].min(0)
    cells = np.rint(offsets * (_CELLS / (offsets.max() or 1.0))) @ [2.0**16, 2.0**8, 1]
    return stride * np.unique(cells, return_index=True)[1]


def _fence(drops: np.ndarray) -> float:
    """The drop beyond which a penalty is deep, from sorted drops that are above zero."""
    fences = [np.inf]
    for share, multiple in _FENCES if len(drops) else ():
        inner, outer = (float(drops[int(part * (len(drops) - 1))]) for part in (share / 4, share))
        if outer <= _STEEPEST * inner:
            fences.append(multiple * outer)
    return min(fences)
