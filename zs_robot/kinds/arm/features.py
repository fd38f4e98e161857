"""The values of an arm's features, for batches of joint states."""

import numpy as np

from zs_robot.kinds.arm.robot import TOOL_FEATURES, Arm
from zs_robot.reaching.robot import Observation

_STEP = 1e-3  # s over which the tool's speed is differenced


class ArmFeatures:
    """A function from joint states to the values of `Arm.features`, by name.

    It carries only the tool's point and z axis down the chain, with the batch as the last axis.
    For large batches that is several times quicker than an `Observer`, which finds every frame.
    """

    def __init__(self, arm: Arm) -> None:
        self.names = (*TOOL_FEATURES, *arm.joint_features)
        zero, self._prismatic = arm.at_zero(), arm.prismatic
        site = zero.site(arm.description.tool_frame)
        # Each joint gets a frame at its anchor, whose z axis is the joint's.
        frames = np.tile(np.eye(4), (len(zero.xaxis) + 2, 1, 1))
        for frame, axis, anchor in zip(frames[1:], zero.xaxis, zero.xanchor, strict=False):
            across = np.linalg.svd(axis[None])[2][1]
            frame[:3] = np.column_stack([across, np.cross(axis, across), axis, anchor])
        frames[-1, :3] = np.column_stack([site.xmat.reshape(3, 3), site.xpos])
        links = np.linalg.solve(frames[:-1], frames[1:])
        self._links, self._tool = links[:-1], links[-1, :, [3, 2]].T

    def __call__(
        self, joints: np.ndarray, velocities: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        """The values (n,) at positions (n, j) and velocities (n, j). None means at rest."""
        if velocities is None:
            point, axis = self._point_and_axis(joints)
            return self._named(point, axis, np.zeros(len(joints)), joints)
        both = self._point_and_axis(np.vstack([joints, joints + _STEP * velocities]))
        point, axis = both[..., : len(joints)]
        speeds = np.linalg.norm(both[0, :, len(joints) :] - point, axis=0) / _STEP
        return self._named(point, axis, speeds, joints)

    def of(self, state: Observation, speeds: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """The values (n,) for states that are already observed, with the tool's speeds in m/s."""
        speeds = np.zeros(len(state.tool)) if speeds is None else speeds
        return self._named(state.tool.T, state.orientation[:, :, 2].T, speeds, state.joints)

    def _named(
        self, point: np.ndarray, axis: np.ndarray, speeds: np.ndarray, joints: np.ndarray
    ) -> dict[str, np.ndarray]:
        tilt = np.arctan2(np.sqrt(axis[0] ** 2 + axis[1] ** 2), -axis[2])
        return dict(zip(self.names, (*point, *axis, tilt, speeds, *joints.T), strict=True))

    def _point_and_axis(self, joints: np.ndarray) -> np.ndarray:
        """The tool's point and z axis in the base frame, as (2, 3, n)."""
        positions = np.ascontiguousarray(joints.T)
        tangents = np.tan(positions / 2)  # which is several times quicker than a sine and a cosine
        doubled = 2 / (1 + tangents * tangents)
        sines, cosines = tangents * doubled, doubled - 1
        vectors = self._tool[..., None].repeat(len(joints), -1)
        for joint in reversed(range(len(positions))):
            if self._prismatic[joint]:
                vectors[2, 0] += positions[joint]
            else:
                turned = sines[joint] * vectors[:2]
                vectors[:2] *= cosines[joint]
                vectors[0] -= turned[1]
                vectors[1] += turned[0]
            vectors = self._links[joint].dot(vectors.reshape(4, -1)).reshape(4, 2, -1)
        return vectors[:3].swapaxes(0, 1)
