"""The safety filter's rules for contact: bounds on the hand's velocity near the object."""

import math
from typing import NamedTuple

import mujoco
import numpy as np

from zs_robot.control.constraint import Constraint
from zs_robot.kinds.arm.constraint_projection import Bounds
from zs_robot.kinds.arm.mjcf import add_equipment
from zs_robot.kinds.tabletop.constraint import features_near
from zs_robot.kinds.tabletop.pressing import LeadLimit
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.kinds.tabletop.scene import ObjectGeometry, separation
from zs_robot.kinds.tabletop.servo import Hand, jacobian_at
from zs_robot.kinds.tabletop.tracking import ObjectEstimator
from zs_robot.robots.obstacles import Obstacle
from zs_robot.robots.poses import axes_at

_RATE = 8.0  # 1/s: a gap may close by this much of itself
_NEAR = 0.04  # m, beyond which nothing bounds the speed
_SLOW_ZONE = 0.01  # m, for a gripper of full size
_HELD_MARGIN, _PUSHED_MARGIN = 0.003, 0.006  # m from a wall, for the error of the estimate
_TOUCH = 0.002  # m: a finger that is this near may be touching, for all that the tracker can tell
_ABOVE_TOP = 0.002  # m at which a finger stops over the object
_STEEP = 0.6  # the sine of the slope from which a contact is with the top
_CREEP, _RUBBING = 0.1, 0.3  # of the contact speed: down past the top, and between closing fingers
_PASSED, _BRAKING = 0.0005, 15.0  # m either side of the top; 1/s
_SMOOTHING = 0.02  # s, of the measured speeds
_GRAZE = 0.008  # m below the top, down to which a finger only grazes the object
_DEPTH = (
    0.5  # m: the object's shape is extended downwards, so that no contact is with its underside
)
_COLUMNS = {"the object": 0.0, "the object, made taller": 2 * _GRAZE}  # m above its top
_STEP = 1e-5  # m or rad


class Wall(NamedTuple):
    """A limit on the object's motion: an edge of the area, an obstacle or a constraint."""

    direction: np.ndarray
    """(4,) metres of approach for a unit of each of the object's x, y, z and yaw."""
    room: float
    """The distance that is left, in metres."""


class _Finger(NamedTuple):
    """One shape of a finger, seen from the object."""

    distance: float
    """In metres. It is negative inside the object."""
    normal: np.ndarray
    """(3,) towards the object."""
    point: np.ndarray
    height: float
    """Of the shape's lowest point over the object's top."""

    @property
    def beside(self) -> bool:
        """Whether it would meet a side of the object, and not the top."""
        return bool(self.normal[2] > -_STEEP)


