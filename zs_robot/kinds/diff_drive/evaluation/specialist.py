"""The reference for a base's returns: a planner that has the true reward, and not the model."""

import math

import numpy as np

from zs_robot.kinds.diff_drive.config import MobileLimits
from zs_robot.kinds.diff_drive.evaluation.rewards import FloorReward
from zs_robot.kinds.diff_drive.planning.servos import Parking, steer
from zs_robot.reaching.control.policy import VelocityCommand
from zs_robot.reaching.tasks.objective import Setpoint
from zs_robot.robots.poses import point_at, seen_from, wrapped

_CORNER = 0.05  # m from a waypoint, at which the base heads for the next
_GRID, _MARGIN = 31, 1.0  # via points along each side; m round the start and the peak
_STEPS = 40  # at which the reward is read along each leg
_ROOM = 0.03 * np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])  # m kept from a penalty


class WaypointPolicy:
    """A policy that steers through waypoints (k, 3) at full speed, and parks at the last."""

    def __init__(self, route: np.ndarray) -> None:
        self._waypoints, self._parking = list(route), Parking()

    @property
    def activity(self) -> str:
        """The way to a via point, which may lead away from the target."""
        return "following a route" if len(self._waypoints) > 1 else ""

    def track(self, setpoint: Setpoint, joints: np.ndarray) -> np.ndarray:
        """The route is fixed, whatever the setpoint."""
        return self._waypoints[-1]

    def __call__(self, joints: np.ndarray) -> VelocityCommand:
        """Head for the next waypoint."""
        if self.activity and math.dist(point_at(joints), self._waypoints[0]) < _CORNER:
            self._waypoints.pop(0)
        twist = None if self.activity else self._parking.twist(joints, self._waypoints[0], None)
        return VelocityCommand(
            steer(seen_from(joints, self._waypoints[0])) if twist is None else twist
        )


def best_routes(task: FloorReward, start: np.ndarray, limits: MobileLimits) -> list[np.ndarray]:
    """For each peak, the route (2, 3) by one via point that has the best estimated return."""
    here, routes = point_at(start), []
    for peak in task.peaks:
        lines = np.linspace(
            np.minimum(here, peak) - _MARGIN, np.maximum(here, peak) + _MARGIN, _GRID
        )
        vias = np.stack(np.meshgrid(*lines.T[:2], [0]), -1).reshape(-1, 3)
        vias = np.vstack([(here + peak) / 2, vias])
        returns, heading = np.zeros(len(vias)), start[2]
        top = task.reward(peak[None])
        for origin, leg in ((here, vias - here), (vias, peak - vias)):
            bearing = np.arctan2(leg[:, 1], leg[:, 0])
            turning = np.abs(wrapped(bearing - heading)) / limits.turn_speed
            points = np.linspace(origin, origin + leg, _STEPS)[..., None, :] + _ROOM
            rewards = task.reward(points.reshape(-1, 3)).reshape(points.shape[:-1]).min(-1) - top
            returns += turning * rewards[0]
            returns += np.linalg.norm(leg, axis=1) / limits.speed * rewards.mean(0)
            heading = bearing
        routes.append(np.array([vias[returns.argmax()], peak]))
    return routes
