"""The engines that step a batch of simulated worlds for training: MuJoCo, or MuJoCo Warp."""

import importlib.util
from collections.abc import Sequence
from typing import Protocol

import mujoco
import numpy as np
from mujoco.rollout import Rollout

from zs_robot.arrays import Array
from zs_robot.errors import InputError
from zs_robot.namespaces import HOST, Namespace


class Physics(Protocol):
    """An engine for n worlds. Their models may differ in numbers and shapes, but not in parts."""

    xp: Namespace
    """That of its states and controls. A simulation does all of its own work there too."""

    def load(self, models: Sequence[mujoco.MjModel], choices: np.ndarray) -> None:
        """Take some models, and each world's index into them. Call it again after any change."""

    def rollout(self, states: Array, controls: Array) -> tuple[Array, Array]:
        """The states and the sensors' values (n, steps, …) under controls (n, steps, actuators).

        A state is MuJoCo's full physics state: the time, qpos, qvel and any activations.
        """


class MujocoPhysics:
    """MuJoCo itself, on some cores."""

    xp = HOST

    def __init__(self, threads: int = 1) -> None:
        self._threads, self._rollout = threads, Rollout(nthread=threads if threads > 1 else 0)
        self._data: list[mujoco.MjData] = []

    def load(self, models: Sequence[mujoco.MjModel], choices: np.ndarray) -> None:
        """Take the models, and each world's index into them."""
        self._models = [models[choice] for choice in choices.tolist()]
        self._data = self._data or [mujoco.MjData(models[0]) for _ in range(self._threads)]

    def rollout(self, states: Array, controls: Array) -> tuple[Array, Array]:
        """The states and the sensors' values after each step."""
        count, steps, _ = controls.shape
        return self._rollout.rollout(
            self._models,
            self._data,
            np.ascontiguousarray(states, float),
            np.ascontiguousarray(controls, float),
            skip_checks=True,  # they would compare every world's model again at each call
            nstep=steps,
            state=np.empty((count, steps, states.shape[1])),
            sensordata=np.empty((count, steps, self._models[0].nsensordata)),
        )


def make_physics(simulator: str, device: str, threads: int) -> Physics:
    """The engine that `--simulator` names. `auto` is Warp for a GPU, if it is installed."""
    installed = importlib.util.find_spec("mujoco_warp") is not None
    if simulator == "mujoco" or (simulator == "auto" and (device == "cpu" or not installed)):
        return MujocoPhysics(threads)
    if not installed:
        raise InputError("--simulator warp needs MuJoCo Warp: pip install '.[warp]'")
    from zs_robot.kinds.mujoco.warp_physics import WarpPhysics

    return WarpPhysics(device)
