"""Collects a base's transitions with no task in mind: random drives on an open floor."""

from collections.abc import Callable

import numpy as np

from zs_robot.kinds.diff_drive.augmentation import scattered
from zs_robot.kinds.diff_drive.batch import MobileBatch
from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.reaching.learning.transitions import Transitions

_DRIVERS = 512
_KEPT = 0.7  # of the action before
_ODOMETRY_NOISE = (5e-4, 5e-4, 2e-3)  # m, m, rad


def explore_floor(
    base: MobileBase, period: float, rng: np.random.Generator, enough: Callable[[int], bool]
) -> Transitions:
    """Collect until `enough(count)` says so."""
    poses, actions = np.zeros((_DRIVERS, 3)), np.zeros((_DRIVERS, 2))
    simulation = MobileBatch(base, period, poses)
    moves: list[Transitions] = []
    while not (moves and enough(len(moves) * _DRIVERS)):
        actions = (_KEPT * actions + rng.normal([0.1, 0], 0.35, actions.shape)).clip(-1, 1)
        twists = base.feasible(base.speeds * actions)
        simulation.randomise(rng)
        before, poses = poses, simulation.step(twists)
        moves.append(Transitions(before, twists, rng.normal(poses, _ODOMETRY_NOISE), period))
    return scattered(Transitions.join(moves), base.reach, rng)
