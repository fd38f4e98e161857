"""The estimate of the object's pose, from a tracker's samples and from the hand that holds it."""

import math
from collections import deque

import mujoco
import numpy as np

from zs_robot.errors import InputError
from zs_robot.kinds.tabletop.messages import ObjectPose
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.kinds.tabletop.servo import Hand
from zs_robot.robots.poses import axes_at, heading_of
from zs_robot.values import as_quaternion, as_vector

_JUMP, _TURN_JUMP = 0.02, 0.4  # m and rad from the estimate, beyond what the hand has moved
_MOVED, _TURNED = 0.009, 0.08  # m and rad: more than noise, so that averaging starts again
_SETTLING_TIME, _SETTLING_SAMPLES, _DRIFT = 0.25, 4, 0.004  # s; a count; m
_UNSTAMPED_DELAY = 0.1  # s that a sample may be older than its `age` says
_MEMORY = 1.5  # s of the hand's poses
_MOST_AVERAGED, _ENOUGH = 20, 8  # samples
_STILL = 0.0015  # m that a hand at rest may move
_ON_TABLE = 0.02  # m above its resting height, within which a free object lies on the table
_FIT, _PRESSED = 0.003, 0.0005  # m: between the opening and the object's width; and the target
_LEAST_WIDTH = 0.75  # of the YAML's, for an object that is soft or was measured badly
_GRIP_TIME = 0.04  # s for which the opening must have been steady
_SAFE_DROP = 0.005  # m, for a gripper of full size
_PLAY = 0.003  # m, for that gripper, between the tracker's and the joints' height of the object
_TIPPED = math.radians(15)


def upright(orientation: np.ndarray, half_size: np.ndarray) -> tuple[float, bool]:
    """An object's yaw, and whether it stands as it should, for a quaternion (x, y, z, w).

    Faces of the same size count alike: a cube on its side stands, with its axes renamed.
    """
    axes = np.empty(9)
    mujoco.mju_quat2Mat(axes, orientation[[3, 0, 1, 2]])
    up = int(np.abs(axes[6:]).argmax())
    forward = min({0, 1, 2} - {up}, key=lambda axis: (half_size[axis] != half_size[0], axis))
    return math.atan2(axes[3 + forward], axes[forward]), bool(half_size[up] == half_size[2])


def nearest_yaw(turn: float, symmetry: int) -> float:
    """The least turn that has the same effect on an object of that symmetry."""
    return math.remainder(turn, math.tau / symmetry) if symmetry else 0.0


def _in_hand(pose: np.ndarray, hand: Hand) -> np.ndarray:
    """A pose (4,) in the frame of a hand that points down, from its tool point."""
    return np.append((pose[:3] - hand.point) @ hand.axes, pose[3] - hand.yaw)


