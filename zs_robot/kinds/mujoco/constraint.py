"""A constraint on a floating base's pitch and roll: the features that its driver measures."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from zs_robot.control.constraint import Constraint
from zs_robot.errors import InputError
from zs_robot.kinds.mujoco.robot import MujocoRobot, pitch_and_roll
from zs_robot.tasks.formula import Formula

_MEASURED = ("pitch", "roll")
_SWAY = 0.08  # rad by which a gait may rock the body about the angle that is asked for
_OFFSETS = _SWAY * np.array([*itertools.product(np.linspace(-1, 1, 5), repeat=2)])


class TiltConstraint:
    """No filter can enforce it on a gait, so tasks need room for sway, and the IMU is watched."""

    def __init__(self, robot: MujocoRobot, conditions: Sequence[Formula]) -> None:
        self._constraint = Constraint(conditions, robot.feature_names)
        if not robot.floating:
            raise InputError("a MuJoCo robot with a fixed base takes no constraint")
        if others := sorted(self._constraint.names - {*_MEASURED}):
            raise InputError(
                f"the constraint is refused: this robot can keep one only on pitch and roll, which "
                f"its IMU measures, and not on {others[0]}. Put that in the reward, or give the "
                "task a speed limit"
            )

    def violation(self, up: np.ndarray) -> str:
        """The clause that is broken with this up vector of the base, in words, or else ""."""
        angles = pitch_and_roll(up[None])
        return self._constraint.violation(dict(zip(_MEASURED, angles, strict=True)))

    def conflict(self, peak: Mapping[str, float]) -> str:
        """The clause that a task with this best point may break, in words, or else ""."""
        ways = np.linspace(0, 1, 9)[:, None, None] * [peak.get(name, 0.0) for name in _MEASURED]
        angles = dict(zip(_MEASURED, (ways + _OFFSETS).reshape(-1, 2).T, strict=True))
        return self._constraint.violation(angles, f"by this task, with {_SWAY:g} rad of sway")
