"""The value F·z at tool positions. F is a function of the joints, so IK gives each a posture."""

import numpy as np

from zs_robot.control.controller import Controller
from zs_robot.kinds.arm.control import ArmPipeline
from zs_robot.kinds.arm.planning.ik import damped_steps
from zs_robot.kinds.arm.policy import values
from zs_robot.reaching.model.networks import Latent

_ITERATIONS, _DAMPING = 60, 0.1


def value_map(controller: Controller, latent: Latent, points: np.ndarray) -> np.ndarray:
    """The values (n,) of the postures that take the tool from home to points (n, 3)."""
    joints = np.tile(controller.model.arm.description.home, (len(points), 1))
    for _ in range(_ITERATIONS):
        joints += damped_steps(
            ArmPipeline.of(controller).scene.observe, joints, points, None, _DAMPING
        )
    return values(ArmPipeline.of(controller).networks, joints, latent)
