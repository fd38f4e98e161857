"""The engines that step a batch of simulated worlds for training: MuJoCo, or MuJoCo Warp."""

import importlib.util
from collections.abc import Sequence
from typing import Protocol

import mujoco
import numpy as np
from mujoco.rollout import Rollout

from zs_robot.errors import InputError


class Physics(Protocol):
    """An engine for n worlds. Their models may differ in numbers and shapes, but not in parts."""

    def load(self, models: Sequence[mujoco.MjModel]) -> None:
        """Take each world's model. Call it again after any change to them."""

    def rollout(self, states: np.ndarray, controls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The states and the sensors' values (n, steps, …) under controls (n, steps, actuators).

        A state is MuJoCo's full physics state: the time, qpos, qvel and any activations.
        """


class MujocoPhysics:
    """MuJoCo itself, on some cores."""

    def __init__(self, threads: int = 1) -> None:
        self._threads, self._rollout = threads, Rollout(nthread=threads if threads > 1 else 0)
        self._data: list[mujoco.MjData] = []

    def load(self, models: Sequence[mujoco.MjModel]) -> None:
        """Take each world's model."""
        self._models = models
        self._data = self._data or [mujoco.MjData(models[0]) for _ in range(self._threads)]

    def rollout(self, states: np.ndarray, controls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The states and the sensors' values after each step."""
        return self._rollout.rollout(self._models, self._data, states, controls)


def make_physics(simulator: str, device: str, threads: int) -> Physics:
    """The engine that `--simulator` names. `auto` is Warp for a GPU, if it is installed."""
    installed = importlib.util.find_spec("mujoco_warp") is not None
    if simulator == "mujoco" or (simulator == "auto" and (device == "cpu" or not installed)):
        return MujocoPhysics(threads)
    if not installed:
        raise InputError("--simulator warp needs MuJoCo Warp: pip install 'zs_robot[warp]'")
    from zs_robot.kinds.mujoco.warp_physics import WarpPhysics

    return WarpPhysics(device)
