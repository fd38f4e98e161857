"""The zero-shot policy: the trained actor, with no planner or servo."""

import numpy as np

from zs_robot.reaching.control.policy import VelocityCommand
from zs_robot.reaching.model.networks import Latent, Networks, TaskState
from zs_robot.reaching.model.runtime import Runtime
from zs_robot.reaching.tasks.inference import Inference
from zs_robot.reaching.tasks.objective import Setpoint

_ALIKE = 0.999  # the cosine between task vectors, above which their peaks are on one hill


class ActorPolicy:
    """The actor. It is given z_R alone, from which it finds the peak of B·z."""

    activity = ""

    def __init__(self, runtime: Runtime, inference: Inference) -> None:
        self._runtime, self._networks, self._inference = runtime, runtime.networks, inference
        self._latent, self._drift = runtime.blank, runtime.blank.peak

    def track(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Take a new z_R. Along a path, its peak is sought where the last ones lead."""
        before, task_vector = self._latent, setpoint.latent.task_vector
        if setpoint.on_path and np.vdot(before.task_vector, task_vector) > _ALIKE:
            self._latent = self._inference.latent_near(before.peak + self._drift, task_vector)
            self._drift = self._latent.peak - before.peak
        else:
            self._latent, self._drift = self._inference.latent(task_vector), 0 * before.peak
        return setpoint.nearest(self._latent.peak)

    def __call__(self, joints: np.ndarray) -> VelocityCommand:
        """The joint velocities for this tick."""
        action = self._runtime.act(joints[None], self._latent)[0]
        return VelocityCommand(self._networks.speeds * action.astype(float))


def view_of(networks: Networks, joints: np.ndarray, latent: Latent) -> TaskState:
    """The view of each of `joints` (n, j) under `latent`, which is a batch of n or of one."""
    if len(latent.peak) < len(joints):
        latent = latent.select([0] * len(joints))
    return networks.view(networks.observe(joints.astype(np.float32)), latent)


def values(networks: Networks, joints: np.ndarray, latent: Latent) -> np.ndarray:
    """F·z (n,) of the actor's action at `joints` (n, j) or (j,), under one task or n."""
    rows = joints if joints.ndim == 2 else joints[None].repeat(len(latent.peak), 0)
    view = view_of(networks, rows, latent)
    return networks.value(view, networks.act(view))
