"""One simulated arm behind position servos."""

from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from zs_robot.errors import InputError
from zs_robot.kinds.arm.robot import Arm
from zs_robot.robots.obstacles import Obstacle


class Simulation:
    """A simulated arm and its driver, which holds the last joint targets and reports states."""

    def __init__(
        self, arm: Arm, start: ArrayLike | None = None, obstacles: Sequence[Obstacle] = ()
    ) -> None:
        self.model = arm.compile(obstacles=obstacles)
        self.model.jnt_limited[arm.continuous] = False
        self._data = mujoco.MjData(self.model)
        self._tool = self._data.site(arm.description.tool_frame)
        geoms = map(self.model.geom, range(self.model.ngeom))
        self._obstacles = [geom for geom in geoms if geom.name.startswith("obstacle ")]
        self._clock = 0.0
        self.touched = False
        """Whether any shapes have been in contact so far."""
        joints = arm.in_order(arm.description.home if start is None else start)
        if not np.isfinite(joints).all():
            raise InputError("the start is not finite")
        self._data.qpos = self._data.ctrl = joints
        mujoco.mj_forward(self.model, self._data)

    def command(self, targets: np.ndarray | None) -> None:
        """Give the servos new targets. None keeps the last targets."""
        if targets is not None:
            self._data.ctrl = targets

    def move_obstacle(self, number: int, position: ArrayLike) -> None:
        """Put the centre of an obstacle, counted from 0, at `position`."""
        # The bounding volumes of the world's shapes were fixed when the model was compiled.
        self.model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE
        self._obstacles[number].pos = position

    def advance(self, seconds: float) -> None:
        """Simulate `seconds`. A remainder shorter than a physics step carries over."""
        self._clock += seconds
        for _ in range(round((self._clock - self._data.time) / self.model.opt.timestep)):
            mujoco.mj_step(self.model, self._data)
            self.touched |= self._data.ncon > 0

    @property
    def positions(self) -> np.ndarray:
        """Joint positions, in radians or metres."""
        return np.array(self._data.qpos)

    @property
    def velocities(self) -> np.ndarray:
        """Joint velocities, in radians or metres a second."""
        return np.array(self._data.qvel)

    @property
    def tool(self) -> np.ndarray:
        """The tool's position in the base frame."""
        mujoco.mj_kinematics(self.model, self._data)
        return np.array(self._tool.xpos)

    @property
    def orientation(self) -> np.ndarray:
        """The tool's axes in the base frame, as columns."""
        mujoco.mj_kinematics(self.model, self._data)
        return np.array(self._tool.xmat).reshape(3, 3)
