"""Servos, limits and features for a legged robot: a Go2's, scaled by dynamic similarity."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from zs_robot.kinds.mujoco.config import FeatureConfig, JointConfig, SafetyConfig, ServoConfig
from zs_robot.kinds.mujoco.importing.postures import Postures
from zs_robot.kinds.mujoco.importing.skeleton import Skeleton
from zs_robot.kinds.mujoco.robot import GO2_HEIGHT, GO2_MASS
from zs_robot.robots.importing.writing import rounded

# A Go2's figures, in SI units.
_KP, _KD = 25.0, 0.5
_ARMATURE, _DAMPING, _FRICTION = 0.01, 0.01, 0.2
_TORQUES, _SPEEDS = (23.7, 35.55), (30.1, 20.06)  # of a hip, and of a knee
_VX, _VY, _WZ = (-1.5, 3.4), 1.0, 2.5
_HEIGHTS, _NEUTRAL_HEIGHT, _FOOT_HEIGHT = (0.17, 0.38), 0.3, 0.25
_TILT, _STANCE = 0.45, (0.387, 0.284)  # the stance's length and width

_PLAUSIBLE = (0.15, 5.0)  # of the scaled limit: outside this, a file's limit is a placeholder
_ENDLESS, _PAST_REST = 6.2, 0.1  # rad
_SWINGS = (1.5, 1.1)  # rad each way from `home`, for a hip and a knee without end stops
_MAX_DAMPING = 100.0  # N·m·s/rad: the most that `safety` takes
_DUTY = 0.5  # the top speed, as a share of that at which the joints can sweep a foot
_NO_ABDUCTION = 0.25  # of the range of vy, for legs that cannot swing sideways


@dataclass(frozen=True)
class Scale:
    """A robot's quantities as multiples of a Go2's."""

    length: float
    mass: float
    """The mass that each leg carries."""

    @classmethod
    def of(cls, skeleton: Skeleton, height: float) -> "Scale":
        """The scale of a robot whose hips stand `height` metres high."""
        return cls(height / GO2_HEIGHT, skeleton.mass / GO2_MASS * 4 / len(skeleton.legs))

    @property
    def time(self) -> float:
        """Durations, which under the same gravity grow with the root of the length."""
        return self.length**0.5

    @property
    def torque(self) -> float:
        """Torques: weight times lever arm."""
        return self.mass * self.length

    def servo(self, stiffness: float) -> ServoConfig:
        """The gains. At a `stiffness` of 1, the robot sags by a Go2's share of its height."""
        kp, kd = _KP * self.torque * stiffness, _KD * self.torque * self.time * stiffness
        return ServoConfig(kp=rounded(kp), kd=rounded(kd))

    @property
    def safety(self) -> SafetyConfig:
        """Damping under which the robot sinks as gently as a Go2, and ramps that are no quicker."""
        go2 = SafetyConfig()
        return SafetyConfig(
            damping=min(rounded(go2.damping * self.torque * self.time), _MAX_DAMPING),
            stand_up_time=round(go2.stand_up_time * max(self.time, 1), 1),
            lie_down_time=round(go2.lie_down_time * max(self.time, 1), 1),
        )

    @property
    def drive(self) -> dict[str, float]:
        """The MJCF attributes of a joint's motor and gears."""
        return {
            "armature": rounded(_ARMATURE * self.torque * self.time**2),
            "damping": rounded(_DAMPING * self.torque * self.time),
            "frictionloss": rounded(_FRICTION * self.torque),
        }


