"""The zero-shot policy: the trained actor, with no planner or servo."""

import numpy as np

from zs_robot.reaching.control.policy import VelocityCommand
from zs_robot.reaching.model.networks import Latent, Networks, TaskState
from zs_robot.reaching.model.runtime import Runtime
from zs_robot.reaching.tasks.inference import Inference, latent_at
from zs_robot.reaching.tasks.objective import Setpoint
from zs_robot.reaching.tasks.search import suppress_nearby

_PEAKS, _PEAK_SPACING = 12, 0.25  # m
_PEAK_HEIGHT = 0.7  # of the highest peak, over the mean


class ActorPolicy:
    """The actor. It is given z_R and the peak of B·z, which for a goal is the goal itself."""

    activity = ""

    def __init__(self, runtime: Runtime, inference: Inference) -> None:
        self._runtime, self._networks, self._inference = runtime, runtime.networks, inference

    def track(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """Take a new z_R. Of several peaks, F·z picks the one that is best from here."""
        self._latent = setpoint.latent
        if setpoint.goal is None:
            peaks = self._candidate_peaks(setpoint.latent)
            self._latent = peaks.select([values(self._networks, joints, peaks).argmax()])
        return setpoint.nearest(self._latent.peak)

    def __call__(self, joints: np.ndarray) -> VelocityCommand:
        """The joint velocities for this tick."""
        return VelocityCommand(
            self._networks.speeds * self._runtime.act(joints[None], self._latent)[0]
        )

    def _candidate_peaks(self, latent: Latent) -> Latent:
        references, backward = self._inference.references, self._inference.backward
        heights = self._inference.reconstruct(latent.task_vector)[0]
        order = np.argsort(-heights)[: max(1, (heights > _PEAK_HEIGHT * heights.max()).sum())]
        starts = references[suppress_nearby(references, order, _PEAK_SPACING, _PEAKS)]
        task_vectors = latent.task_vector.repeat(len(starts), 0)
        return latent_at(backward.climb(starts, task_vectors), task_vectors, backward)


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
