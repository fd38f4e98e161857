"""The joint velocities that a task asks for, in each mode. The safety filter has the last word."""

from typing import Literal, NamedTuple

import numpy as np

from zs_robot.arrays import norm
from zs_robot.model.networks import Latent, Networks
from zs_robot.robots.geometry import Geometry
from zs_robot.tasks.inference import Inference

Mode = Literal["policy", "assisted"]

_FAR, _NEAR = 0.15, 0.05  # m; the servo fades in between these distances from the target
_GAIN = 6.0  # 1/s
_DAMPING = 0.03  # m
_PULLS = np.array([0, 0.25, 0.5, 1, 2, 4, 8, 1e3], np.float32)[:, None]


class Wish(NamedTuple):
    """Joint velocities, and how to judge others where these are not safe."""

    velocity: np.ndarray
    """(j,) in radians a second."""
    metric: np.ndarray | None = None
    """(j, j) M: a change d of the velocities costs dᵀMd. None stands for the identity."""


class Policy:
    """The zero-shot policy: the actor's argmax of F·z, and nothing else."""

    def __init__(self, networks: Networks, latent: Latent, joint_speed: float) -> None:
        self._networks, self._latent, self._joint_speed = networks, latent, joint_speed

    def __call__(self, joints: np.ndarray) -> Wish:
        """What to do at `joints`."""
        networks = self._networks
        view = networks.view(networks.observe(joints[None].astype(np.float32)), self._latent)
        return Wish(self._joint_speed * networks.act(view)[0].astype(float))


class Assisted:
    """The policy finds the way, and damped least squares closes the last centimetres."""

    def __init__(self, policy: Policy, geometry: Geometry, target: np.ndarray) -> None:
        self._policy, self._geometry, self._target = policy, geometry, target

    def __call__(self, joints: np.ndarray) -> Wish:
        """What to do at `joints`."""
        error = self._target - self._geometry.place(joints).tool()
        distance = float(np.linalg.norm(error))
        velocity = min(1.0, distance / _NEAR) * self._policy(joints).velocity
        if distance >= _FAR:
            return Wish(velocity)
        share = min(1.0, (_FAR - distance) / (_FAR - _NEAR))
        jacobian = self._geometry.tool_jacobian()
        metric = jacobian.T @ jacobian + _DAMPING**2 * np.eye(len(joints))
        correction = np.linalg.solve(metric, jacobian.T @ (_GAIN * error - jacobian @ velocity))
        return Wish(velocity + share * correction, metric)


def aimed_at(target: np.ndarray, latent: Latent, inference: Inference) -> Latent:
    """z_R, mixed with as little of the goal vector of `target` as brings its peak near there.

    A low-rank model blurs a reward, and so may move its peak or prefer another.
    """
    if np.linalg.norm(latent.peak - target) <= _NEAR:
        return latent
    mixes = latent.task_vector + _PULLS * inference.from_goals(target[None].astype(np.float32))
    candidates = inference.latent(mixes / norm(mixes))
    misses = np.linalg.norm(candidates.peak - target, axis=1).clip(min=_NEAR)
    return Latent(*(part[[misses.argmin()]] for part in candidates))
