"""The zero-shot policy: the trained actor, with no planner or servo."""

import math

import numpy as np

from zs_robot.reaching.control.policy import VelocityCommand
from zs_robot.reaching.model.networks import Latent, Networks, TaskState
from zs_robot.reaching.model.runtime import Runtime
from zs_robot.reaching.tasks.inference import Inference
from zs_robot.reaching.tasks.objective import Setpoint

_ALIKE = 0.999  # the cosine between task vectors, above which their peaks are on one hill
_AS_HIGH = 0.95  # of the last peak's height: a level place below that is not the peak
_STEPS, _LAST_STEP = 3, 3e-4  # at most; m, after which the next would be a few micrometres


class ActorPolicy:
    """The actor. It is given z_R alone, from which it finds the peak of B·z."""

    activity = ""

    def __init__(self, runtime: Runtime, inference: Inference) -> None:
        self._runtime, self._networks, self._inference = runtime, runtime.networks, inference
        self._latent, self._drift = runtime.blank, runtime.blank.peak

    def track(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Take a new z_R. Along a path, its peak is sought where the last ones lead."""
        before, task_vector = self._latent, setpoint.latent.task_vector
        follows = setpoint.on_path and np.vdot(before.task_vector, task_vector) > _ALIKE
        found = self._followed(before, task_vector) if follows else None
        self._latent = found or self._inference.latent(task_vector)
        self._drift = (self._latent.peak - before.peak) * follows
        return setpoint.nearest(self._latent.peak)

    def _followed(self, before: Latent, task_vector: np.ndarray) -> Latent | None:
        """The latent of a z like that of `before`, if a few Newton steps find its peak."""
        guess = before.peak + self._drift
        for _ in range(_STEPS):
            latent = self._runtime.newton_step(guess, task_vector)
            if math.dist(latent.peak[0].tolist(), guess[0].tolist()) <= _LAST_STEP:
                height, last = (np.vdot(x.peak_features, x.task_vector) for x in (latent, before))
                return latent if height >= _AS_HIGH * last else None
            guess = latent.peak
        return None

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
