"""dm_control's planar walker, with the four tasks of the zero-shot papers."""

import os
from typing import Any

import gymnasium
import numpy as np

from zs_robot.environments.extras import require

TASKS = ("stand", "walk", "run", "flip")
_WALK, _RUN, _SPIN = 1.0, 8.0, 5.0  # m/s, m/s, kg m²/s


class Walker(gymnasium.Env[np.ndarray, np.ndarray]):
    """1,000 steps of 25 ms. The reward is a vector, with one entry for each of `TASKS`."""

    def __init__(self) -> None:
        os.environ.setdefault("MUJOCO_GL", "disable")  # or dm_control looks for a display
        self._walker = require("dm_control.suite.walker").stand()
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (24,))
        self.action_space = gymnasium.spaces.Box(-1, 1, (6,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, Any]:
        """Drop it in a random posture."""
        super().reset(seed=seed)
        self._walker.task.random.seed(self.np_random.integers(2**32))
        return _flat(self._walker.reset()), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, Any, bool, bool, dict[str, Any]]:
        """Apply the torques."""
        step, physics = self._walker.step(action), self._walker.physics
        speed, spin = physics.horizontal_velocity(), physics.named.data.subtree_angmom["torso"][1]
        moving = np.clip([1.0, speed / _WALK, speed / _RUN, spin / _SPIN], 0, 1)
        return _flat(step), step.reward * (1 + 5 * moving) / 6, False, step.last(), {}


def _flat(step: Any) -> np.ndarray:
    return np.hstack(list(step.observation.values())).astype(np.float32)
