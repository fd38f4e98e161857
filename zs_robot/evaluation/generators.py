"""Random starts, goals and rewards, on which every score is taken."""

from collections.abc import Callable
from enum import IntEnum

import numpy as np

from zs_robot.errors import InputError
from zs_robot.robots.arm import Arm
from zs_robot.robots.geometry import Geometry

Reward = Callable[[np.ndarray], np.ndarray]
"""From tool positions (..., 3) to their rewards (...)."""

REWARD_FAMILIES = ("bumps", "slope", "box")
_MAX_DRAWS = 10_000


class Stream(IntEnum):
    """Independent sources of tasks: whatever the seed, no reported task was seen in training."""

    REPORT = 0
    VALIDATION = 1


class Generator:
    """Draws the parts of one episode after another."""

    def __init__(self, arm: Arm, rng: np.random.Generator) -> None:
        self._workspace = arm.description.workspace
        self._geometry = Geometry(arm, arm.description.limits.clearance)
        self._rng = rng

    def start(self) -> np.ndarray:
        """Any configuration in the joint ranges that is free of collision."""
        return self._geometry.place_at_random(self._rng)

    def goal(self) -> np.ndarray:
        """The tool's position in another such configuration, inside the workspace."""
        for _ in range(_MAX_DRAWS):
            self.start()
            if self._workspace.contains(self._geometry.tool(), margin=0.0):
                return self._geometry.tool()
        raise InputError("the robot's tool never came into its workspace: check the YAML file")

    def reward(self, family: str) -> Reward:
        """One to three Gaussian bumps of either sign, a linear slope, or a box."""
        rng = self._rng
        if family == "slope":
            direction = rng.normal(size=3)
            return lambda points: points @ direction
        if family == "box":
            centre, side = self.goal(), rng.uniform(0.2, 0.4)
            return lambda points: 1.0 * (np.abs(points - centre).max(-1) <= side / 2)
        count = rng.integers(1, 4)
        centres = np.array([self.goal() for _ in range(count)])
        widths = rng.uniform(0.10, 0.25, count)
        heights = rng.choice([-1, 1], count) * rng.uniform(0.5, 1, count)

        def bumps(points: np.ndarray) -> np.ndarray:
            distances = np.linalg.norm(points[..., None, :] - centres, axis=-1)
            return np.exp(-0.5 * (distances / widths) ** 2) @ heights

        return bumps

    def sample_positions(self, count: int, even: bool) -> np.ndarray:
        """Where an operator samples a reward. If not `even`, half crowd around one random spot."""
        spread = self._workspace.sample(count if even else count // 2, self._rng)
        crowd = self._rng.normal(self.goal(), 0.1, (count - len(spread), 3))
        return np.concatenate([spread, crowd])
