"""What a robot's model has learned from demonstrators, as its folder stores it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zs_robot.model.psiphi.networks import PsiPhiArchitecture
from zs_robot.schema import validate
from zs_robot.storage import read_arrays, serialised

FORMAT_VERSION = 1
LESSONS = "demonstrators.safetensors"


@dataclass(frozen=True)
class Lessons:
    """Besides `PlaceNetworks`' weights, there are points that stand for where all that holds.

    `references` (m, 3) are spread over the region, `visited` (demonstrators, m, 3) over each one's
    tracks, and `ends` (demonstrators, k, 3) over where those end.
    """

    architecture: PsiPhiArchitecture
    weights: dict[str, np.ndarray]

    @classmethod
    def load(cls, folder: Path) -> "Lessons":
        """Read the file in a model folder."""
        weights, notes = read_arrays(folder / LESSONS, "demonstrators", FORMAT_VERSION)
        return cls(validate(PsiPhiArchitecture, notes, folder / LESSONS), weights)

    def serialised(self) -> bytes:
        """The content of that file."""
        notes = self.architecture.model_dump()
        return serialised("demonstrators", FORMAT_VERSION, self.weights, notes)
