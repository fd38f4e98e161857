"""A floating base's surroundings: its odometry, the obstacles, the scans, and its safe speed."""

import itertools
import math

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from zs_robot.errors import InputError
from zs_robot.kinds.mujoco.driver import Odometry
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.robots.footprints import Footprint
from zs_robot.robots.obstacles import Obstacle
from zs_robot.robots.poses import heading_of, placed_by, point_at, seen_from, wrapped
from zs_robot.robots.scan import Scan, ScanBuffer
from zs_robot.values import as_quaternion, as_vector

TIMEOUT = 0.5
"""The age in seconds at which odometry or a scan is stale."""
_CLEARANCE = 0.15  # m between the circle around the standing robot and anything else
_HEADROOM = 1.7  # standing heights: an obstacle whose bottom is higher is overhead
_REACTION_TIME, _DECELERATION = 0.5, 1.5  # s, m/s²: with a margin on what a gait achieves
_LEAST_SPEED = 0.05  # m/s: a robot that may not go faster stands still
_JUMP, _TOP_SPEED = 0.3, 6.0  # m or rad, and m/s or rad/s, that odometry may change by
_ORIGIN = np.zeros(3)
_CENTRED = np.eye(3), _ORIGIN

Mount = tuple[np.ndarray, np.ndarray]


