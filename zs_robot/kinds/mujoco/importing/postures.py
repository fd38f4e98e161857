"""The joint positions in which a legged robot stands and lies."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from zs_robot.errors import InputError
from zs_robot.kinds.mujoco.importing.skeleton import PARALLEL, Leg, Skeleton

_STANDING, _LYING = 0.71, 0.24  # of a leg's length, from hip to foot, as on a Go2
_SPRAWL = 0.35  # of a sprawling leg's length, by which its foot is beside its last joint
_MARGINS = (0.15, 0.03)  # of a range, at most in rad, that standing and lying keep from its ends
_UNEVEN = 0.03  # of a leg's length, between the heights of standing feet
_BENT = 0.15  # rad: a knee that is bent so far at zero shows which way its maker bends it
_REGULARISATION = 1e-3


class Postures(NamedTuple):
    """Joint positions (legs, joints of a leg), in rad."""

    home: np.ndarray
    rest: np.ndarray


def postures(skeleton: Skeleton, shift: float = 0.0) -> Postures:
    """Standing and lying, with the feet ahead of the hips by `shift` times a leg's length."""
    legs = skeleton.legs
    length = min(_length(leg) for leg in legs)
    hips = np.mean([leg.joints[leg.bending[0]].anchor[2] - leg.radius for leg in legs])
    standing = hips - _STANDING * length
    home = np.array([_stand(leg, standing, shift * length) for leg in legs])
    soles = skeleton.soles(home)[:, 2]
    if np.ptp(soles) > _UNEVEN * length or soles.max() > hips - 2 * _LYING * length:
        raise InputError(
            "within its joints' limits, its feet cannot all reach a level floor under it: check "
            "the limits and the axes, or give --tip if it has no legs"
        )
    belly = skeleton.trunk.points[:, 2].min()
    lying = max(min(hips - _LYING * length, belly), (hips + standing - _LYING * length) / 2)
    pairs = zip(legs, home, strict=True)
    rest = [_reach(leg, lying, 0.0, pose, _MARGINS[1])[0] for leg, pose in pairs]
    return Postures(home.round(3) + 0.0, np.round(rest, 3) + 0.0)


def _length(leg: Leg) -> float:
    """The length in metres of the part of a leg that folds."""
    points = np.array([*(leg.joints[index].anchor for index in leg.bending), leg.foot])
    steps = np.cross(np.diff(points, axis=0), leg.joints[-1].axis)
    return float(np.linalg.norm(steps, axis=1).sum())


def _sprawls(leg: Leg) -> bool:
    """Whether a leg sticks out sideways and swings about a vertical axis, as an insect's does."""
    return bool(abs(leg.joints[0].axis[2]) > PARALLEL > abs(leg.joints[-1].axis[1]))


def _stand(leg: Leg, floor: float, ahead: float) -> np.ndarray:
    """The pose with the foot on the floor, and the knee bent the usual way if it can be."""
    zero = np.zeros(len(leg.joints))
    side = _knee_side(leg, zero)
    if abs(side) < np.sin(_BENT):  # knees point inwards; a biped's point backwards
        side = -1 if leg.joints[0].anchor[0] > -_UNEVEN * _length(leg) else 1

    def cost(solution: tuple[np.ndarray, float]) -> float:
        pose, miss = solution
        if _sprawls(leg):
            wrong = -leg.points(pose)[-2, 2] / _length(leg)
        else:
            wrong = side * _knee_side(leg, pose) < 0
        return float(20 * miss + wrong + 0.01 * np.abs(pose).sum())

    starts = np.zeros((4, len(zero)))
    for start, (hip, knee) in zip(starts, itertools.product((-0.8, 0.8), (-1.5, 1.5)), strict=True):
        start[leg.bending[0]], start[-1] = hip, knee
    return min((_reach(leg, floor, ahead, start, _MARGINS[0]) for start in starts), key=cost)[0]


def _knee_side(leg: Leg, pose: np.ndarray) -> float:
    """The sine of the knee's bend: positive if the knee points forward from a hanging leg."""
    hip, knee, foot = leg.points(pose)[[leg.bending[0], leg.bending[:2][-1], -1]][:, ::2]
    upper, lower = complex(*(knee - hip)), complex(*(foot - knee))
    return float(np.sin(np.angle(upper * lower.conjugate())))


def _reach(
    leg: Leg, floor: float, ahead: float, start: np.ndarray, margin: float
) -> tuple[np.ndarray, float]:
    """The pose near `start` with the foot on the floor, and its miss in leg lengths."""
    lower, upper = np.array([joint.range for joint in leg.joints], float).T
    margins = margin * (upper - lower).clip(max=1)
    lower, upper = lower + margins, upper - margins
    pose, bending, length = start.clip(lower, upper), leg.bending, _length(leg)
    hip, axis = leg.joints[bending[0]].anchor, leg.joints[-1].axis
    target = np.array([hip[0] + ahead, hip[1], floor + leg.radius])
    if _sprawls(leg):
        outwards = (leg.joints[-1].anchor - leg.joints[0].anchor) * [1, 1, 0]
        target += (1 + len(bending)) / 2 * _SPRAWL * length * outwards / np.linalg.norm(outwards)
    first = pose[bending]

    def errors(angles: np.ndarray) -> np.ndarray:
        pose[bending] = angles
        miss = (leg.points(pose)[-1] - target) / length
        return np.append(miss - (miss @ axis) * axis, _REGULARISATION * (angles - first))

    bounds = (lower[bending], upper[bending])
    best = least_squares(errors, first, bounds=bounds, method="dogbox", max_nfev=60).x
    miss = float(np.linalg.norm(errors(best)[:3]))
    return pose, miss