def ranges_for(
    skeleton: Skeleton, stance: Postures, note: Callable[[str], None]
) -> dict[str, tuple[float, float]]:
    """The file's ranges. One of a full turn or more is narrowed, lest a leg strike the trunk."""
    ranges, narrowed = {}, []
    for leg, standing, lying in zip(skeleton.legs, *stance, strict=True):
        for joint, home, rest in zip(leg.joints, standing, lying, strict=True):
            assert joint.range
            lower, upper = joint.range
            if upper - lower > _ENDLESS:
                swing = _SWINGS[joint is leg.joints[-1]]
                lower = max(lower, min(home - swing, rest - _PAST_REST))
                upper = min(upper, max(home + swing, rest + _PAST_REST))
                narrowed.append(joint.name)
            ranges[joint.name] = lower, upper
    if narrowed:
        note(f"the file gives no end stops, so check the range for {_listed(narrowed, ranges)}")
    return ranges


def _listed(names: list[str], every: Collection[str]) -> str:
    return "every joint" if len(names) == len(every) else ", ".join(names)


def joints_for(
    skeleton: Skeleton, stance: Postures, scale: Scale, note: Callable[[str], None]
) -> dict[str, JointConfig]:
    """The file's limits where they are plausible, and scaled ones elsewhere."""
    joints, guessed = {}, {"torque": list[str](), "speed": list[str]()}
    for leg, standing, lying in zip(skeleton.legs, *stance, strict=True):
        for index, joint in enumerate(leg.joints):
            knee = index == len(leg.joints) - 1
            limits = {"torque": _TORQUES[knee] * scale.torque, "speed": _SPEEDS[knee] / scale.time}
            for key, given in (("torque", joint.effort), ("speed", joint.speed)):
                if given and _PLAUSIBLE[0] <= given / limits[key] <= _PLAUSIBLE[1]:
                    limits[key] = given
                else:
                    limits[key] = rounded(limits[key])
                    guessed[key].append(joint.name)
            joints[joint.name] = JointConfig(home=standing[index], rest=lying[index], **limits)
    for key, names in guessed.items():
        if names:
            which = _listed(names, joints)
            note(f"the file gives no plausible {key} limit, so check the one chosen, for {which}")
    return joints


def features_for(
    skeleton: Skeleton,
    feet: np.ndarray,
    lying_height: float,
    joints: dict[str, JointConfig],
    scale: Scale,
    note: Callable[[str], None],
) -> dict[str, FeatureConfig]:
    """A Go2's features, narrowed for slow or weak joints and widely spread `feet` (legs, 3)."""
    sweep = min(joint.speed for joint in joints.values()) * GO2_HEIGHT * scale.length
    knee = min(joints[leg.joints[-1].name].torque for leg in skeleton.legs)
    strength = min(knee / (_TORQUES[1] * scale.torque), 1)
    speed = min(scale.time * strength**0.5, _DUTY * sweep / _VX[1])
    sideways = _VY * speed
    if all(len(leg.bending) == len(leg.joints) for leg in skeleton.legs):
        note("its legs cannot swing sideways, so it will follow vy and wz poorly")
        sideways *= _NO_ABDUCTION
    stance = np.ptp(feet[:, :2], axis=0) / (scale.length * np.array(_STANCE))
    pitch, roll = _TILT / stance.clip(min=1)
    lowest, highest = scale.length * np.array(_HEIGHTS)
    neutral = scale.length * _NEUTRAL_HEIGHT
    return {
        "vx": _feature(speed * _VX[0], speed * _VX[1], 0),
        "vy": _feature(-sideways, sideways, 0),
        "wz": _feature(-_WZ * speed / scale.length, _WZ * speed / scale.length, 0),
        "height": _feature(min(max(lowest, lying_height), neutral), highest, neutral),
        "pitch": _feature(-pitch, pitch, 0),
        "roll": _feature(-roll, roll, 0),
    } | {f"{leg.name}_height": _feature(0, scale.length * _FOOT_HEIGHT) for leg in skeleton.legs}


def _feature(lower: float, upper: float, neutral: float | None = None) -> FeatureConfig:
    bounds = (round(lower, 3), round(upper, 3))
    return FeatureConfig(range=bounds, neutral=None if neutral is None else round(neutral, 3))
