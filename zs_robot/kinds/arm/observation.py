"""An arm's observations, from joint positions. Training and the runtime share this code."""

import itertools
import operator

import numpy as np

from zs_robot.arrays import CROSS, Array, Backend
from zs_robot.kinds.arm.robot import Arm
from zs_robot.reaching.robot import Observation


class Observer:
    """Batched forward kinematics, differentiable where the backend is."""

    def __init__(self, arm: Arm, backend: Backend) -> None:
        zero = arm.at_zero()
        twists = np.zeros((len(zero.qpos), 4, 4))
        twists[:, :3, :3] = np.cross(np.eye(3), zero.xaxis[:, None]) * ~arm.prismatic[:, None, None]
        twists[:, :3, 3] = np.where(
            arm.prismatic[:, None], zero.xaxis, np.cross(zero.xanchor, zero.xaxis)
        )
        middle, quarter_range = (arm.upper + arm.lower) / 2, (arm.upper - arm.lower) / 4
        # Rodrigues: exp(Kq) = (I + K²) + K sin q − K² cos q. For a slide, it is I + Kq. Either way
        # it is linear in the posture.
        slides, count = arm.prismatic[:, None, None], len(twists)
        shifts = twists * slides
        terms = [twists * ~slides, -twists @ twists, shifts * quarter_range[:, None, None]]
        turns = np.einsum("tjab,jk->tjkab", terms, np.eye(count))
        constant = np.eye(4) + twists @ twists + shifts * middle[:, None, None]
        self._xp, self._cross = backend.xp, backend.asarray(CROSS)
        self._slides = backend.asarray(slides[:, 0]) if slides.any() else None
        self._turns = backend.asarray(turns.reshape(3 * count, -1))
        self._constant = backend.asarray(constant.ravel())
        site, tool = zero.site(arm.description.tool_frame), np.eye(4)
        tool[:3] = np.column_stack([site.xmat.reshape(3, 3), site.xpos])
        self._tool = backend.asarray(tool)
        axes = np.stack([np.insert(zero.xaxis, 3, 0, 1), np.insert(zero.xanchor, 3, 1, 1)], -1)
        self._axes = backend.asarray(axes)
        self._middle, self._quarter_range = backend.asarray(middle), backend.asarray(quarter_range)

    def __call__(self, joints: Array) -> Observation:
        """Observe a batch of joint positions (n, j)."""
        posture = self._posture(joints)
        links = self._frames(posture)
        tool, frames = links[-1] @ self._tool, self._xp.stack(links, 1)
        return Observation(
            joints=joints,
            posture=posture,
            rotations=frames[..., :3, :3],
            tool=tool[:, :3, 3],
            orientation=tool[:, :3, :3],
            frames=frames,
        )

    def rates(self, joints: np.ndarray, tool: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The linear and the angular velocity (n, j, 3) that each joint gives the tool."""
        return self.jacobian(np.stack(self._frames(self._posture(joints)), 1), tool)

    def jacobian(self, frames: Array, tool: Array) -> tuple[Array, Array]:
        """`rates`, from an observation's `frames` and `tool`."""
        moved = frames @ self._axes
        axes = moved[..., :3, 0]
        swings = self.cross(axes, tool[:, None] - moved[..., :3, 1])
        if self._slides is None:
            return swings, axes
        return swings + self._slides * (axes - swings), axes * (1 - self._slides)

    def cross(self, first: Array, second: Array) -> Array:
        """The cross products of vectors (n, j, 3), on any backend."""
        products = first[..., None] * second[..., None, :]
        return products.reshape(first.shape[0], -1, 9) @ self._cross

    def _posture(self, joints: Array) -> Array:
        place = (joints - self._middle) / self._quarter_range
        return self._xp.concatenate([self._xp.sin(joints), self._xp.cos(joints), place], -1)

    def _frames(self, posture: Array) -> list[Array]:
        turns = (posture @ self._turns + self._constant).reshape(posture.shape[0], -1, 4, 4)
        return list(itertools.accumulate(turns.swapaxes(0, 1), operator.matmul))