class ObjectEstimator:
    """A filter of the object's x, y, z and yaw, with detectors of a grasp and of a jump.

    A free object that nothing disturbs is averaged over many samples. A held one moves with the
    hand, and samples correct its place there. But it is never taken to be down on the table until
    the hand is as low as it was at the grasp, or is stopped where the tracker has the object down.
    """

    def __init__(self, robot: TabletopRobot) -> None:
        self._robot, self._half, self._resting = (
            robot,
            robot.object_half_size,
            robot.features[2].lower,
        )
        self._safe_drop, self._play = _SAFE_DROP * robot.scale, _PLAY * robot.scale
        self.pose: np.ndarray | None = None
        """(4,) the estimate. None before the first sample."""
        self.sample: np.ndarray | None = None
        """(4,) the latest sample."""
        self.measured_at = -math.inf
        """The time at which that was measured."""
        self.known_at = -math.inf
        """That time, or the last at which the object was held, if that is later."""
        self.standing = True
        """Whether the object has the right face up."""
        self.tipped = False
        """Whether it leans too far to be resting on a face."""
        self.problem = ""
        """Why the latest sample cannot be used, if so."""
        self.grasp: np.ndarray | None = None
        """(4,) a held object's centre and yaw in the hand frame, from the tool point."""
        self._last: tuple[list[float], float] = [], math.inf
        self._frozen = False
        """Whether the tracker still repeats the pose from which the object was carried away."""
        self._height_error, self._rested = 0.0, 0
        """The tracker's mean error in z, and the number of samples that give it."""
        self._grasp_height, self._drift = 0.0, 0.0
        """The object's z in the hand frame at the grasp, and the change in that error since."""
        self._averaged, self._grasp_width, self._jumped_at = 0, 0.0, 0.0
        self._settling: deque[tuple[float, np.ndarray]] = deque()
        self._pushes: deque[tuple[float, np.ndarray]] = deque(maxlen=1000)
        self._hands: deque[tuple[float, Hand]] = deque()

    @property
    def held(self) -> bool:
        """Whether the object is between the fingers."""
        return self.grasp is not None

    @property
    def settled(self) -> bool:
        """Whether the pose has settled since its last jump."""
        return not self._settling

    @property
    def unsettled_for(self) -> float:
        """The seconds for which the pose has not settled since a jump."""
        return self.measured_at - self._jumped_at if self._settling else 0.0

    @property
    def lift(self) -> float:
        """The object's height over the table, in metres."""
        return 0.0 if self.pose is None else float(self.pose[2] - self._resting)

    @property
    def would_fall(self) -> bool:
        """Whether the object is held too high to be let go."""
        return self.held and self._in_air

    @property
    def doubt(self) -> float:
        """The metres by which a held object may be lower than the estimate has it."""
        if self.grasp is None:
            return 0.0
        return max(float(self.grasp[2] - self._grasp_height) - self._play, -self._drift, 0.0)

    @property
    def at_rest(self) -> bool:
        """Whether the object has been still for long enough to trust the estimate."""
        if not self.held:
            return self.settled and self._averaged >= _ENOUGH
        now = self._hands[-1][0]
        trusted = self._averaged >= _ENOUGH or now - self.measured_at > _SETTLING_TIME
        return self.settled and trusted and self._travel(now - _SETTLING_TIME) < _STILL

    def update(
        self,
        time: float,
        hand: Hand,
        target_width: float | None,
        gap: float,
        given: ObjectPose | None,
    ) -> None:
        """Take one tick's measurements.

        Args:
            time: In seconds.
            hand: The gripper, as measured.
            target_width: The opening that the gripper was told to have, if that is known.
            gap: The distance from the fingers to the object, in metres.
            given: The tracker's latest sample, new or not.
        """
        self._hands.append((time, hand))
        while self._hands[0][0] < time - _MEMORY:
            self._hands.popleft()
        self._watch_grasp(time, hand, target_width)
        self._carry(hand)
        before = self.measured_at
        if self.held and target_width is None:  # only fingers that squeeze can tell who is right
            self._jumped_at = before
        if given is not None and self._read(time, given):
            travel = self._travel((self.measured_at if self.held else before) - _UNSTAMPED_DELAY)
            if self.pose is not None and gap > _FIT:
                self._calibrate_height()
            self._take(hand, travel, gap < _MOVED and travel > _STILL)
            if self._in_air and not self.held:  # after a restart, before a policy lets go
                self._watch_grasp(time, hand, target_width)
            self._carry(hand)
        elif self.held and time - self.measured_at > 2 * _SETTLING_TIME:
            self._settling.clear()  # it is hidden again, and the fingers still feel it

    def push(self, shift: np.ndarray) -> None:
        """Move the estimate of a free object by (3,) metres, as a finger has just done."""
        assert self.pose is not None
        self._pushes.append((self._hands[-1][0], np.append(shift, 0)))
        self.pose = self.pose + self._pushes[-1][1]

    def touch_down(self) -> None:
        """Take note that the arm cannot get any lower, which tells a slip from a drift."""
        if self.grasp is None or not self._in_air:
            return
        if self.lift + self._grasp_height - self.grasp[2] < self._safe_drop:
            self._distrust_height(self.grasp)
        elif abs(self.lift + self._drift) < self._safe_drop:  # the tracker was right
            self.grasp[2] = self._grasp_height = self.grasp[2] - self.lift
            self._add_drift(-self._drift)
        self._carry(self._hands[-1][1])

    @property
    def _in_air(self) -> bool:
        return self.lift > self._safe_drop

    def _read(self, time: float, given: ObjectPose) -> bool:
        """Keep a sample, and return whether it is new and usable."""
        values = [*np.ravel(given.position).tolist(), *np.ravel(given.orientation).tolist()]
        (last, age), self._last = self._last, (values, given.age)
        repeated = values == last
        if repeated and self.held and self.pose is not None:
            self._frozen |= math.dist(values[:3], self.pose[:3]) > _JUMP
        self._frozen &= repeated
        if repeated and (given.age > age or self.held or self._frozen):
            return False
        try:
            position = as_vector(given.position, "the object's pose")
            orientation = as_quaternion(given.orientation, "the object's pose")
            if not math.isfinite(given.age):
                raise InputError("the age of the object's pose is not finite")
        except InputError as error:
            self.problem = str(error)
            return False
        self.problem, (yaw, self.standing) = "", upright(orientation, self._half)
        x, y, z, w = orientation.tolist()
        ups = abs(1 - 2 * (x * x + y * y)), 2 * abs(x * z - w * y), 2 * abs(y * z + w * x)
        if self._robot.object_shape == "cylinder":
            self.standing = ups[0] > math.sqrt(0.5)
        self.tipped = not self.standing or max(ups) < math.cos(_TIPPED)
        self.sample, self.measured_at = np.append(position, yaw), time - max(given.age, 0.0)
        self.sample[2] -= self._height_error
        self.known_at = max(self.known_at, self.measured_at)
        return True

    def _calibrate_height(self) -> None:
        """Learn the tracker's error in z. Left in, it would have the object let go in the air."""
        assert self.sample is not None
        error = self.sample[2] + self._height_error - self._resting  # as the tracker gave it
        if self.settled and self.standing and abs(error) < _ON_TABLE:
            self._rested = min(self._rested + 1, 2 * _MOST_AVERAGED)
            self._height_error += (error - self._height_error) / self._rested

    def _take(self, hand: Hand, travel: float, disturbed: bool) -> None:
        sample = self.sample
        assert sample is not None
        if self.pose is None:
            return self._restart(sample, 1)
        while self._pushes and self._pushes[0][0] <= self.measured_at:
            self._pushes.popleft()
        if not (self.held or self._settling):  # the sample has not seen the latest pushes
            sample = sum((shift for _, shift in self._pushes), sample)
        error = self._difference(sample, self.pose)
        distance, turn = math.hypot(*error[: 3 if self.held else 2]), abs(error[3])
        jumped = (
            max(distance, abs(error[2]) - _ON_TABLE) > _JUMP + travel
            or turn > _TURN_JUMP + travel / self._half[:2].min()
        )
        if jumped or self._settling:
            return self._settle(sample, hand)
        if self.grasp is not None:
            return self._correct_grasp(sample, travel)
        restart = disturbed or distance > _MOVED or turn > _TURNED
        self._averaged = 2 if restart else min(self._averaged + 1, _MOST_AVERAGED)
        return self._restart(sample - error * (1 - 1 / self._averaged), self._averaged)

    def _correct_grasp(self, sample: np.ndarray, travel: float) -> None:
        """Average the object's place in the hand. A sample of a moving hand counts for less."""
        hand = self._hand_at(self.measured_at)
        assert self.grasp is not None
        if hand.points_down:
            most = _MOST_AVERAGED if travel < 2 * _STILL else 2
            self._averaged = min(self._averaged + 1, most)
            error = self._difference(_in_hand(sample, hand), self.grasp)
            if self._drift:  # no sample's height is trusted now
                self._add_drift(error[2] / _ENOUGH)
                error[2] = 0.0
            # Its height is known better from where it stood when it was grasped.
            error[2] *= 1 if abs(error[2]) > _MOVED else self._averaged / _MOST_AVERAGED
            error[2] *= travel < _MOVED  # a tracker may be later than it says
            self.grasp += error / (self._averaged + travel / _DRIFT)

    def _settle(self, sample: np.ndarray, hand: Hand) -> None:
        """Collect samples after a jump, until those of a short time agree."""
        window = self._settling
        self._jumped_at = self._jumped_at if window else self.measured_at
        window.append((self.measured_at, sample))
        while len(window) > _SETTLING_SAMPLES and window[1][0] <= window[-1][0] - _SETTLING_TIME:
            window.popleft()
        if len(window) < _SETTLING_SAMPLES or window[-1][0] - window[0][0] < _SETTLING_TIME:
            return
        offsets = np.array([self._difference(other, sample) for _, other in window])
        lengths = offsets * [1, 1, 1, self._half[:2].max()]
        early, late = (part.mean(0) for part in np.array_split(lengths, 2))
        if np.abs(late - early).max() < _DRIFT and np.ptp(lengths, axis=0).max() < _JUMP:
            pose, count = sample + offsets.mean(0), len(window)
            in_hand = self.held and self._is_between_fingers(pose, hand)
            if self.would_fall and not in_hand:
                return  # the fingers still feel it, so the tracker is wrong
            window.clear()
            if not in_hand:
                self.grasp = None
                self._restart(pose, count)
            elif self.pose is not None and math.dist(pose[:3], self.pose[:3]) > _MOVED:
                self._hold(pose, hand)

    def _restart(self, pose: np.ndarray, averaged: int) -> None:
        self.pose, self._averaged = pose.copy(), averaged
        assert self.sample is not None
        if abs(self.sample[2] - self._resting) < _ON_TABLE:
            self.pose[2] = self._resting

    def _difference(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        difference = first - second
        difference[3] = nearest_yaw(difference[3], self._robot.symmetry)
        return difference

    def _hand_at(self, time: float) -> Hand:
        earlier = (hand for when, hand in reversed(self._hands) if when <= time + 1e-6)
        return next(earlier, self._hands[0][1])

    def _travel(self, since: float) -> float:
        """About how far a fingertip has moved since that time, in metres."""
        now, then = self._hands[-1][1], self._hand_at(since)
        swing = math.dist(now.axes[:, 1], then.axes[:, 1]) * self._robot.max_width
        return math.dist(now.point, then.point) + (swing + abs(now.width - then.width)) / 2

    def _watch_grasp(self, time: float, hand: Hand, target: float | None) -> None:
        """A grasp begins when the fingers have stopped on the object, and ends when they part."""
        narrowest, widest = 2 * _LEAST_WIDTH * self._half[:2].min(), 2 * math.hypot(*self._half[:2])
        if self.grasp is not None:
            self.known_at = time
            if not narrowest - _FIT < hand.width < self._grasp_width + _FIT / 2:
                self.grasp, self._averaged = None, 1
            elif hand.width < self._grasp_width - _FIT / 2:  # it is turning between the pads
                self._grasp_width, self._averaged = hand.width, 1
            return
        if self.pose is None or not self.settled or not hand.points_down:
            return
        if not narrowest - _FIT < hand.width < widest + _FIT:
            return
        if abs(self._hand_at(time - _GRIP_TIME).width - hand.width) > _PRESSED:
            return
        if target is None:
            twist = self.pose[3] - hand.yaw if self._robot.symmetry else 0.0
            extent = 2 * self._half[:2] @ np.abs([math.sin(twist), math.cos(twist)])
            squeezing = hand.width < extent + _FIT
        else:
            squeezing = target < hand.width - _PRESSED
        if (squeezing or self._in_air) and self._is_between_fingers(self.pose, hand):
            self._hold(self.pose, hand)

    def _is_between_fingers(self, pose: np.ndarray, hand: Hand) -> bool:
        along, across, up, _ = _in_hand(pose, hand)
        reach = math.hypot(*self._half[:2]) + self._robot.finger_half_size[0]
        free = 2 * self._robot.finger_half_size[2]
        return bool(
            abs(along) < reach
            and abs(across) < hand.width / 2
            and -self._half[2] - _MOVED < up < free
        )

    def _hold(self, pose: np.ndarray, hand: Hand) -> None:
        """Fix the object in the hand. The pads centre it, and turn a box's faces to their own."""
        grasp = _in_hand(pose, hand)
        quarters = round(grasp[3] / (math.pi / 2))
        if self._robot.symmetry and abs(hand.width - 2 * self._half[1 - quarters % 2]) < _FIT / 2:
            grasp[3] = quarters * math.pi / 2
        grasp[1] = 0
        if not self.held:
            self._grasp_height, self._drift = grasp[2], 0.0
        self.grasp, self._grasp_width, self._averaged = grasp, hand.width, 1

    def _distrust_height(self, grasp: np.ndarray) -> None:
        """Go back to the object's height in the hand at the grasp, and blame the tracker."""
        self._add_drift(float(grasp[2] - self._grasp_height))
        grasp[2] = self._grasp_height

    def _add_drift(self, change: float) -> None:
        self._height_error, self._rested = self._height_error + change, 0
        self._drift += change

    def _carry(self, hand: Hand) -> None:
        if (grasp := self.grasp) is None:
            return
        if hand.points_down:  # the table pushes the object up between the fingers
            self._grasp_height = max(self._grasp_height, self._resting - hand.point[2])
        yaw = heading_of(hand.axes @ axes_at(grasp[3]))
        self.pose = np.append(hand.point + hand.axes @ grasp[:3], yaw)
        slip = hand.axes[2, 2] * (self._grasp_height - grasp[2])
        if not self._in_air and self.lift + slip > self._safe_drop + self._play:
            self._distrust_height(grasp)
            self.pose[:3] = hand.point + hand.axes @ grasp[:3]
