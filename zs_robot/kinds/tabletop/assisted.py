"""What `assisted` adds to the actor. It neither grasps nor pushes: that is the model's work."""

import math

import numpy as np

from zs_robot.kinds.arm.planning.servo import GAIN
from zs_robot.kinds.tabletop.contact import ContactGuard
from zs_robot.kinds.tabletop.policy import ToolCommand
from zs_robot.kinds.tabletop.progress import ObjectProgress
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.kinds.tabletop.scene import ObjectScene
from zs_robot.kinds.tabletop.servo import Hand, ToolServo
from zs_robot.kinds.tabletop.tasks import ObjectTask
from zs_robot.kinds.tabletop.tracking import ObjectEstimator
from zs_robot.kinds.tabletop.transfer import Transfer

_SERVO_RANGE, _SERVO_TURN = 0.03, 0.35  # m for a gripper of full size; rad
_SET_DOWN, _ALIGNED = 0.0015, 0.01  # m and rad of error at which a held object is let go
_HOVER = 0.3  # of the level error: the height kept until the object is over its place
_PARTING, _CLEAR, _ABOVE = 0.012, 0.004, 0.012  # m: of the fingers; beside and over the object
_CLEARING_TIME = 2.0  # s
_IDLE, _FUTILE = 1.2, 7.0  # s: of a tool that has stopped; of an object that has not moved
_STIRRED = 0.006  # m, for a gripper of full size
_SHIFT, _TWIST = 0.04, 0.9  # m/s and rad/s, at most, by which a retry varies the start
_UP = np.array([0, 0, 1])
_HEIGHTS = (0.02, 0.06, 0.12)  # m over the place that a detour leads to, for the same gripper


class Clearing:
    """Lets go of the object, if it is on the table, and lifts the fingers clear of it."""

    def __init__(
        self, robot: TabletopRobot, estimator: ObjectEstimator, guard: ContactGuard, hand: Hand
    ) -> None:
        self._robot, self._estimator, self._guard = robot, estimator, guard
        self._width = min(hand.width + _PARTING * estimator.held, robot.max_width)
        self._time = 0.0
        self.drift = np.zeros(4)
        """(4,) a velocity that is added once the fingers are off the object."""

    def __call__(self, hand: Hand, seconds: float) -> ToolCommand | None:
        """The command for this tick. None once the fingers are clear, or cannot get so."""
        robot, pose, gap = self._robot, self._estimator.pose, self._guard.gap
        self._time += seconds
        if pose is None or self._time > _CLEARING_TIME:
            return None
        height = pose[2] + robot.object_half_size[2] + _ABOVE * robot.scale - hand.point[2]
        if height <= 0:
            return None
        velocity = np.zeros(4)
        if hand.width > self._width - _PARTING / 2:
            velocity[:3] = GAIN * max(_CLEAR - gap, 0) * self._guard.away
            if gap > _CLEAR / 4 or self._time > _CLEARING_TIME / 4:
                velocity += self.drift * (gap > _CLEAR)
                velocity[2] = min(robot.tool_speed, GAIN * (height + _ABOVE))
        return ToolCommand(velocity, np.array(self._width))


