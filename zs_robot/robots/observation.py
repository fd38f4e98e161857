"""Joint positions to what the networks see. Training and the runtime both come through here."""

from typing import NamedTuple

import numpy as np

from zs_robot.arrays import Array, Backend
from zs_robot.robots.arm import Arm


class Observation(NamedTuple):
    """A batch of n states of an arm with j joints."""

    joints: Array
    """(n, j) positions, in radians or metres."""
    posture: Array
    """(n, 3j) sine, cosine and place in its range of each joint."""
    rotations: Array
    """(n, j, 3, 3) how each link has turned since the zero pose."""
    tool: Array
    """(n, 3) the tool's position in the base frame, in metres."""
    orientation: Array
    """(n, 3, 3) the tool's axes, as columns. With `tool`, this is the task space."""


class Observer:
    """Batched forward kinematics, differentiable where the backend is."""

    def __init__(self, arm: Arm, backend: Backend) -> None:
        zero = arm.at_zero()
        twists = np.zeros((len(zero.qpos), 4, 4))
        twists[:, :3, :3] = np.cross(np.eye(3), zero.xaxis[:, None]) * ~arm.slides[:, None, None]
        twists[:, :3, 3] = np.where(
            arm.slides[:, None], zero.xaxis, np.cross(zero.xanchor, zero.xaxis)
        )
        self._xp = backend.xp
        self._slides = backend.asarray(arm.slides) if arm.slides.any() else None
        # Rodrigues: exp(Kq) = (I + K²) + K sin q − K² cos q. For a slide, it is I + Kq.
        self._constant = backend.asarray(np.eye(4) + twists @ twists)
        self._sine = backend.asarray(twists)
        self._cosine = backend.asarray(-twists @ twists)
        site, tool = zero.site(arm.description.tool_frame), np.eye(4)
        tool[:3] = np.column_stack([site.xmat.reshape(3, 3), site.xpos])
        self._tool = backend.asarray(tool)
        axes = np.stack([np.insert(zero.xaxis, 3, 0, 1), np.insert(zero.xanchor, 3, 1, 1)], -1)
        self._axes = backend.asarray(axes)
        self._middle = backend.asarray((arm.upper + arm.lower) / 2)
        self._quarter_range = backend.asarray((arm.upper - arm.lower) / 4)

    def __call__(self, joints: Array) -> Observation:
        """Observe a batch of joint positions (n, j)."""
        xp = self._xp
        sine, cosine = xp.sin(joints), xp.cos(joints)
        frames = self._frames(joints, sine, cosine)
        tool = frames[:, -1] @ self._tool
        place = (joints - self._middle) / self._quarter_range
        return Observation(
            joints=joints,
            posture=xp.concatenate([sine, cosine, place], -1),
            rotations=frames[..., :3, :3],
            tool=tool[:, :3, 3],
            orientation=tool[:, :3, :3],
        )

    def rates(self, joints: np.ndarray, tool: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The linear and the angular velocity (n, j, 3) that each joint gives the tool."""
        moved = self._frames(joints, np.sin(joints), np.cos(joints)) @ self._axes
        axes = moved[..., :3, 0]
        swings = np.cross(axes, tool[:, None] - moved[..., :3, 1])
        if self._slides is None:
            return swings, axes
        slides = self._slides[:, None]
        return swings + slides * (axes - swings), (1 - slides) * axes

    def _frames(self, joints: Array, sine: Array, cosine: Array) -> Array:
        if self._slides is not None:
            sine = sine + self._slides * (joints - sine)
        turns = self._sine * sine[..., None, None] + self._cosine * cosine[..., None, None]
        frames: list[Array] = []
        for turn in (self._constant + turns).swapaxes(0, 1):
            frames.append(frames[-1] @ turn if frames else turn)
        return self._xp.stack(frames, 1)
