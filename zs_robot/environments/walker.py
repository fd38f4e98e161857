"""dm_control's planar walker, with the four tasks of the zero-shot papers."""

import os
from typing import Any

import gymnasium
import mujoco
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from mujoco.rollout import Rollout

from zs_robot.environments.registry import require

TASKS = ("stand", "walk", "run", "flip")
_WALK, _RUN, _SPIN = 1.0, 8.0, 5.0  # m/s, m/s, kg m²/s
_HOLD = 2  # of dm_control's steps of 25 ms
_PERIOD, _STEPS = 0.05, 500  # s; of an episode
_GOAL = [14, 0, -2, -1]  # the entries of an observation that rewards depend on
_STANDING, _STANDING_MARGIN = 1.2, 0.6  # m: the reward of height is 1 above, and 0.1 this far below

Observation = dict[str, np.ndarray]


class Walker(gymnasium.Env[Observation, np.ndarray]):
    """500 steps of 50 ms. The reward is a vector, with one entry for each of `TASKS`.

    B sees the torso's height and uprightness, and the whole body's speed and angular momentum.
    F sees those last two, and all of dm_control's observation.
    """

    def __init__(self) -> None:
        self._walker = _dm_control().stand()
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
            rewards += task_rewards(self._observe(step)["achieved_goal"])
        return self._observe(step), rewards, False, step.last(), {}

    def _observe(self, step: Any) -> Observation:
        physics = self._walker.physics
        motion = physics.horizontal_velocity(), physics.named.data.subtree_angmom["torso"][1]
        return _observation(np.hstack([*step.observation.values(), motion]))


class Walkers(VectorEnv[Observation, np.ndarray, np.ndarray]):
    """Many of `Walker`, stepped together by `mujoco.rollout`. Their first episodes are staggered.

    The speed and the angular momentum are one physics step old, and the reward is that of the end
    of the step, doubled.
    """

    def __init__(self, num_envs: int) -> None:
        one, (xml, assets) = Walker(), _dm_control().get_model_and_assets()
        self.num_envs, self.metadata = num_envs, {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space = one.observation_space
        self.single_action_space = one.action_space
        self.observation_space = batch_space(one.observation_space, num_envs)
        self.action_space = batch_space(one.action_space, num_envs)
        sensor = '<subtreeangmom body="torso"/></sensor>'
        self._model = mujoco.MjModel.from_xml_string(
            xml.decode().replace("</sensor>", sensor), assets
        )
        self._model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_ISLAND)
        self._model.opt.tolerance, self._timestep = 1e-5, self._model.opt.timestep
        self._data, self._rollout = mujoco.MjData(self._model), Rollout(nthread=0)
        self._states = np.zeros((num_envs, 1 + self._model.nq + self._model.nv))
        self._motions, self._steps = np.zeros((num_envs, 2)), np.zeros(num_envs, int)

    def set_timestep(self, seconds: float | None) -> None:
        """Integrate with the step nearest to this that divides 50 ms. None is dm_control's own."""
        self._model.opt.timestep = _PERIOD / max(1, round(_PERIOD / (seconds or self._timestep)))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, Any]:
        """Drop every walker in a random posture."""
        super().reset(seed=seed)
        self._drop(np.arange(self.num_envs))
        self._steps[:] = np.arange(self.num_envs) * _STEPS // self.num_envs
        return self._observe(), {}

    def step(self, actions: np.ndarray) -> tuple[Observation, Any, Any, Any, dict[str, Any]]:
        """Hold the torques (n, 6) for 50 ms. A walker whose episode has ended is reset instead."""
        controls = np.repeat(actions[:, None], round(_PERIOD / self._model.opt.timestep), 1)
        states, sensors = self._rollout.rollout(self._model, self._data, self._states, controls)
        self._states[:], self._motions[:] = states[:, -1], sensors[:, -1, [0, 4]]
        self._steps += 1
        self._drop(np.flatnonzero(self._steps > _STEPS))
        observation = self._observe()
        rewards = _HOLD * task_rewards(observation["achieved_goal"]) * (self._steps > 0)[:, None]
        return observation, rewards, np.zeros(self.num_envs, bool), self._steps == _STEPS, {}

    def _drop(self, rows: np.ndarray) -> None:
        lower, upper = np.vstack([(-np.pi, np.pi), self._model.jnt_range[3:]]).T
        self._states[rows] = self._motions[rows] = self._steps[rows] = 0
        self._states[rows, 3:10] = self.np_random.uniform(lower, upper, (len(rows), len(lower)))

    def _observe(self) -> Observation:
        rise, _, pitch, legs, velocities = np.split(self._states[:, 1:], [1, 2, 3, 9], 1)
        limbs = legs.reshape(-1, 2, 3).cumsum(2).reshape(-1, 6)
        angles = np.hstack([pitch, pitch - limbs])  # the legs' axes point along −y
        orientations = np.stack([np.cos(angles), np.sin(angles)], -1).reshape(self.num_envs, -1)
        height = self._model.body("torso").pos[2] + rise
        return _observation(np.hstack([orientations, height, velocities, self._motions]))


def task_rewards(goals: np.ndarray) -> np.ndarray:
    """dm_control's reward (..., 4) of each of `TASKS`, at values (..., 4) of `achieved_goal`."""
    height, upright, speed, spin = np.moveaxis(goals, -1, 0)
    standing = 0.1 ** (np.minimum(height - _STANDING, 0) / _STANDING_MARGIN) ** 2
    moving = np.stack([np.ones_like(speed), speed / _WALK, speed / _RUN, spin / _SPIN], -1)
    return ((3 * standing + (1 + upright) / 2) / 4)[..., None] * (1 + 5 * moving.clip(0, 1)) / 6


def _observation(values: np.ndarray) -> Observation:
    values = values.astype(np.float32)
    return {"observation": values, "achieved_goal": values[..., _GOAL]}


def _dm_control() -> Any:
    os.environ.setdefault("MUJOCO_GL", "disable")  # or dm_control looks for a display
    return require("dm_control.suite.walker")
