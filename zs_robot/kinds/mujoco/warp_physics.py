"""A batch of simulated worlds in MuJoCo Warp, on a GPU or a CPU."""

import copy
from collections import defaultdict
from collections.abc import Sequence

import mujoco
import mujoco_warp
import numpy as np
import warp

from zs_robot.errors import InputError

VARIED = (
    *("body_ipos", "body_mass", "body_subtreemass", "body_inertia", "body_invweight0"),
    *("dof_frictionloss", "dof_invweight0"),
    *("geom_friction", "geom_solref", "geom_size", "geom_aabb", "geom_rbound", "geom_pos"),
    *("actuator_gainprm", "actuator_biasprm", "actuator_forcerange", "actuator_acc0"),
)
"""The fields of a model that may differ between worlds."""
_CONTACTS, _CONSTRAINTS = 32, 160  # room for each world


class WarpPhysics:
    """A `Physics`. Worlds with the same types of shape are stepped as one batch."""

    def __init__(self, device: str) -> None:
        warp.config.quiet = True
        self._device = warp.get_device(device)
        self._batches: dict[tuple[object, ...], _Batch] = {}
        self._loaded: list[tuple[list[int], _Batch]] = []

    def load(self, models: Sequence[mujoco.MjModel]) -> None:
        """Take each world's model, and copy its numbers to the device."""
        groups = defaultdict(list)
        for row, model in enumerate(models):
            groups[model.geom_type.tobytes(), model.opt.timestep].append(row)
        self._loaded = []
        with warp.ScopedDevice(self._device):
            for group, rows in groups.items():
                if (key := (*group, len(rows))) not in self._batches:
                    self._batches[key] = _Batch(models[rows[0]], len(rows))
                self._batches[key].vary([models[row] for row in rows])
                self._loaded.append((rows, self._batches[key]))

    def rollout(self, states: np.ndarray, controls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The states and the sensors' values after each step."""
        with warp.ScopedDevice(self._device):
            parts = [batch.rollout(states[rows], controls[rows]) for rows, batch in self._loaded]
        order = np.argsort(np.concatenate([rows for rows, _ in self._loaded]))
        results = np.concatenate(parts, dtype=float)[order]
        return results[..., : states.shape[1]], results[..., states.shape[1] :]


class _Batch:
    """Warp's model and data for some worlds. On a GPU, a step is one CUDA graph."""

    def __init__(self, model: mujoco.MjModel, count: int) -> None:
        model = copy.copy(model)
        model.opt.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)
        model.geom_friction.clip(mujoco.mjMINMU, out=model.geom_friction)  # or Warp warns
        try:
            self._model = mujoco_warp.put_model(model, dict.fromkeys(VARIED, count))
        except NotImplementedError as error:
            raise InputError(
                f"MuJoCo Warp cannot run this robot ({error}): use --simulator mujoco"
            ) from None
        data = self._data = mujoco_warp.make_data(
            model, count, nconmax=_CONTACTS, njmax=_CONSTRAINTS
        )
        self._state = [data.time.reshape((count, 1)), data.qpos, data.qvel, data.act]
        self._graph = None
        if warp.get_device().is_cuda:
            mujoco_warp.step(self._model, data)  # which compiles the kernels
            with warp.ScopedCapture() as capture:
                mujoco_warp.step(self._model, data)
            self._graph = capture.graph

    def vary(self, models: Sequence[mujoco.MjModel]) -> None:
        """Copy each world's own numbers to the device."""
        for name in VARIED:
            values = np.array([getattr(model, name) for model in models], np.float32)
            field = getattr(self._model, name)
            field.assign(values.reshape(field.numpy().shape))

    def rollout(self, states: np.ndarray, controls: np.ndarray) -> np.ndarray:
        """Each step's state and sensors, side by side. The host waits only once, at the end."""
        data, ends = self._data, np.cumsum([part.shape[1] for part in self._state])
        for part, values in zip(self._state, np.split(states, ends, 1), strict=False):
            if part.size:
                part.assign(values.astype(np.float32))
        outputs, steps = [part for part in (*self._state, data.sensordata) if part.size], []
        on_device = warp.array(np.ascontiguousarray(controls.swapaxes(0, 1), np.float32))
        for step in range(controls.shape[1]):
            warp.copy(data.ctrl, on_device[step])
            if self._graph:
                warp.capture_launch(self._graph)
            else:
                mujoco_warp.step(self._model, data)
            steps.append([warp.clone(part) for part in outputs])
        return np.stack([np.hstack([part.numpy() for part in step]) for step in steps], 1)
