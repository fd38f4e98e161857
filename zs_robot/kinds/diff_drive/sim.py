"""One simulated base, behind its stock driver."""

from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.robots.obstacles import Obstacle
from zs_robot.robots.poses import moved, wrapped
from zs_robot.robots.scan import Scan
from zs_robot.values import as_vector

_STEPS_PER_UPDATE = 5  # physics steps between updates of the odometry and checks for contact
_SOLIDS = np.array([1, 0, 0, 0, 0, 0], np.uint8)  # the group of shapes that the lidar sees
_RANGE_NOISE, _DROPPED = 0.007, 0.01  # m; share of the beams
_FRINGE = 0.05  # m at the end of the lidar's range, where noise may hide a thing


class MobileSimulation:
    """A simulated base and its driver, which holds the last twist and gives odometry and scans."""

    def __init__(
        self, base: MobileBase, start: ArrayLike = (0, 0, 0), obstacles: Sequence[Obstacle] = ()
    ) -> None:
        self.base, self.model = base, base.compile(obstacles)
        self.odometry = as_vector(start, "the start")
        """The pose by wheel odometry, which drifts from the truth as the wheels slip."""
        self.twist = np.zeros(2)
        """The speed and turn speed by wheel odometry."""
        self.touched = False
        """Whether the base has touched an obstacle so far."""
        self._data, self._clock = mujoco.MjData(self.model), 0.0
        self._data.qpos[:7] = positions_at(self.odometry)
        self._wheels = self.model.jnt_qposadr[self.model.actuator_trnid[:, 0]]
        self._is_obstacle = self.model.geom_group == 0
        self._rng = np.random.default_rng(0)
        mujoco.mj_forward(self.model, self._data)

    def command(self, twist: np.ndarray | None) -> None:
        """Give the motors a new speed and turn speed. None keeps the last twist."""
        if twist is not None:
            limit = self.base.description.limits.speed / self.base.description.wheel_radius
            self._data.ctrl = wheel_rates(self.base, twist).clip(-limit, limit)

    def advance(self, seconds: float) -> None:
        """Simulate `seconds`. A remainder shorter than a physics step carries over."""
        self._clock += seconds
        left = round((self._clock - self._data.time) / self.model.opt.timestep)
        while (steps := min(left, _STEPS_PER_UPDATE)) > 0:
            before = self._data.qpos[self._wheels]
            mujoco.mj_step(self.model, self._data, steps)
            self._integrate_odometry(
                self._data.qpos[self._wheels] - before, steps * self.model.opt.timestep
            )
            self.touched |= bool(self._is_obstacle[self._data.contact.geom].any())
            left -= steps

    @property
    def positions(self) -> np.ndarray:
        """MuJoCo's `qpos`: the free joint and the wheels."""
        return np.array(self._data.qpos)

    @property
    def pose(self) -> np.ndarray:
        """The true x, y and heading."""
        return poses_of(self._data.qpos)

    def ranges(self) -> tuple[np.ndarray, np.ndarray]:
        """Angles and ranges as the driver sends them: zero if too near or far, and a few NaN."""
        (angles, ranges), driver = self._cast_beams(), self.base.description.driver
        ranges = self._rng.normal(ranges, _RANGE_NOISE)
        ranges[(ranges < driver.min_range) | (ranges > driver.max_range)] = 0
        ranges[self._rng.random(driver.beams) < _DROPPED] = np.nan
        return angles, ranges

    @property
    def open_space(self) -> bool:
        """Whether nothing is well within the lidar's range, so that a scan may have no return."""
        ranges, reach = self._cast_beams()[1], self.base.description.driver.max_range
        return not ((ranges >= 0) & (ranges < reach - _FRINGE)).any()

    def scan(self) -> Scan:
        """The lidar's current scan."""
        driver = self.base.description.driver
        return Scan(*self.ranges(), driver.min_range, driver.max_range, self.open_space)

    def _cast_beams(self) -> tuple[np.ndarray, np.ndarray]:
        """The beams' angles and true ranges. A beam that meets nothing has −1."""
        driver = self.base.description.driver
        lidar = self._data.body(self.base.description.scan_frame)
        angles = np.linspace(0, 2 * np.pi, driver.beams, endpoint=False)
        beams = np.column_stack([np.cos(angles), np.sin(angles)]) @ lidar.xmat.reshape(3, 3).T[:2]
        shapes, ranges = np.empty(driver.beams, np.int32), np.empty(driver.beams)
        mujoco.mj_multiRay(
            self.model, self._data, lidar.xpos, beams.ravel(), _SOLIDS, True, -1,
            shapes, ranges, None, driver.beams, mujoco.mjMAXVAL,
        )  # fmt: skip
        return angles, ranges

    def _integrate_odometry(self, turns: np.ndarray, seconds: float) -> None:
        description = self.base.description
        left, right = description.wheel_radius * turns
        length, turn = (left + right) / 2, (right - left) / description.track
        self.odometry = moved(self.odometry, np.array([length, turn]))
        self.odometry[2] = wrapped(self.odometry[2])
        self.twist = np.array([length, turn]) / seconds


def wheel_rates(base: MobileBase, twists: np.ndarray) -> np.ndarray:
    """The wheels' speeds (..., 2) in rad/s, for twists (..., 2) quantised as the driver does."""
    description = base.description
    if step := description.driver.command_step:
        twists = step * np.trunc(twists / step + 1e-9 * np.sign(twists))
    return base.wheel_speeds(twists) / description.wheel_radius


def poses_of(positions: np.ndarray) -> np.ndarray:
    """Poses (..., 3) from MuJoCo's positions (..., nq), which begin with the free joint."""
    x, y, _, w, i, j, k = np.moveaxis(positions[..., :7], -1, 0)
    return np.stack([x, y, np.arctan2(2 * (w * k + i * j), 1 - 2 * (j * j + k * k))], -1)


def positions_at(poses: np.ndarray) -> np.ndarray:
    """The free joint's positions (..., 7) for poses (..., 3)."""
    x, y, heading = np.moveaxis(poses, -1, 0)
    zero = np.zeros_like(x)
    return np.stack([x, y, zero, np.cos(heading / 2), zero, zero, np.sin(heading / 2)], -1)