class Surroundings:
    """What the robot must not touch. The robot counts as a circle, so it may always turn.

    Points are (n, 3) in `odom`. Without odometry only the latest scan is known, in the robot's
    own frame. Times are in seconds on the pipeline's clock.
    """

    def __init__(self, robot: MujocoRobot) -> None:
        self._radius = _radius(robot)
        self.standoff = self._radius + _CLEARANCE
        """The distance in metres that the robot's centre keeps from things."""
        self.pose: np.ndarray | None = None
        """x, y and heading, unless the odometry is stale."""
        self.obstacles: tuple[Obstacle, ...] = ()
        self.jumped = False
        """Whether the odometry has jumped, since the owner last cleared this."""
        self._headroom = _HEADROOM * robot.standing.qpos[2]
        self._footprints: list[Footprint] = []
        self._outlines = KDTree(np.empty((0, 3)))
        self._scans: ScanBuffer | None = None
        self._scan: tuple[Scan, np.ndarray | None, Mount] | None = None
        self._scanned_at = self._located_at = -math.inf

    def set_odometry(self, odometry: Odometry, now: float) -> None:
        """Take the latest odometry."""
        if not isinstance(odometry, Odometry):
            raise InputError(f"odometry is an Odometry, not a {type(odometry).__name__}")
        x, y, _ = as_vector(odometry.position, "the odometry's position")
        axes = Rotation.from_quat(as_quaternion(odometry.orientation, "the odometry")).as_matrix()
        last, pose = self.pose, np.array([x, y, heading_of(axes)])
        if last is not None:
            change = max(math.dist(last[:2], pose[:2]), abs(wrapped(pose[2] - last[2])))
            if change > _JUMP + _TOP_SPEED * (now - self._located_at):
                self.jumped = True
                self._move_scans(last, pose)
        else:
            self._move_scans(_ORIGIN, pose)
        self.pose, self._located_at = pose, now

    def set_scan(self, scan: Scan, pose: np.ndarray | None, mount: Mount | None) -> None:
        """Keep a scan for the next `update`. The lidar is at the base's centre unless mounted."""
        if not isinstance(scan, Scan):
            raise InputError(f"a scan is a Scan, not a {type(scan).__name__}")
        self._scan = scan, pose, mount or _CENTRED

    def set_obstacles(self, obstacles: tuple[Obstacle, ...]) -> None:
        """Replace the obstacles. Those overhead or under the floor do not count."""
        if obstacles != self.obstacles:
            self.obstacles, footprints = obstacles, map(Footprint, obstacles)
            self._footprints = [
                one for one in footprints if one.heights[0] < self._headroom and one.heights[1] > 0
            ]
            outlines = [np.empty((0, 3)), *(one.outline() for one in self._footprints)]
            self._outlines = KDTree(np.concatenate(outlines), balanced_tree=False)

    def update(self, now: float) -> None:
        """Forget stale odometry, and add the latest scan."""
        if self.pose is not None and now - self._located_at > TIMEOUT:
            self._move_scans(self.pose, _ORIGIN)
            self.pose = None
        if self._scan:
            (scan, taken_at, mount), self._scan = self._scan, None
            if self.pose is None or self._scans is None:
                self._scans = ScanBuffer(self._radius, self.standoff)
            if taken_at is None or self.pose is None:
                taken_at = self._here
            self._scans.add(scan, taken_at, mount, now)
            self._scanned_at = now

    def lack(self, now: float, needs_pose: bool) -> str:
        """The input without which the robot may not travel, in words. Empty if there is none."""
        if self.pose is None and (needs_pose or self._footprints):
            state = "there is no odometry" if self._located_at == -math.inf else "odom is stale"
            return f"{state}, which goals, paths and obstacles need"
        if self._scans and now - self._scanned_at > TIMEOUT:
            return f"scan is stale (older than {TIMEOUT:g} s)"
        return ""

    def points_near(self, distance: float) -> np.ndarray:
        """The obstacles' outlines within `distance` of the robot, and all that the lidar saw."""
        near = self._outlines.query_ball_point(point_at(self._here), distance)
        outlines = self._outlines.data[near]
        return np.concatenate([outlines, self._scans.points]) if self._scans else outlines

    def is_inside(self, points: np.ndarray) -> np.ndarray:
        """Whether each of the points (n, 3) is inside an obstacle."""
        return np.any([np.zeros(len(points)), *(one.covers(points) for one in self._footprints)], 0)

    def is_watched(self, course: float) -> bool:
        """Whether the lidar, if there is one, covers this direction in the robot's frame."""
        return self._scans is None or self._scans.covers(course)

    def safe_speed(self, vx: float, vy: float, now: float) -> tuple[float, str]:
        """The speed in this direction from which the robot can stop in time, and what limits it.

        For a point at the gap g, which the robot closes at the rate c·v, that is the v for which
        c·(v·delay + v²/2a) = g.
        """
        speed = math.hypot(vx, vy)
        if speed < _LEAST_SPEED / 4 or not (self._scans or self._footprints):
            return speed, ""
        if not self.is_watched(course := math.atan2(vy, vx)):
            return 0.0, "the lidar's scan does not cover the way"
        if self.is_inside(point_at(self._here)[None])[0]:
            return 0.0, "the robot is inside an obstacle"
        unseen = now - self._scanned_at if self._scans and self.pose is None else 0.0
        delay = _REACTION_TIME + unseen
        horizon = self.standoff + speed * delay + speed**2 / (2 * _DECELERATION)
        x, y, _ = seen_from(self._here, self.points_near(horizon)).T
        rates = np.cos(np.arctan2(y, x) - course)
        gaps = (np.hypot(x, y) - self.standoff).clip(min=0)
        room = (gaps[rates > 0] / rates[rates > 0]).min(initial=math.inf)
        safe = _DECELERATION * (math.sqrt(delay**2 + 2 * room / _DECELERATION) - delay)
        if safe >= speed:
            return speed, ""
        return safe if safe >= _LEAST_SPEED else 0.0, "something is in the way"

    @property
    def _here(self) -> np.ndarray:
        return _ORIGIN if self.pose is None else self.pose

    def _move_scans(self, before: np.ndarray, after: np.ndarray) -> None:
        """Keep what the lidar has seen in place around the robot, when the frame changes."""
        if self._scans:
            self._scans.points = placed_by(after, seen_from(before, self._scans.points))


def _radius(robot: MujocoRobot) -> float:
    """The radius in metres of the circle around the standing robot, seen from above."""
    model, data = robot.model, robot.standing
    geoms = np.flatnonzero(model.geom_bodyid > 0)
    centres, halves = np.split(model.geom_aabb[geoms], 2, 1)
    corners = centres[:, None] + halves[:, None] * [*itertools.product((-1, 1), repeat=3)]
    axes = data.geom_xmat[geoms].reshape(-1, 3, 3)
    offsets = data.geom_xpos[geoms, None] + corners @ axes.swapaxes(1, 2) - data.qpos[:3]
    return float(np.linalg.norm(offsets[..., :2], axis=-1).max())
