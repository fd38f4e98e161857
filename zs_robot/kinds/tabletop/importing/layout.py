"""A working posture for an imported arm, and the area that it reaches with the tool down."""

import itertools

import numpy as np

from zs_robot.errors import InputError
from zs_robot.kinds.arm.geometry import Geometry
from zs_robot.kinds.tabletop.config import Area
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.kinds.tabletop.servo import ToolServo

_DISTANCES = (0.35, 0.4, 0.45, 0.5, 0.55)  # of the reach, from the shoulder to the area's middle
_HALF_SIDES = np.arange(0.3, 0.05, -0.015)  # of the reach
_LIFTS = (3.0, 1.5, 0.8)  # times the gripper's opening
_WORTH_LIFTING = 0.85  # of the largest area's side, that a higher lift must leave
_STARTS = 24


def find_layout(robot: TabletopRobot) -> tuple[tuple[float, ...], Area]:
    """A `home`, and the largest square area along the base's x axis that it serves."""
    search, reach = _Search(robot), robot.arm.reach
    shoulder, found = robot.description.workspace.centre[:2], []
    for lift, distance in itertools.product(robot.max_width * np.array(_LIFTS), _DISTANCES):
        middle = np.add(shoulder, [distance * reach, 0]).round(2)
        if (home := search.home(middle, lift)) is not None:
            halves = (
                half for half in reach * _HALF_SIDES if search.serves(home, middle, half, lift)
            )
            found += [(round(half, 3), lift, middle, home) for half in itertools.islice(halves, 1)]
    if not found:
        raise InputError(
            "the arm cannot point its gripper straight down at the table in front of it"
        )
    largest = max(half for half, *_ in found)
    half, lift, middle, home = max(
        (one for one in found if one[0] >= _WORTH_LIFTING * largest), key=lambda one: one[1::-1]
    )
    home[-1] = (robot.arm.lower[-1] + robot.arm.upper[-1]) / 2  # with room to turn either way
    lower, upper = (tuple((middle + side * half).round(3).tolist()) for side in (-1, 1))
    return tuple((home.round(3) + 0.0).tolist()), Area(
        lower=lower, upper=upper, lift=round(lift, 3)
    )


class _Search:
    def __init__(self, robot: TabletopRobot) -> None:
        self._robot, self._servo = robot, ToolServo(robot)
        self._geometry = Geometry(robot.arm, robot.description.limits.standoff)
        self._middle = (robot.arm.lower + robot.arm.upper) / 2
        self._half = np.minimum((robot.arm.upper - robot.arm.lower) / 2, np.pi)
        self._best: np.ndarray | None = None

    def home(self, middle: np.ndarray, lift: float) -> np.ndarray | None:
        """The posture above the area's middle that is farthest from the joints' limits."""
        height = self._robot.description.object.size[2] + lift / 2
        shares = np.random.default_rng(0).uniform(-0.6, 0.6, (_STARTS, len(self._half)))
        starts = self._middle + self._half * shares * (
            np.arange(len(self._half)) < len(self._half) - 1
        )
        postures = (
            self._posture(x, middle, height)
            for x in (starts if self._best is None else [self._best])
        )
        free = [posture for posture in postures if posture is not None]
        if free:
            self._best = min(free, key=lambda x: (((x - self._middle) / self._half) ** 2).sum())
        return self._best if free else None

    def serves(self, home: np.ndarray, middle: np.ndarray, half: float, lift: float) -> bool:
        """Whether the tool gets to the square's rim at full lift, and a little beyond it lower."""
        rim = [np.array(way) for way in itertools.product((1, -1, 0), (1, -1, 0)) if any(way)]
        low = 1.2 * self._robot.description.limits.standoff
        return all(
            self._posture(home, middle + way * extent, height) is not None
            for extent, height in ((half + self._robot.max_width / 4, low), (half, max(lift, low)))
            for way in rim
        )

    def _posture(self, start: np.ndarray, place: np.ndarray, height: float) -> np.ndarray | None:
        robot = self._robot
        point = np.append(place, robot.table_height + height)
        posture = self._servo.posture(start, point, robot.max_width / 2)
        least = 0.99 * robot.description.limits.standoff
        return (
            None
            if posture is None or self._geometry.place(posture).clearance() < least
            else posture
        )