class Assistant:
    """A final servo for a held object, lifting clear at the end, and retries after a stall."""

    def __init__(
        self, robot: TabletopRobot, estimator: ObjectEstimator, guard: ContactGuard
    ) -> None:
        self._robot, self._estimator, self._guard = robot, estimator, guard
        self._rng = np.random.default_rng(0)
        self._clearing: Clearing | None = None
        self._anchor, self._idle, self._since_retry = np.full(5, np.inf), 0.0, 0.0
        self.activity = ""
        self.stalled = False
        """Whether a retry has just lifted the tool, so that a detour may follow."""
        self._retrying = False

    @property
    def busy(self) -> bool:
        """Whether the fingers are being lifted clear."""
        return self._clearing is not None

    def __call__(
        self, task: ObjectTask, progress: ObjectProgress, hand: Hand, seconds: float
    ) -> ToolCommand | None:
        """The command that replaces the actor's in this tick, if any."""
        estimator, self.stalled = self._estimator, False
        assert estimator.pose is not None
        error, aloft = task.error(estimator.pose), estimator.lift > _SET_DOWN
        if self._clearing is None:
            aligned = math.hypot(*error[:3]) < _SET_DOWN and abs(error[3]) < _ALIGNED
            stalled = self._has_stalled(hand, progress, seconds)
            final = progress.arrived and (
                (aligned and estimator.at_rest) or stalled or not estimator.held
            )
            if (final and not task.in_air) or (stalled and not aloft):
                self._clearing = Clearing(self._robot, estimator, self._guard, hand)
                self._retrying = not final
                shares = self._rng.uniform(-1, 1, 4) * [1, 1, 0, 1] * self._retrying
                self._clearing.drift = shares * [*[_SHIFT * self._robot.scale] * 3, _TWIST]
            self.stalled = stalled and aloft
        if self._clearing:
            self.activity = "trying again" if self._retrying else "letting go"
            if command := self._clearing(hand, seconds):
                return command
            self._clearing, self.stalled = None, self._retrying
        self.activity = ""
        near = math.hypot(*error[:3]) < _SERVO_RANGE * self._robot.scale
        if not (estimator.held and near and abs(error[3]) < _SERVO_TURN):
            return None
        return ToolCommand(self._servo(error, hand, task.in_air), np.array(0.0))

    def detour(
        self, task: ObjectTask, scene: ObjectScene, servo: ToolServo, joints: np.ndarray, hand: Hand
    ) -> Transfer | None:
        """A way round the obstacles: to above the object, or with it to above its goal."""
        robot, pose, held = self._robot, self._estimator.pose, self._estimator.held
        assert pose is not None
        below = (
            hand.point + task.error(pose)[:3] if held else pose[:3] + robot.object_half_size * _UP
        )
        if not scene.obstacles or math.dist(below[:2], hand.point[:2]) < robot.max_width / 2:
            return None
        found = (servo.posture(joints, below + robot.scale * h * _UP, hand.width) for h in _HEIGHTS)
        least = robot.description.limits.standoff
        ends = [
            end for end in found if end is not None and scene.close.place(end).clearance() >= least
        ]
        if not ends:
            return None
        area = robot.description.area

        def off_area(points: np.ndarray) -> np.ndarray:
            return np.asarray(((points[:, :2] < area.lower) | (points[:, :2] > area.upper)).any(1))

        upright = scene.bare.place(joints).orientation()
        return Transfer(
            scene, joints, np.array(ends), "taking a detour", upright, off_area if held else None
        )

    def _servo(self, error: np.ndarray, hand: Hand, in_air: bool) -> np.ndarray:
        """The tool's velocity that takes a held object to its goal, turning it about its centre."""
        assert self._estimator.pose is not None
        lever = hand.point - self._estimator.pose[:3]
        if not in_air:
            error = error + np.append(_UP, 0) * _HOVER * max(math.hypot(*error[:2]) - _SET_DOWN, 0)
        velocity = GAIN * error
        velocity[3] = min(max(velocity[3], -self._robot.turn_speed), self._robot.turn_speed)
        velocity[:2] += velocity[3] * np.array([-lever[1], lever[0]])
        return velocity

    def _has_stalled(self, hand: Hand, progress: ObjectProgress, seconds: float) -> bool:
        """Whether the hand has stopped, or has been busy for long without moving the object."""
        state = np.array([*hand.point, hand.yaw * self._robot.max_width / 2, hand.width / 2])
        self._idle, self._since_retry = self._idle + seconds, self._since_retry + seconds
        if np.abs(state - self._anchor).max() > _STIRRED * self._robot.scale or progress.finished:
            self._anchor, self._idle = state, 0.0
        if self._idle < _IDLE and min(progress.still_for, self._since_retry) < _FUTILE:
            return False
        self._idle = self._since_retry = 0.0
        return True
