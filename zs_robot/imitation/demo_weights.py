"""What a robot's model has learned from demonstrators, as its folder stores it."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from zs_robot.fb.model_folder import Model, StoredWeights
from zs_robot.imitation.networks import PsiPhiArchitecture
from zs_robot.schema import validate


@dataclass(frozen=True)
class DemoWeights:
    """The weights of a group of demonstrators that were learned together, and so share one Φ.

    Besides those of `PlaceNetworks`, they hold sample points.
    `references` (m, 3) are spread over the region, `visited` (demonstrators, m, 3) over each one's
    tracks, and `ends` (demonstrators, k, 3) over where those end.
    """

    architecture: PsiPhiArchitecture
    weights: dict[str, np.ndarray]

    @classmethod
    def all_of(cls, model: Model) -> list["DemoWeights"]:
        """Each of a model's groups, oldest first."""
        source = f"the demonstrators of {model.identity}"
        return [
            cls(validate(PsiPhiArchitecture, architecture, source), weights)
            for weights, architecture in model.demo_weights
        ]

    def without(self, names: Collection[str]) -> "DemoWeights":
        """The group less these demonstrators, in any letter case. The others are unchanged."""
        old, dropped = self.architecture, {name.casefold() for name in names}
        kept = [k for k, name in enumerate(old.demonstrators) if name.casefold() not in dropped]
        agents = np.array(kept + [old.agents - 1] * old.ego, int)
        weights = self.weights | {name: self.weights[name][kept] for name in ("visited", "ends")}
        layers = f"successors.{len(old.hidden)}", "heads.0"  # each agent has a block of their rows
        for name in ("preferences", *(f"{a}.{b}" for a in layers for b in ("weight", "bias"))):
            shape = weights[name].shape[1:]
            weights[name] = weights[name].reshape(old.agents, -1)[agents].reshape(-1, *shape)
        remaining = tuple(old.demonstrators[k] for k in kept)
        return DemoWeights(old.model_copy(update={"demonstrators": remaining}), weights)

    def stored(self) -> StoredWeights:
        """The group as a `Model` holds it."""
        return StoredWeights(self.weights, self.architecture.model_dump())