class ContactGuard:
    """Bounds that keep contact slow, limit pressing, and keep the object within its walls."""

    def __init__(self, robot: TabletopRobot, estimator: ObjectEstimator) -> None:
        self._robot, self._estimator = robot, estimator
        self._handling = robot.description.handling
        spec = mujoco.MjSpec.from_string(robot.mjcf)
        add_equipment(spec, robot.arm.description)
        column, solid = spec.worldbody.add_body(mocap=True), robot.description.object
        for name, top in _COLUMNS.items():
            place, size = (0, 0, top - _DEPTH / 2), (*solid.size[:2], _DEPTH)
            Obstacle(solid.shape, place, size).add_to(column, name)
        self._model = model = spec.compile()
        self._data, self._columns = mujoco.MjData(model), [model.geom(x).id for x in _COLUMNS]
        self._table = int(np.argmax(model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE))
        self._shapes = robot.finger_geoms(model)
        names = (*robot.description.joints, *robot.gripper.joints)
        self._qpos = [model.joint(name).qposadr[0] for name in names]
        self.constraint: Constraint | None = None
        """The clauses of the user's constraint that are about the object."""
        self.working = self.has_ceiling = False
        """Whether the fingers may touch the object; and whether its height is limited."""
        self.gap = math.inf
        """The distance from the fingers to the object, in metres."""
        self.away = np.zeros(3)
        """(3,) the level direction from the object to the nearest finger."""
        self._hand: Hand | None = None
        self._measured, self._near = np.empty(0), list[_Finger]()
        self.lead = LeadLimit(self._handling)
        self._opening, self._top = 0.0, robot.table_height + solid.size[2]
        self._drift = np.zeros(3)
        """(3,) the tool point's motion for each metre that the fingers part."""
        self._height = math.inf
        """The fingertips' height over the object's top, in metres."""

    def observe(self, joints: np.ndarray, hand: Hand, period: float) -> None:
        """Take the measured joints and gripper, and find the fingers' distance from the object.

        No finger can be inside the object, so one pushes the estimate along, ahead of the tracker.
        """
        if self._hand is not None:
            share = min(1.0, period / _SMOOTHING)
            self._opening += share * ((hand.width - self._hand.width) / period - self._opening)
        self._hand, self._measured, shift = hand, joints, np.zeros(3)
        fingers = [] if self._estimator.held else self._fingers(joints)
        for finger in fingers:
            if finger.beside and -_SLOW_ZONE < finger.distance < 0:
                depth = -finger.distance - finger.normal @ shift - _TOUCH / 4
                shift += max(depth, 0) * finger.normal * [1, 1, 0]
        if shift.any():
            self._estimator.push(shift)
            fingers = [one._replace(distance=one.distance + one.normal @ shift) for one in fingers]
        self._near = [finger for finger in fingers if finger.distance < _NEAR]
        if self._near:
            point = self._robot.gripper.point
            self._drift = hand.axes @ (point(hand.width) - point(hand.width - _STEP)) / _STEP
        self._height = min((one.height for one in fingers), default=hand.point[2] - self._top)
        self.gap = 0.0 if self._estimator.held else math.inf
        if fingers:
            nearest = min(fingers, key=lambda finger: finger.distance)
            self.gap, self.away = max(nearest.distance, 0), -nearest.normal * [1, 1, 0]

    def bounds(self, geometry: ObjectGeometry, joints: np.ndarray) -> Bounds | None:
        """The bounds for an arm whose target is `joints`, at which `geometry` is posed."""
        estimator, hand, gripper = self._estimator, self._hand, self._robot.gripper
        if not self.working or estimator.pose is None or hand is None:
            return None
        axes = geometry.orientation() @ gripper.axes
        point = geometry.tool() + axes @ gripper.point(hand.width)
        jacobian = jacobian_at(geometry, point)[:3]
        if estimator.grasp is None:
            limits = self._touching(geometry, joints, estimator.pose)
            limits.append((-jacobian[2], self.descent(hand.point[2] - point[2])))
            near, lift = min(self.gap, self._height) < _NEAR, None
        else:
            limits = self._carrying(geometry, Hand(point, axes, hand.width), estimator.grasp)
            near, lift = True, estimator.lift
        if near:
            limits += [(way @ jacobian, speed) for way, speed in self.lead.limits(lift)]
        rows, speeds = zip(*limits, strict=True)
        return Bounds(-np.array(rows), np.array(speeds))

    def descent(self, lead: float) -> float:
        """The greatest downward speed of fingertips whose target is `lead` metres under them.

        They creep past the height of the object's top, which is known even if the tracker is wrong.
        """
        speed = self._handling.contact_speed
        if self._height > -_PASSED:
            return _CREEP * speed + _BRAKING * max(self._height - lead - _PASSED, 0)
        return _RUBBING * speed + _BRAKING * self.gap if self._robot.graspable else math.inf

    def _carrying(
        self, geometry: ObjectGeometry, hand: Hand, grasp: np.ndarray
    ) -> list[tuple[np.ndarray, float]]:
        """Rows (j,) and the most that their products with the joint velocities may be."""
        centre, axes = hand.point + hand.axes @ grasp[:3], hand.axes @ axes_at(grasp[3])
        jacobian = jacobian_at(geometry, centre)
        walls = self._walls(np.append(centre, hand.yaw + grasp[3]))
        motion = jacobian[[0, 1, 2, 5]]
        limits = [(wall.direction @ motion, _RATE * max(wall.room, -_TOUCH)) for wall in walls]
        half = self._robot.object_half_size
        lowest = centre - axes @ (np.sign(axes[2]) * half)
        height = lowest[2] - self._robot.table_height
        if height < 2 * _NEAR:
            level = hand.axes[2, 2] > 1 - 1e-4  # then no corner is lowest for long
            rising = jacobian[2] if level else jacobian_at(geometry, lowest)[2]
            approach = self._approach(height - self._estimator.doubt)
            limits.append((-rising, min(_RATE * max(height, 0), approach)))
        return limits

    def _touching(
        self, geometry: ObjectGeometry, joints: np.ndarray, pose: np.ndarray
    ) -> list[tuple[np.ndarray, float]]:
        """The same for a free object: no finger lands on its top, or pushes it through a wall."""
        if not self._near:
            return []
        clearance = self._robot.description.limits.clearance
        walls = self._walls(pose) + [
            Wall(np.append(direction, 0), distance - clearance)
            for direction, distance in geometry.obstacles_near_object(2 * _NEAR)
        ]
        limits = []
        lead = joints - self._measured
        for finger in self._near:
            jacobian = jacobian_at(geometry, finger.point)[:3]
            closing = finger.normal @ jacobian
            distance = finger.distance - closing @ lead  # at the target
            if finger.beside:
                pushing = self._pushing(finger._replace(distance=distance), walls)
                limits += [(way @ jacobian, most) for way, most in pushing]
            else:
                limits.append((closing, _RATE * max(distance - _ABOVE_TOP, -_TOUCH)))
        return limits

    def _pushing(self, finger: _Finger, walls: list[Wall]) -> list[tuple[np.ndarray, float]]:
        """Directions (3,), and the greatest speed in each of the hand at that finger."""
        hand = self._hand
        assert hand
        room, limits = math.inf, []
        for wall in walls:
            outward = wall.direction[:3] * [1, 1, 0]
            share = float(finger.normal @ outward)
            approach = (
                max(share, 0) + abs(wall.direction[3]) / self._robot.object_half_size[:2].min()
            )
            room = min(room, max(wall.room, 0) / (approach + 1e-9) if approach > 0.05 else room)
            if finger.distance < _TOUCH and share > -0.5 and outward.any():  # friction drags too
                limits.append((outward, _RATE * max(wall.room + max(finger.distance, 0), 0)))
        most = min(self._approach(finger.distance), _RATE * max(finger.distance + room, 0))
        side = math.copysign(0.5, (finger.point - hand.point) @ hand.axes[:, 1])
        own = self._opening * (self._drift + side * hand.axes[:, 1])  # the finger's, in the hand
        return [(way, speed - way @ own) for way, speed in [*limits, (finger.normal, most)]]

    def _approach(self, distance: float) -> float:
        """The greatest speed towards a contact that is so far away."""
        beyond = max(distance - _SLOW_ZONE * self._robot.scale, 0)
        return self._handling.contact_speed + _RATE * beyond

    def _walls(self, pose: np.ndarray) -> list[Wall]:
        """The area's edges and the constraint's boundaries that are near an object at `pose`."""
        features, axes = self._robot.features, np.eye(4)
        walls = [Wall(axes[k], features[k].upper - pose[k]) for k in range(2 + self.has_ceiling)]
        walls += [Wall(-axes[k], pose[k] - features[k].lower) for k in range(2)]
        if self.constraint:
            margins = self.constraint.margins(features_near(pose, _STEP * np.eye(5, 4, -1)))
            lever = np.array([1, 1, 1, self._robot.object_half_size[:2].max()])
            for margin, *shifted in margins.clip(-1e12, 1e12).T:
                slopes = (np.array(shifted) - margin) / _STEP
                if size := np.linalg.norm(slopes / lever):
                    walls.append(Wall(-slopes / size, margin / size))
        spare = _HELD_MARGIN if self._estimator.held else _PUSHED_MARGIN
        return [Wall(way, room - spare) for way, room in walls if room < 3 * _NEAR]

    def _fingers(self, joints: np.ndarray) -> list[_Finger]:
        """The fingers' shapes, with the arm's `joints` and the gripper as measured."""
        model, data, pose, gripper = (
            self._model,
            self._data,
            self._estimator.pose,
            self._robot.gripper,
        )
        if pose is None or self._hand is None:
            return []
        reach = self._robot.max_width + self._robot.object_half_size.sum() + 2 * _NEAR
        if math.dist(self._hand.point, pose[:3]) > reach:
            return []
        top = pose[2] + self._robot.object_half_size[2] - self._robot.table_height
        data.qpos[self._qpos] = (
            *joints,
            *gripper.with_mimics(gripper.position(self._hand.width)).values(),
        )
        data.mocap_pos[0] = *pose[:2], top + self._robot.table_height
        data.mocap_quat[0] = math.cos(pose[3] / 2), 0, 0, math.sin(pose[3] / 2)
        mujoco.mj_kinematics(model, data)
        fingers = []
        for shape in self._shapes:
            height = mujoco.mj_geomDistance(model, data, shape, self._table, 1.0, None) - top
            fingers.append(_Finger(*separation(model, data, shape, self._columns[0], 1.0), height))
            if -_GRAZE < height < _TOUCH / 2 and not fingers[-1].beside:
                # An estimate that lags a push by the top edge seems to be under the finger.
                side = _Finger(*separation(model, data, shape, self._columns[1], 1.0), height)
                fingers += [side] * side.beside
        return fingers
