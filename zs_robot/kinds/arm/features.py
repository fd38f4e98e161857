"""The values of an arm's features, for batches of joint states."""

import numpy as np

from zs_robot.arrays import NUMPY
from zs_robot.kinds.arm.observation import Observer
from zs_robot.kinds.arm.robot import TOOL_FEATURES, Arm
from zs_robot.reaching.robot import Observation

_STEP = 1e-3  # s over which the tool's speed is differenced


class ArmFeatures:
    """A function from joint states to the values of `Arm.features`, by name."""

    def __init__(self, arm: Arm) -> None:
        self.names = (*TOOL_FEATURES, *arm.joint_features)
        self.observe = Observer(arm, NUMPY)

    def __call__(
        self, joints: np.ndarray, velocities: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        """The values (n,) at positions (n, j) and velocities (n, j). None means at rest."""
        state = self.observe(joints)
        if velocities is None:
            return self.of(state)
        moves = self.observe(joints + _STEP * velocities).tool - state.tool
        return self.of(state, np.linalg.norm(moves, axis=1) / _STEP)

    def of(self, state: Observation, speeds: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """The values (n,) for states that are already observed, with the tool's speeds in m/s."""
        x, y, z = axis = state.orientation[:, :, 2].T
        tilt = np.arctan2(np.hypot(x, y), -z)
        speeds = np.zeros(len(tilt)) if speeds is None else speeds
        values = (*state.tool.T, *axis, tilt, speeds, *state.joints.T)
        return dict(zip(self.names, values, strict=True))
