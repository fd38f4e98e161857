"""Distances and Jacobians of one configuration at a time, from MuJoCo."""

from collections.abc import Sequence

import mujoco
import numpy as np

from zs_robot.errors import InputError
from zs_robot.robots.arm import Arm
from zs_robot.robots.obstacles import Obstacle

_MAX_DRAWS = 10_000


class Geometry:
    """The arm, posed by `place`. It sees the pairs of shapes that are within `horizon` metres."""

    def __init__(self, arm: Arm, horizon: float, obstacles: Sequence[Obstacle] = ()) -> None:
        self.arm = arm
        self._horizon = horizon
        self._model = arm.compile(horizon, obstacles)
        self._data = mujoco.MjData(self._model)
        self._tool = self._model.site(arm.description.tool_frame).id
        solids = [self._model.geom(index).name for index in range(self._model.ngeom)]
        self._is_obstacle = np.array([name.startswith("obstacle ") for name in solids])

    def place(self, joints: np.ndarray) -> "Geometry":
        """Pose the arm for the queries that follow."""
        self._data.qpos = joints
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_comPos(self._model, self._data)
        mujoco.mj_collision(self._model, self._data)
        return self

    def place_at_random(self, rng: np.random.Generator) -> np.ndarray:
        """Pose the arm anywhere in its ranges that is free of collision; return the joints."""
        for _ in range(_MAX_DRAWS):
            joints = rng.uniform(self.arm.lower, self.arm.upper)
            if self.place(joints).clearance() > 0:
                return joints
        raise InputError(f"the robot collides in every pose tried ({self.closest_pair()})")

    def tool(self) -> np.ndarray:
        """The tool's position."""
        return np.array(self._data.site_xpos[self._tool])

    def orientation(self) -> np.ndarray:
        """The tool's axes, as columns."""
        return np.array(self._data.site_xmat[self._tool]).reshape(3, 3)

    def tool_jacobian(self) -> np.ndarray:
        """The tool's linear and then angular velocity for each joint's, (6, j)."""
        jacobian = np.empty((6, self._model.nv))
        mujoco.mj_jacSite(self._model, self._data, jacobian[:3], jacobian[3:], self._tool)
        return jacobian

    def hits_obstacle(self) -> bool:
        """Whether the arm overlaps an obstacle."""
        if not self._data.ncon:
            return False
        contacts = self._data.contact
        return bool(self._is_obstacle[contacts.geom[contacts.dist < 0]].any())

    def clearance(self) -> float:
        """The smallest distance between shapes, up to the horizon. Negative where they overlap."""
        return float(self._data.contact.dist.min()) if self._data.ncon else self._horizon

    def closest_pair(self) -> str:
        """The names of the two closest shapes, of which there must be some within the horizon."""
        pair = self._data.contact.geom[self._data.contact.dist.argmin()]
        return " and ".join(self._model.geom(index).name or f"shape {index}" for index in pair)

    def gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """The distance across each close pair (k,), and its rate for each joint's (k, j)."""
        contacts = self._data.contact
        jacobians = np.empty((self._data.ncon, 2, 3, self._model.nv))
        bodies = self._model.geom_bodyid[contacts.geom]
        for pair, point, (first, second) in zip(jacobians, contacts.pos, bodies, strict=True):
            mujoco.mj_jac(self._model, self._data, pair[0], None, point, first)
            mujoco.mj_jac(self._model, self._data, pair[1], None, point, second)
        rates = contacts.frame[:, None, :3] @ (jacobians[:, 1] - jacobians[:, 0])
        return np.array(contacts.dist), rates[:, 0]
