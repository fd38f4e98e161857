"""The arm among its obstacles, with the object: lying on the table, or held in the hand."""

import mujoco
import numpy as np

from zs_robot.kinds.arm.geometry import Geometry, Scene
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.tabletop.mjcf import HELD, OBJECT, with_object_shapes
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.robots.obstacles import Obstacle
from zs_robot.robots.poses import axes_at

WORKING_GAP = 0.004
"""The fingers' distance from the table, and the palm's from the object, in m at full size."""
_HORIZON = 0.3  # m


class ObjectGeometry(Geometry):
    """A `Geometry` in which the hand works close to the table and the object.

    The distances of those pairs are magnified, so that the safety filter and the planners keep
    `WORKING_GAP` where they would otherwise keep the standoff. Pairs that may touch are left out.
    """

    def __init__(
        self, robot: TabletopRobot, arm: Arm, horizon: float, obstacles: tuple[Obstacle, ...]
    ) -> None:
        super().__init__(arm, horizon, obstacles)
        model, self._robot = self._model, robot
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_MULTICCD
        self._object, self._held = model.geom(OBJECT).id, model.geom(HELD).id
        self._fingers = [model.geom(name).id for name in robot.finger_shapes]
        self._mode: tuple[bool, bool, bool] | None = None
        self.set_object(None, None, False)

    def set_object(self, pose: np.ndarray | None, grasp: np.ndarray | None, working: bool) -> None:
        """Move the object, as `ObjectScene.set_object` says."""
        if grasp is not None:
            gripper, body = self._robot.gripper, self._model.geom_bodyid[self._held]
            self._model.body_pos[body] = gripper.axes @ grasp[:3]
            turn = gripper.axes @ axes_at(grasp[3])
            mujoco.mju_mat2Quat(self._model.body_quat[body], turn.ravel())
        if pose is not None:
            self._data.mocap_pos[0] = pose[:3]
            self._data.mocap_quat[0] = np.cos(pose[3] / 2), 0, 0, np.sin(pose[3] / 2)
        if (mode := (pose is not None, grasp is not None, working)) != self._mode:
            self._mode, self._factors = mode, self._factors_for(*mode)

    def place(self, joints: np.ndarray) -> "ObjectGeometry":
        """Pose the arm for the queries that follow."""
        super().place(joints)
        if self._data.ncon:
            contacts = self._data.contact
            pairs, distances = contacts.geom, contacts.dist
            self._in_use = factors = self._factors[pairs[:, 0], pairs[:, 1]]
            np.minimum(factors * distances, self._horizon, out=distances)
            distances[factors == 0] = self._horizon
        return self

    def is_clear(self, clearance: float, poses: np.ndarray) -> bool:
        """Whether all of `poses` (n, j) have that clearance."""
        return all(self.place(pose).clearance() >= clearance for pose in poses)

    def gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """The magnified distances (k,) between close pairs of shapes, and their Jacobian (k, j)."""
        distances, rates = super().gaps()
        if not len(distances):
            return distances, rates
        kept = distances < self._horizon
        return distances[kept], (rates * self._in_use[:, None])[kept]

    def obstacle_gap(self) -> float:
        """The distance in metres from the arm and what it holds to the nearest obstacle."""
        contacts = self._data.contact
        return float(
            contacts.dist[self._is_obstacle[contacts.geom].any(1)].min(initial=self._horizon)
        )

    def finger_gap(self) -> float:
        """The distance in metres from the object to anywhere that the fingers can move."""
        model, data = self._model, self._data
        return min(
            mujoco.mj_geomDistance(model, data, finger, self._object, _HORIZON, None)
            for finger in self._fingers
        )

    def obstacles_near_object(self, within: float) -> list[tuple[np.ndarray, float]]:
        """The direction (3,) from the object to each obstacle `within` metres, and its distance."""
        model, data = self._model, self._data
        offsets = data.geom_xpos[self._obstacles] - data.geom_xpos[self._object]
        reach = model.geom_rbound[self._obstacles] + model.geom_rbound[self._object] + within
        near = self._obstacles[(offsets * offsets).sum(1) < reach * reach]
        found = [separation(model, data, self._object, obstacle, within) for obstacle in near]
        return [(normal, distance) for distance, normal, _ in found if distance < within]

    def _factors_for(self, known: bool, held: bool, working: bool) -> np.ndarray:
        """The factor (shapes, shapes) on each pair's distance. It is 0 for one that may touch."""
        model, robot = self._model, self._robot
        magnified = robot.description.limits.standoff / (WORKING_GAP * robot.scale)
        table = model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE
        welds = model.body_weldid[model.geom_bodyid]
        on_arm = model.body_dofnum[welds] > 0
        factors = np.ones((model.ngeom, model.ngeom))
        factors[self._held] = held & ~table
        factors[self._object] = on_arm * np.where(welds == welds[self._held], magnified, 1)
        factors[self._object, self._fingers] = not working
        factors[self._object] *= known and not held
        factors[self._object, self._held] = factors[self._held, self._object] = 0
        factors[np.ix_(self._fingers, table)] = magnified if working else 1
        return np.where(factors == 1, factors.T, factors)


class ObjectScene(Scene):
    """A `Scene` that has the object in it."""

    wide: ObjectGeometry
    close: ObjectGeometry

    def __init__(self, robot: TabletopRobot) -> None:
        self._robot, description = robot, robot.description
        mjcf = with_object_shapes(robot.arm.mjcf, description.object, description.tool_frame)
        self._with_object = Arm(robot.arm.description, mjcf)
        self._object: tuple[np.ndarray | None, np.ndarray | None, bool] = None, None, False
        super().__init__(robot.arm)

    def set_object(self, pose: np.ndarray | None, grasp: np.ndarray | None, working: bool) -> None:
        """Move the object.

        Args:
            pose: (4,) its x, y, z and yaw, if they are known.
            grasp: (4,) the same in the hand frame, if it is held.
            working: Whether the fingers may touch it, and come close to the table.
        """
        self._object = pose, grasp, working
        self.wide.set_object(*self._object)
        self.close.set_object(*self._object)

    def _build(self) -> None:
        self.wide, self.close = (
            ObjectGeometry(self._robot, self._with_object, horizon, self.obstacles)
            for horizon in (_HORIZON, self.arm.description.limits.standoff)
        )
        self.set_object(*self._object)


def separation(
    model: mujoco.MjModel, data: mujoco.MjData, first: int, second: int, within: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """Two shapes' distance, the direction (3,) from the first to the second, and its start (3,).

    The distance is negative where they overlap. If it is `within` or more, the rest means nothing.
    """
    ends = np.zeros(6)
    distance = mujoco.mj_geomDistance(model, data, first, second, within, ends)
    if abs(distance) > 1e-7:
        return distance, (ends[3:] - ends[:3]) / distance, ends[:3]
    way = data.geom_xpos[second] - data.geom_xpos[first]
    return distance, way / (np.linalg.norm(way) + 1e-12), data.geom_xpos[first].copy()
