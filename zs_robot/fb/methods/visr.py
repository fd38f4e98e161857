"""Variational intrinsic successor features (Hansen et al. 2020), and their control."""

from typing import Any, ClassVar

from torch import Tensor

from zs_robot.fb.methods.method import Batch, Method


class RandomVisr(Method):
    """VISR's control: the same skills and GPI, over features that stay as they began."""

    defaults: ClassVar[dict[str, Any]] = {
        "architecture": {"dimension": 5},
        "goal_share": 0.0,
        "epsilon": 0.1,
        "gpi": 10,
        "temperature": 0.03,
    }


class Visr(RandomVisr):
    """−φ(s′)·z: the features tell, by a von Mises-Fisher likelihood, which z led to a state."""

    skills = True

    def loss(self, batch: Batch) -> Tensor:
        """The negative log-likelihood, up to a scale."""
        assert batch.skill is not None
        return -(batch.after.features() * batch.skill).sum(-1).mean()
