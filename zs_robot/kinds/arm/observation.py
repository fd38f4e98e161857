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
        self._xp, asarray = backend.xp, backend.asarray
        self._slides = asarray(slides[:, 0]) if slides.any() else None
        self._turns = asarray(turns.reshape(3 * count, -1))
        self._constant = asarray(constant.ravel())
        self._middle, self._quarter_range = asarray(middle), asarray(quarter_range)
        self._outer = [asarray(np.eye(3).repeat(3, 1)), asarray(np.tile(np.eye(3), 3))]
        self._cross = asarray(CROSS)
        # All else is linear in the links' frames. One product with a matrix is quicker than many
        # small ones, so each map is applied here to a basis of the frames.
        site, tool = zero.site(arm.description.tool_frame), np.eye(4)
        tool[:3] = np.column_stack([site.xmat.reshape(3, 3), site.xpos])
        basis = np.eye(16 * count).reshape(-1, count, 4, 4)[..., :3, :]
        tools = basis[:, -1] @ tool
        axes = np.einsum("njab,jb->nja", basis[..., :3], zero.xaxis)
        anchors = np.einsum("njab,jb->nja", basis, np.insert(zero.xanchor, 3, 1, 1))
        self._position = asarray(tools[-16:, :, 3].copy())
        self._orientation = asarray(tools[-16:, :, :3].reshape(16, 9))
        self._axes = asarray(axes.reshape(len(basis), -1))
        self._levers = asarray((tools[:, None, :, 3] - anchors).reshape(len(basis), -1))

    def __call__(self, joints: Array) -> Observation:
        """Observe a batch of joint positions (n, j)."""
        xp, count = self._xp, joints.shape[0]
        place = (joints - self._middle) / self._quarter_range
        posture = xp.concatenate([xp.sin(joints), xp.cos(joints), place], -1)
        turns = (posture @ self._turns + self._constant).reshape(count, -1, 4, 4)
        links = list(itertools.accumulate(turns.swapaxes(0, 1), operator.matmul))
        last = links[-1].reshape(count, 16)
        return Observation(
            joints=joints,
            posture=posture,
            tool=last @ self._position,
            orientation=(last @ self._orientation).reshape(count, 3, 3),
            frames=xp.concatenate(links, 1).reshape(count, -1, 4, 4),
        )

    def jacobian(self, state: Observation) -> tuple[Array, Array]:
        """The linear and the angular velocity (n, j, 3) that each joint gives the tool."""
        count, (repeat, tile) = state.tool.shape[0], self._outer
        frames = state.frames.reshape(count, -1)
        axes, levers = ((frames @ part).reshape(-1, 3) for part in (self._axes, self._levers))
        swings = ((axes @ repeat) * (levers @ tile)) @ self._cross
        swings, axes = swings.reshape(count, -1, 3), axes.reshape(count, -1, 3)
        if self._slides is None:
            return swings, axes
        return swings + self._slides * (axes - swings), axes * (1 - self._slides)
