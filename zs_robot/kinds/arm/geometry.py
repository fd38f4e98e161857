"""The arm among its obstacles: distances and Jacobians of one configuration, from MuJoCo."""

import dataclasses
from collections.abc import Iterable, Sequence

import mujoco
import numpy as np

from zs_robot.arrays import NUMPY
from zs_robot.errors import InputError
from zs_robot.kinds.arm.constraint import ArmConstraint
from zs_robot.kinds.arm.observation import Observer
from zs_robot.kinds.arm.robot import Arm
from zs_robot.robots.obstacles import Obstacle

_MAX_DRAWS = 10_000
_HORIZON = 0.3  # m; shapes farther apart than this do not slow the arm
_DOUBLE = dataclasses.replace(NUMPY, asarray=lambda array: np.asarray(array, float))


class Geometry:
    """Queries on the arm as `place` posed it. Only shapes within `horizon` metres are paired."""

    def __init__(self, arm: Arm, horizon: float, obstacles: Sequence[Obstacle] = ()) -> None:
        self.arm = arm
        self._horizon = horizon
        self._model = arm.compile(horizon, obstacles)
        _keep_only_normals(self._model)
        self._data = mujoco.MjData(self._model)
        self._tool = self._model.site(arm.description.tool_frame).id
        solids = [self._model.geom(index).name for index in range(self._model.ngeom)]
        self._is_obstacle = np.array([name.startswith("obstacle ") for name in solids])
        self._obstacles = np.flatnonzero(self._is_obstacle)
        # Looking these views up takes longer than most of the work with them.
        self._joints, self._position = self._data.qpos, self._data.site_xpos[self._tool]
        self._axes = self._data.site_xmat[self._tool].reshape(3, 3)

    def place(self, joints: np.ndarray) -> "Geometry":
        """Pose the arm for the queries that follow."""
        self._joints[:] = joints
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_comPos(self._model, self._data)
        mujoco.mj_collision(self._model, self._data)
        return self

    def is_clear(self, clearance: float, poses: np.ndarray) -> bool:
        """Whether all of `poses` (n, j) have that clearance. Call `place` before other queries."""
        model, data, joints = self._model, self._data, self._joints
        for row in range(len(poses)):  # iterating over an array would end in a costly IndexError
            joints[:] = poses[row]
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
            if not self.clearance() >= clearance:
                return False
        return True

    def move_obstacles(self, obstacles: Sequence[Obstacle]) -> None:
        """Give the obstacles new poses, which is far quicker than building the model anew."""
        model, geoms = self._model, self._obstacles[: len(obstacles)]
        # The bounding volumes of the world's shapes were fixed when the model was compiled.
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE
        model.geom_sameframe[geoms] = 0
        model.geom_pos[geoms] = [obstacle.position for obstacle in obstacles]
        model.geom_quat[geoms] = np.roll([obstacle.orientation for obstacle in obstacles], 1, 1)
        self._data.geom_xpos[geoms] = model.geom_pos[geoms]
        for geom in geoms:
            mujoco.mju_quat2Mat(self._data.geom_xmat[geom], model.geom_quat[geom])

    def gap_to(self, joints: np.ndarray, numbers: list[int], positions: np.ndarray) -> float:
        """The distance to some obstacles, if they were at positions (n, 3), up to the horizon.

        Call `place` before other queries.
        """
        model, data, geoms = self._model, self._data, self._obstacles[numbers]
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE
        present, model.geom_sameframe[geoms] = model.geom_pos[geoms], 0
        model.geom_pos[geoms] = data.geom_xpos[geoms] = positions
        self.place(joints)
        model.geom_pos[geoms] = data.geom_xpos[geoms] = present
        theirs = (data.contact.geom[..., None] == geoms).any((1, 2))
        return float(data.contact.dist[theirs].min(initial=self._horizon))

    def place_at_random(self, rng: np.random.Generator) -> np.ndarray:
        """Pose the arm anywhere in its ranges that is free of collision; return the joints."""
        for _ in range(_MAX_DRAWS):
            joints = rng.uniform(self.arm.lower, self.arm.upper)
            if self.place(joints).clearance() > 0:
                return joints
        raise InputError(f"the robot collides in every pose tried ({self.closest_pair()})")

    def tool(self) -> np.ndarray:
        """The tool's position."""
        return self._position.copy()

    def orientation(self) -> np.ndarray:
        """The tool's axes, as columns."""
        return self._axes.copy()

    def tool_jacobian(self) -> np.ndarray:
        """The tool's Jacobian (6, j): linear, and then angular velocity."""
        jacobian = np.empty((6, len(self._joints)))
        mujoco.mj_jacSite(self._model, self._data, jacobian[:3], jacobian[3:], self._tool)
        return jacobian

    def hits_obstacle(self) -> bool:
        """Whether the arm overlaps an obstacle."""
        if self.clearance() >= 0:
            return False
        contacts = self._data.contact
        return bool(self._is_obstacle[contacts.geom[contacts.dist < 0]].any())

    def clearance(self) -> float:
        """The smallest distance between shapes, up to the horizon. Negative where they overlap."""
        return min(self._data.contact.dist.tolist()) if self._data.ncon else self._horizon

    def closest_pair(self) -> str:
        """The names of the two closest shapes, of which there must be some within the horizon."""
        pair = self._data.contact.geom[self._data.contact.dist.argmin()]
        return " and ".join(self._model.geom(index).name or f"shape {index}" for index in pair)

    def gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """The distances (k,) between close pairs of shapes, and their Jacobian (k, j)."""
        data = self._data
        mujoco.mj_makeConstraint(self._model, data)
        rows = data.efc_J.reshape(-1, len(self._joints))
        if len(rows) == data.ncon:
            return data.contact.dist.copy(), rows.copy()
        rates = np.zeros((data.ncon, len(self._joints)))  # MuJoCo drops pairs that cannot move
        rates[data.efc_id] = rows
        return data.contact.dist.copy(), rates


