"""Pure pursuit of a route through joint space, at the speeds that its appraisal chose."""

import math

import numpy as np

from zs_robot.kinds.arm.geometry import Scene
from zs_robot.kinds.arm.planning.route_cost import Appraisal
from zs_robot.kinds.arm.planning.servo import GAIN

_LEAST_LOOK_AHEAD, _LOOK_AHEAD = 0.04, 0.1  # rad; s
_REACTION = 0.15  # s for which a slower stretch is anticipated
_BRAKING = 0.5  # of the joints' acceleration limit
_ARRIVED = 0.004  # rad
_PROGRESS, _STUCK_TIME = 0.002, 1.0  # rad; s without that much, after which the route is given up


def resampled(routes: np.ndarray, segments: int, scales: np.ndarray) -> np.ndarray:
    """Routes (c, m, j) with evenly spaced points, as (c, segments + 1, j)."""
    count, points, _ = routes.shape
    steps = np.linalg.norm(np.diff(routes, axis=1, prepend=routes[:, :1]) / scales, axis=2)
    shares = (steps + 1e-9).cumsum(1)
    offsets = 2 * np.arange(count)[:, None]  # which put all the routes on one line
    along = (shares / shares[:, -1:] + offsets).ravel()
    along[::points] = offsets[:, 0]
    wanted = (np.arange(segments + 1) / segments + offsets).ravel()
    columns = [np.interp(wanted, along, joint) for joint in routes.reshape(len(along), -1).T]
    return np.stack(columns, -1).reshape(count, segments + 1, -1)


class RouteTracker:
    """Follows `route` (n + 1, j), the only one in `appraisal`, and then servoes to its end."""

    def __init__(self, scene: Scene, route: np.ndarray, appraisal: Appraisal) -> None:
        self.arrived = False
        self._scene, self._route, self._scales = scene, route, scene.arm.scales
        self._braking = _BRAKING * scene.arm.description.limits.joint_acceleration
        self._steps = np.diff(route, axis=0) / self._scales
        self._lengths = np.linalg.norm(self._steps, axis=1) + 1e-9
        self._marks = np.append(0, self._lengths.cumsum())
        self._tool_speeds, self._bend_speeds = appraisal.tool_speeds[0], appraisal.bend_speeds[0]
        self._segment, self._speed, self._time_stuck = 0, 0.0, 0.0
        self.left = self._least_left = float(self._marks[-1])
        """The length of the route that is still ahead, in scaled radians."""

    @property
    def stuck(self) -> bool:
        """Whether the arm has stopped making progress short of the end."""
        return self._time_stuck > _STUCK_TIME and not self.arrived

    def rest(self, joints: np.ndarray) -> np.ndarray:
        """The route (m, j) from `joints` on."""
        return np.vstack([joints, self._route[min(self._segment + 2, len(self._steps)) :]])

    def __call__(self, joints: np.ndarray, period: float) -> np.ndarray:
        """The joint velocities for this tick."""
        done = self._progress(joints)
        ahead = done + max(_LEAST_LOOK_AHEAD, _LOOK_AHEAD * self._speed)
        row = min(int(self._marks.searchsorted(ahead)), len(self._steps)) - 1
        share = min(1.0, (ahead - self._marks[row]) / self._lengths[row])
        offset = self._route[row] + share * self._steps[row] * self._scales - joints
        distance = math.hypot(*(offset / self._scales)) + 1e-12
        self.left = distance + max(0.0, self._marks[-1] - ahead)
        self.arrived |= self.left < _ARRIVED
        self._time_stuck += period
        if self.left < self._least_left - _PROGRESS:
            self._least_left, self._time_stuck = self.left, 0.0

        direction = offset / distance
        rooms = (self._marks[self._segment : -1] - done - _REACTION * self._speed).clip(min=0)
        tool_rate = math.hypot(*self._scene.bare.place(joints).tool_jacobian()[:3] @ direction)
        limits = np.minimum(self._bend_speeds, self._tool_speeds / (tool_rate + 1e-9))
        self._speed = min(
            math.sqrt((limits[self._segment :] ** 2 + 2 * self._braking * rooms).min()),
            math.sqrt(2 * self._braking * self.left),
            GAIN * self.left,
            1 / (np.abs(direction / self._scene.arm.speeds).max() + 1e-12),
        )
        return self._speed * direction

    def _progress(self, joints: np.ndarray) -> float:
        """The length of the route that lies behind `joints`. A segment once left stays behind."""
        while True:
            row = self._segment
            along = (
                (joints - self._route[row]) / self._scales @ self._steps[row] / self._lengths[row]
            )
            if along < self._lengths[row] or row == len(self._steps) - 1:
                return self._marks[row] + min(max(0.0, along), self._lengths[row])
            self._segment += 1
