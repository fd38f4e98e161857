"""Collects transitions with no task in mind: short random walks from random starts."""

from collections.abc import Callable

import numpy as np

from zs_robot.kinds.arm.batch import BatchSimulation
from zs_robot.kinds.arm.geometry import Geometry
from zs_robot.kinds.arm.robot import Arm
from zs_robot.reaching.learning.transitions import Transitions

_WALKERS = 512
_WALK_LENGTH = 8
_SENSOR_NOISE = 5e-4  # rad


def explore(
    arm: Arm, period: float, rng: np.random.Generator, enough: Callable[[int], bool]
) -> Transitions:
    """Collect until `enough(count)` says so. Walks run into the table and the arm itself too."""
    simulation = BatchSimulation(arm, period)
    geometry = Geometry(arm, arm.description.limits.standoff)
    steps: list[np.ndarray] = []
    while not (steps and enough(len(steps) * _WALKERS)):
        joints = np.array([geometry.place_at_random(rng) for _ in range(_WALKERS)])
        drift = rng.uniform(-1, 1, joints.shape)  # carries a walk as far as the surfaces around it
        for _ in range(_WALK_LENGTH):
            action = (0.7 * drift + rng.normal(0, 0.5, joints.shape)).clip(-1, 1)
            velocities = arm.speeds * action
            simulation.randomise(rng)
            next_joints = simulation.step(joints, velocities)
            before, after = rng.normal([joints, next_joints], _SENSOR_NOISE * arm.scales)
            steps.append(np.stack([before, velocities, after]).astype(np.float32))
            joints = next_joints
    before, commanded, after = np.concatenate(steps, axis=1)
    return Transitions(before, commanded, after, period)
