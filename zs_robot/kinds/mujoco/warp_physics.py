"""A batch of simulated worlds in MuJoCo Warp, on a GPU or a CPU, with torch tensors in and out.

Warp and torch share memory. Warp's stream blocks on CUDA's default stream, which is torch's, so
their kernels run in order while the host waits for neither.
"""

import copy
from collections import defaultdict
from collections.abc import Sequence

import mujoco
import mujoco_warp
import numpy as np
import torch
import warp
from torch import Tensor

from zs_robot.errors import InputError
from zs_robot.namespaces import Namespace, namespace_on

VARIED = (
    *("body_ipos", "body_mass", "body_subtreemass", "body_inertia", "body_invweight0"),
    *("dof_frictionloss", "dof_invweight0"),
    *("geom_friction", "geom_solref", "geom_size", "geom_aabb", "geom_rbound", "geom_pos"),
    *("actuator_gainprm", "actuator_biasprm", "actuator_forcerange", "actuator_acc0"),
)
"""The fields of a model that may differ between worlds."""
_CONTACTS, _CONSTRAINTS = 32, 160  # room for each world
# Training caps the solver's iterations on purpose. Warp would print a line for each world and step.
_EXPECTED = int(mujoco_warp.OverflowType.ITERATIONS | mujoco_warp.OverflowType.LS_ITERATIONS)


class WarpPhysics:
    """A `Physics`. Worlds with the same types of shape are stepped as one batch."""

    def __init__(self, device: str) -> None:
        warp.config.log_level = warp.LOG_WARNING
        self._device = warp.get_device(device)
        self.xp = namespace_on(torch.device(warp.device_to_torch(self._device)))
        self._batches: dict[tuple[object, ...], _Batch] = {}

    def load(self, models: Sequence[mujoco.MjModel], choices: np.ndarray) -> None:
        """Take the models and each world's index into them, and copy their numbers over."""
        groups = defaultdict(list)
        for index, model in enumerate(models):
            groups[model.geom_type.tobytes(), model.opt.timestep].append(index)
        self._loaded: list[tuple[Tensor, _Batch]] = []
        for group, indices in groups.items():
            rows = np.flatnonzero(np.isin(choices, indices))
            if (key := (*group, len(rows))) not in self._batches:
                with warp.ScopedDevice(self._device):
                    self._batches[key] = _Batch(models[indices[0]], len(rows), self.xp)
            self._batches[key].vary(models, self.xp.place(choices[rows]))
            self._loaded.append((self.xp.place(rows), self._batches[key]))
        self._order = torch.cat([rows for rows, _ in self._loaded]).argsort()

    def rollout(self, states: Tensor, controls: Tensor) -> tuple[Tensor, Tensor]:
        """The states and the sensors' values after each step."""
        with warp.ScopedDevice(self._device):
            parts = [batch.rollout(states[rows], controls[rows]) for rows, batch in self._loaded]
        results = torch.cat(parts)[self._order]
        return results[..., : states.shape[1]], results[..., states.shape[1] :]


class _Batch:
    """Warp's model and data for some worlds. All the steps of a rollout are one graph."""

    def __init__(self, model: mujoco.MjModel, count: int, xp: Namespace) -> None:
        model, self._xp = copy.copy(model), xp
        model.opt.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)
        model.geom_friction.clip(mujoco.mjMINMU, out=model.geom_friction)  # or Warp warns
        try:
            self._model = mujoco_warp.put_model(model, dict.fromkeys(VARIED, count))
        except NotImplementedError as error:
            raise InputError(
                f"MuJoCo Warp cannot run this robot ({error}): use --simulator mujoco"
            ) from None
        self._model.opt.warn_overflow &= ~_EXPECTED
        data = self._data = mujoco_warp.make_data(
            model, count, nconmax=_CONTACTS, njmax=_CONSTRAINTS
        )
        state = [
            x for x in (data.time.reshape((count, 1)), data.qpos, data.qvel, data.act) if x.size
        ]
        self._state = [warp.to_torch(part) for part in state]
        self._outputs = [*state, data.sensordata] if model.nsensordata else state
        rest = np.zeros(model.nv + model.na + model.nsensordata)
        self._initial = xp.place(np.r_[0, model.qpos0, rest])
        self._steps = 0

    def vary(self, models: Sequence[mujoco.MjModel], choices: Tensor) -> None:
        """Give each world the numbers of the model that it has chosen."""
        for name in VARIED:
            if (field := getattr(self._model, name)).size:
                values = self._xp.place(np.array([getattr(model, name) for model in models]))
                shared = warp.to_torch(field)
                shared.copy_(values[choices].reshape(shared.shape))

    def rollout(self, states: Tensor, controls: Tensor) -> Tensor:
        """Each step's state and sensors (n, steps, …), side by side."""
        if controls.shape[1] != self._steps:
            self._capture(controls.shape[1])
        columns = states.split([part.shape[1] for part in self._state], 1)
        for part, values in zip(self._state, columns, strict=True):
            part.copy_(values)
        self._controls.copy_(controls.swapaxes(0, 1))
        warp.capture_launch(self._graph)
        results = torch.cat(self._history, 2).swapaxes(0, 1)
        # MuJoCo resets a world that diverges. Warp lets it go on, and one NaN would end the run.
        sound = (results.abs() < mujoco.mjMAXVAL).flatten(1).all(1)
        return torch.where(sound[:, None, None], results, self._initial)

    def _capture(self, steps: int) -> None:
        """Record the graph: for each step, set the controls, step, and keep the outputs."""
        data, self._steps = self._data, steps
        self._buffers = controls, *history = [
            warp.zeros((steps, *part.shape), float) for part in (data.ctrl, *self._outputs)
        ]
        self._controls, *self._history = map(warp.to_torch, self._buffers)
        mujoco_warp.step(self._model, data)  # which compiles the kernels
        with warp.ScopedCapture() as capture:
            for step in range(steps):
                warp.copy(data.ctrl, controls[step])
                mujoco_warp.step(self._model, data)
                for kept, part in zip(history, self._outputs, strict=True):
                    warp.copy(kept[step], part)
        self._graph = capture.graph
