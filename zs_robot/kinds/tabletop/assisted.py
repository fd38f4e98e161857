"""What `assisted` adds to the actor. It neither grasps nor pushes: that is the model's work."""

import math

import numpy as np

from zs_robot.kinds.arm.planning.servo import GAIN
from zs_robot.kinds.tabletop.policy import ToolCommand
from zs_robot.kinds.tabletop.progress import ObjectProgress
from zs_robot.kinds.tabletop.rig import Rig
from zs_robot.kinds.tabletop.servo import Hand
from zs_robot.kinds.tabletop.tasks import ObjectTask
from zs_robot.kinds.tabletop.transfer import Transfer

_SERVO_RANGE, _SERVO_TURN = 0.03, 0.35  # m for a gripper of full size; rad
_SET_DOWN, _ALIGNED = 0.0015, 0.01  # m and rad of error at which a held object is let go
_HOVER = 0.3  # of the level error: the height kept until the object is over its place
_PARTING, _CLEAR, _ABOVE = 0.012, 0.004, 0.012  # m: of the fingers; beside and over the object
_CLEARING_TIME = 2.0  # s
_IDLE, _FUTILE = 1.2, 7.0  # s: of a tool that has stopped; of an object that has not moved
_STIRRED = 0.006  # m, for a gripper of full size
_SHIFT, _TWIST = 0.04, 0.9  # m/s and rad/s, at most, by which a retry varies the start
_OVERSHOOT, _TURN_OVERSHOOT, _MOST_MAGNIFIED = 0.02, 0.15, 3  # m for the same gripper; rad; times
_UP = np.array([0, 0, 1])
_HEIGHTS = 6  # at which a detour tries to pass over


class Clearing:
    """Lets go of the object, if it is on the table, and lifts the fingers clear of it."""

    def __init__(self, rig: Rig, hand: Hand) -> None:
        self._robot, self._estimator, self._guard = rig.robot, rig.estimator, rig.guard
        self._width = min(hand.width + _PARTING * rig.estimator.held, rig.robot.max_width)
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

    def __init__(self, rig: Rig) -> None:
        self._rig, self._robot, self._estimator = rig, rig.robot, rig.estimator
        self._rng = np.random.default_rng(0)
        self._clearing: Clearing | None = None
        self._anchor, self._idle, self._since_retry = np.full(5, np.inf), 0.0, 0.0
        self._retrying, self._retries = False, 0

    @property
    def activity(self) -> str:
        """Why the fingers are being lifted clear, for the status, or else ""."""
        return "" if self._clearing is None else "trying again" if self._retrying else "letting go"

    def __call__(
        self,
        task: ObjectTask,
        progress: ObjectProgress,
        joints: np.ndarray,
        hand: Hand,
        seconds: float,
    ) -> ToolCommand | Transfer | None:
        """What replaces the actor's command in this tick, if anything."""
        estimator = self._estimator
        assert estimator.pose is not None
        error = task.error(estimator.pose)
        if self._clearing is None:
            aligned = math.hypot(*error[:3]) < _SET_DOWN and abs(error[3]) < _ALIGNED
            stalled = self._has_stalled(hand, progress, seconds)
            if stalled and (detour := self._detour(error, joints, hand)):
                return detour
            ready = (aligned and estimator.at_rest) or stalled or not estimator.held
            final = progress.arrived and ready and not task.in_air
            if final or (stalled and estimator.lift < 2 * _SET_DOWN):
                self._clearing, self._retrying = Clearing(self._rig, hand), not final
                self._retries += self._retrying
                shares = self._rng.uniform(-1, 1, 4) * [1, 1, 0, 1] * self._retrying
                self._clearing.drift = shares * [*[_SHIFT * self._robot.scale] * 3, _TWIST]
        if self._clearing and (command := self._clearing(hand, seconds)):
            return command
        self._clearing = None
        near = math.hypot(*error[:3]) < _SERVO_RANGE * self._robot.scale
        if not (estimator.held and near and abs(error[3]) < _SERVO_TURN):
            return None
        return ToolCommand(self._servo(error, hand, task.in_air), np.array(0.0))

    def overshoot(self, task: ObjectTask) -> np.ndarray:
        """How far (4,) beyond the goal the actor is to aim.

        An actor may be content with a small error, so each retry makes that look larger.
        """
        assert self._estimator.pose is not None
        beyond = min(self._retries, _MOST_MAGNIFIED) * task.error(self._estimator.pose)
        beyond[:2] /= max(1.0, math.hypot(*beyond[:2]) / (_OVERSHOOT * self._robot.scale))
        return np.array([*beyond[:2], 0, np.clip(beyond[3], -_TURN_OVERSHOOT, _TURN_OVERSHOOT)])

    def _detour(self, error: np.ndarray, joints: np.ndarray, hand: Hand) -> Transfer | None:
        """A way over or round an obstacle that is near: to the object, or with it to its goal."""
        robot, scene, pose = self._robot, self._rig.scene, self._estimator.pose
        assert pose is not None
        held = self._estimator.held
        end = hand.point[:2] + error[:2] if held else pose[:2]
        distant = math.dist(end, hand.point[:2]) > robot.max_width / 2
        if not (distant and self._rig.is_at_obstacle(joints)):
            return None
        x, y, z, _ = robot.features
        top = z.upper + (hand.point[2] - pose[2] if held else robot.object_half_size[2]) - _ABOVE

        def over(height: float) -> list[np.ndarray]:
            route = [joints]
            for place in (hand.point[:2], end):
                posture = self._rig.servo.posture(route[-1], np.append(place, height), hand.width)
                if posture is None:
                    return []
                route.append(posture)
            return route[1:]

        def outside(points: np.ndarray) -> np.ndarray:
            return np.asarray(
                ((points < [x.lower, y.lower, -np.inf]) | (points > [x.upper, y.upper, top])).any(1)
            )

        heights = np.linspace(z.lower + robot.object_half_size[2] + 2 * _ABOVE, top, _HEIGHTS)
        upright = scene.bare.place(joints).orientation()
        return Transfer(
            scene, joints, map(over, heights), "taking a detour", upright, outside if held else None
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
