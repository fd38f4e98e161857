"""The servo that turns the velocity of a downward-pointing tool into joint velocities."""

import math
from typing import NamedTuple

import numpy as np

from zs_robot.kinds.arm.geometry import Geometry
from zs_robot.kinds.arm.planning.ik import joint_bounds
from zs_robot.kinds.arm.planning.servo import GAIN, ToolError
from zs_robot.kinds.tabletop.robot import NEARLY_DOWN, TabletopRobot
from zs_robot.reaching.control.policy import VelocityCommand
from zs_robot.robots.poses import heading_of

OVERHANG = 0.12
"""How far the tool may go beyond the object's area, in m, for a gripper of full size."""
_WEIGHTS = np.array([1, 1, 1, 0.4, 0.4, 0.1])  # m for each rad of tilt, and of yaw
_DAMPING = 0.003  # m
_POSTURE_GAIN = 0.5  # 1/s, at which spare joints return towards `home`
_WRIST_SHARE = 0.7  # of the joints' acceleration; the rest keeps the tool's translation prompt
_WRIST_MARGIN = 0.06  # rad
_IK_STEPS, _IK_STRIDE, _IK_TOLERANCE = 60, 0.3, 1e-3  # a count; rad; m
_HOME_BRANCH = 2.0  # rad from `home`, of any joint but the last


class Hand(NamedTuple):
    """The gripper in the base frame."""

    point: np.ndarray
    """(3,) the tool point, midway between the fingertips."""
    axes: np.ndarray
    """(3, 3) the hand frame's axes, as columns."""
    width: float

    @property
    def yaw(self) -> float:
        """The tool's yaw in radians. At 0 the fingers open along the base's y axis."""
        return heading_of(self.axes)

    @property
    def points_down(self) -> bool:
        """Whether the tool is nearly vertical."""
        return bool(self.axes[2, 2] > math.cos(NEARLY_DOWN))


class ToolServo:
    """Damped least squares on the tool point, which keeps the tool vertical and near the area."""

    def __init__(self, robot: TabletopRobot, kinematics: Geometry | None = None) -> None:
        self._robot, self._geometry = robot, kinematics or Geometry(robot.arm, 0.0)
        self._home, self._bounds = np.array(robot.description.home), joint_bounds(robot.arm)
        area, overhang = robot.description.area, OVERHANG * robot.scale
        top = robot.features[2].upper + robot.object_half_size[2] + overhang / 2
        self._lower = np.append(np.subtract(area.lower, overhang), -np.inf)
        self._upper = np.append(np.add(area.upper, overhang), top)
        self._spare = _POSTURE_GAIN * (np.arange(len(self._home)) < len(self._home) - 1)
        self._wrist_turns_left = self._geometry.place(self._home).tool_jacobian()[5, -1] > 0
        self._turn_rate = 0.0

    def hand(self, joints: np.ndarray, width: float) -> Hand:
        """The gripper at these joint positions and this opening."""
        geometry, gripper = self._geometry.place(joints), self._robot.gripper
        axes = geometry.orientation() @ gripper.axes
        return Hand(geometry.tool() + axes @ gripper.point(width), axes, width)

    def turn_room(self, joints: np.ndarray) -> tuple[float, float]:
        """How far the wrist can still turn towards negative and towards positive yaw, in rad."""
        lower, upper = self._bounds
        rooms = [
            max(room - _WRIST_MARGIN, 0.0)
            for room in (joints[-1] - lower[-1], upper[-1] - joints[-1])
        ]
        return (rooms[0], rooms[1]) if self._wrist_turns_left else (rooms[1], rooms[0])

    def is_working_posture(self, joints: np.ndarray, hand: Hand) -> bool:
        """Whether the tool points down over the area, with the arm bent as it is at `home`."""
        outside = np.maximum(self._lower - hand.point, hand.point - self._upper).max()
        alike = np.abs(joints - self._home)[:-1].max(initial=0) < _HOME_BRANCH
        return bool(hand.points_down and alike and outside < OVERHANG * self._robot.scale / 4)

    def reset(self) -> None:
        """Start from a tool that does not turn."""
        self._turn_rate = 0.0

    def __call__(
        self, joints: np.ndarray, widths: tuple[float, float], velocity: np.ndarray, period: float
    ) -> VelocityCommand:
        """The joint velocities for the tool's vx, vy, vz and wz.

        `widths` are the opening now and one `period` later. Where only one jaw moves, the arm makes
        up for that, so that the tool point moves as it was asked to.
        """
        hand, gripper = self.hand(joints, widths[0]), self._robot.gripper
        linear = velocity[:3].clip(
            np.minimum(GAIN * (self._lower - hand.point), 0),
            np.maximum(GAIN * (self._upper - hand.point), 0),
        )
        if widths[0] != widths[1]:
            linear -= hand.axes @ (gripper.point(widths[1]) - gripper.point(widths[0])) / period
        limits, (right, left) = self._robot.description.limits, self.turn_room(joints)
        step = _WRIST_SHARE * limits.joint_acceleration * self._robot.arm.scales[-1] * period
        turn = min(max(velocity[3], -GAIN * right), GAIN * left)
        self._turn_rate = min(max(turn, self._turn_rate - step), self._turn_rate + step)
        twist = np.array([*linear, *GAIN * _tilt(hand), self._turn_rate])
        return self._steer(hand, twist, self._spare * (self._home - joints))

    def posture(self, start: np.ndarray, point: np.ndarray, width: float) -> np.ndarray | None:
        """Joints near `start` at which the tool points down at `point` (3,), if there are any."""
        joints = start
        for _ in range(_IK_STEPS):
            hand = self.hand(joints, width)
            error = np.array([*(point - hand.point), *_tilt(hand), 0])
            if np.abs(_WEIGHTS * error).max() < _IK_TOLERANCE and hand.points_down:
                return joints
            step = self._steer(hand, error, 0 * joints).velocity
            joints = (joints + step / max(1, np.abs(step).max() / _IK_STRIDE)).clip(*self._bounds)
        return None

    def _steer(self, hand: Hand, twist: np.ndarray, preferred: np.ndarray) -> VelocityCommand:
        """The joint velocities nearest to `preferred` that give `hand`, just posed, that twist."""
        jacobian = jacobian_at(self._geometry, hand.point) * _WEIGHTS[:, None]
        return ToolError(twist, jacobian, _DAMPING * self._robot.scale).steer(
            preferred, _WEIGHTS * twist
        )


def jacobian_at(geometry: Geometry, point: np.ndarray) -> np.ndarray:
    """The Jacobian (6, j) of a point (3,) that moves with the tool."""
    jacobian, (x, y, z) = geometry.tool_jacobian(), (point - geometry.tool()).tolist()
    jacobian[:3] += np.array([[0, z, -y], [-z, 0, x], [y, -x, 0]]) @ jacobian[3:]
    return jacobian


def _tilt(hand: Hand) -> np.ndarray:
    """The turn (2,) about x and y that makes the tool vertical, in radians if it is small."""
    return np.array([hand.axes[1, 2], -hand.axes[0, 2]])
