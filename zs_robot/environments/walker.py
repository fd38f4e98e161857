"""dm_control's planar walker, with the four tasks of the zero-shot papers."""

import os
from typing import Any

import gymnasium
import numpy as np

from zs_robot.environments.registry import require

TASKS = ("stand", "walk", "run", "flip")
_WALK, _RUN, _SPIN = 1.0, 8.0, 5.0  # m/s, m/s, kg m²/s
_HOLD = 2  # of dm_control's steps of 25 ms
_HEIGHT, _UPRIGHT = 14, 0  # of the torso, in dm_control's observation

Observation = dict[str, np.ndarray]


class Walker(gymnasium.Env[Observation, np.ndarray]):
    """500 steps of 50 ms. The reward is a vector, with one entry for each of `TASKS`.

    B sees the torso's height and uprightness, and the whole body's speed and angular momentum.
    F sees those last two, and all of dm_control's observation.
    """

    def __init__(self) -> None:
        os.environ.setdefault("MUJOCO_GL", "disable")  # or dm_control looks for a display
        self._walker = require("dm_control.suite.walker").stand()
        self.observation_space: Any = gymnasium.spaces.Dict(
            observation=gymnasium.spaces.Box(-np.inf, np.inf, (26,)),
            achieved_goal=gymnasium.spaces.Box(-np.inf, np.inf, (4,)),
        )
        self.action_space = gymnasium.spaces.Box(-1, 1, (6,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, Any]:
        """Drop the walker in a random posture."""
        super().reset(seed=seed)
        self._walker.task.random.seed(self.np_random.integers(2**32))
        return self._observe(self._walker.reset()), {}

    def step(self, action: np.ndarray) -> tuple[Observation, Any, bool, bool, dict[str, Any]]:
        """Hold the torques for two of dm_control's steps, and sum their rewards."""
        rewards = np.zeros(len(TASKS))
        for _ in range(_HOLD):
            step = self._walker.step(action)
            speed, spin = self._motion()
            moving = np.clip([1.0, speed / _WALK, speed / _RUN, spin / _SPIN], 0, 1)
            rewards += step.reward * (1 + 5 * moving) / 6
        return self._observe(step), rewards, False, step.last(), {}

    def _motion(self) -> tuple[float, float]:
        physics = self._walker.physics
        return physics.horizontal_velocity(), physics.named.data.subtree_angmom["torso"][1]

    def _observe(self, step: Any) -> Observation:
        values = np.hstack([*step.observation.values(), self._motion()]).astype(np.float32)
        return {"observation": values, "achieved_goal": values[[_HEIGHT, _UPRIGHT, -2, -1]]}