def _keep_only_normals(model: mujoco.MjModel) -> None:
    """Make the model's constraint Jacobian dense, with one row for each contact and no others."""
    bits = mujoco.mjtDisableBit
    for bit in (bits.mjDSBL_EQUALITY, bits.mjDSBL_FRICTIONLOSS, bits.mjDSBL_LIMIT):
        model.opt.disableflags |= bit
    model.opt.jacobian = mujoco.mjtJacobian.mjJAC_DENSE
    model.geom_condim[:] = model.pair_dim[:] = 1
    model.geom_gap[:] = model.pair_gap[:] = 0


class _Kinematics(Geometry):
    """A `Geometry` with no distances. A tick poses it several times alike, which costs nothing."""

    def __init__(self, arm: Arm) -> None:
        super().__init__(arm, horizon=0.0)
        self._placed = b""

    def place(self, joints: np.ndarray) -> "Geometry":
        """Pose the arm for the queries that follow."""
        self._joints[:] = joints
        if (placed := self._joints.tobytes()) != self._placed:
            self._placed = placed
            mujoco.mj_kinematics(self._model, self._data)
            mujoco.mj_comPos(self._model, self._data)
        return self


class Scene:
    """The arm and its obstacles, as `Geometry` with three horizons. A short one is quicker."""

    def __init__(self, arm: Arm) -> None:
        self.arm = arm
        self.bare: Geometry = _Kinematics(arm)
        """The arm without obstacles, for kinematics alone."""
        self.observe = Observer(arm, _DOUBLE)
        """Forward kinematics for batches."""
        self.obstacles: tuple[Obstacle, ...] = ()
        self.constraint: ArmConstraint | None = None
        """The user's constraint, which the planners and the safety filter keep."""
        self._build()

    def allows(self, joints: np.ndarray) -> np.ndarray:
        """Whether the constraint, if any, lets a plan lead through each of joints (n, j)."""
        return self.constraint.allows(joints) if self.constraint else np.ones(len(joints), bool)

    def set_obstacles(self, obstacles: Iterable[Obstacle]) -> bool:
        """Replace the obstacles, and say whether that changed them."""
        obstacles = tuple(obstacles)
        if obstacles == self.obstacles:
            return False
        before, self.obstacles = self.obstacles, obstacles
        if _solids(before) == _solids(obstacles):
            self.wide.move_obstacles(obstacles)
            self.close.move_obstacles(obstacles)
        else:
            self._build()
        return True

    def _build(self) -> None:
        self.wide = Geometry(self.arm, _HORIZON, self.obstacles)
        self.close = Geometry(self.arm, self.arm.description.limits.standoff, self.obstacles)


def _solids(obstacles: Sequence[Obstacle]) -> list[tuple[object, ...]]:
    """The obstacles without their poses."""
    return [(obstacle.name, obstacle.shape, obstacle.size) for obstacle in obstacles]
