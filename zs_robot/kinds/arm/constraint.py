"""An arm's constraint, as a region of joint space."""

from collections.abc import Sequence

import numpy as np

from zs_robot.control.constraint import Constraint
from zs_robot.kinds.arm.features import ArmFeatures
from zs_robot.kinds.arm.robot import Arm
from zs_robot.robots.features import AXIS, POSITION
from zs_robot.tasks.formula import Formula

_STEP = 1e-5  # rad, of the finite differences
_LARGEST = 1e12  # of a margin, so that an undefined one can be differenced
_STANDOFF = 0.2  # of the angle that `clearance` subtends at full reach
_PLANNED = 0.6  # of the standoff
_SPEEDS = np.geomspace(0.002, 1, 96)  # shares of the tool's speed limit that are tried


class ArmConstraint(Constraint):
    """A constraint whose margins are also given as distances to its boundary in joint space.

    Those distances are first-order estimates in radians, scaled by `joint_scales`. They do not
    depend on the units in which a clause is written, and they are for an arm at rest.
    """

    def __init__(self, arm: Arm, conditions: Sequence[Formula]) -> None:
        self.features = ArmFeatures(arm)
        super().__init__(conditions, self.features.names)
        limits, self._scales = arm.description.limits, arm.scales
        self.standoff = _STANDOFF * limits.clearance / arm.reach
        """The distance from the boundary at which a slow arm slides along it."""
        self.least = _PLANNED * self.standoff
        """The least distance that a plan may have."""
        self._probes = _STEP * np.vstack([0 * arm.scales, np.diag(arm.scales)])
        self._speeds = limits.tool_speed * _SPEEDS

    def linearise(self, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At joints (n, j): the distances (n, k), their gradients (n, k, j), and the slopes (n, k).

        A slope is the margin's change for each radian of distance.
        """
        probes = (joints[:, None] + self._probes).reshape(-1, joints.shape[1])
        margins = self.margins(self.features(probes)).clip(-_LARGEST, _LARGEST)
        margins = margins.reshape(len(joints), len(self._probes), margins.shape[1])
        rates = (margins[:, 1:] - margins[:, :1]).swapaxes(1, 2) / _STEP
        slopes = np.sqrt((rates * rates).sum(2)) + 1e-30
        distances = (margins[:, 0] / slopes).clip(-np.pi, np.pi)
        return distances, rates / (slopes[..., None] * self._scales), slopes

    def distances(self, joints: np.ndarray) -> np.ndarray:
        """The distance (n,) from joints (n, j) to the nearest boundary. Negative outside."""
        return self.linearise(joints)[0].min(1)

    def allows(self, joints: np.ndarray) -> np.ndarray:
        """Whether a plan may lead through each of joints (n, j)."""
        return self.distances(joints) >= self.least

    def shortfalls(self, joints: np.ndarray, depth: float) -> tuple[np.ndarray, np.ndarray]:
        """Errors (n, k) and Jacobians (n, k, j) for moving at least `depth` radians inside."""
        distances, gradients, _ = self.linearise(joints)
        errors = (max(depth, 1.2 * self.least) - distances).clip(min=0)
        return errors, gradients * (errors > 0)[..., None]

    def speed_limit(self, joints: np.ndarray) -> float:
        """The tool's speed in m/s up to which the constraint holds at all of joints (n, j)."""
        if "speed" not in self.names:
            return np.inf
        count = len(self._speeds)
        features = {name: values.repeat(count) for name, values in self.features(joints).items()}
        features["speed"] = np.tile(self._speeds, len(joints))
        holds = self.holds(features).reshape(-1, count).all(0)
        return np.inf if holds.all() else float(self._speeds[max(0, int(holds.argmin()) - 1)])

    def violation_at(self, points: np.ndarray, axes: np.ndarray | None, where: str) -> str:
        """A clause that the tool breaks at points (n, 3) with axes (n, 3, 3), in any posture."""
        features = dict(zip(POSITION, points.T, strict=True))
        if axes is not None:
            features |= dict(zip(AXIS, axes[:, :, 2].T, strict=True))
            features["tilt"] = np.arccos(-axes[:, 2, 2].clip(-1, 1))
        return self.violation(features, where)
