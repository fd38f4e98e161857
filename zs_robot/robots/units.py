"""Plausibility checks that catch degrees, millimetres and milliseconds in a robot's YAML file.

They are no part of the schemas, because a stored model must open whatever its robot's limits are.
"""

import math
from pathlib import Path

from zs_robot.errors import InputError
from zs_robot.kinds.arm.config import Description
from zs_robot.kinds.diff_drive.config import MobileDescription

_TIMEOUTS = {
    **{f"timeouts.{key}": (10, "s") for key in ("joint_states", "odom", "scan", "estop")},
    **{f"timeouts.{key}": (60, "s") for key in ("transforms", "obstacles")},
}
_ARM: dict[str, tuple[float, str]] = {
    "limits.joint_speed": (math.tau, "rad/s"),
    "limits.joint_acceleration": (40, "rad/s²"),
    "limits.joint_jerk": (10_000, "rad/s³"),
    "limits.tool_speed": (4, "m/s"),
    "limits.clearance": (0.25, "m"),
    "limits.max_lead": (math.pi, "rad"),
    "workspace": (20, "m"),
    "table_height": (3, "m"),
    "tool": (2, "m"),
    **_TIMEOUTS,
}
"""The largest magnitude, and the unit, of a key or of all the keys under it."""
_BASE: dict[str, tuple[float, str]] = {
    "limits.speed": (4, "m/s"),
    "limits.reverse_speed": (4, "m/s"),
    "limits.turn_speed": (math.tau, "rad/s"),
    "limits.acceleration": (10, "m/s²"),
    "limits.turn_acceleration": (40, "rad/s²"),
    "limits.clearance": (0.75, "m"),
    "limits.reaction_time": (5, "s"),
    "track": (3, "m"),
    "wheel_radius": (1, "m"),
    "radius": (3, "m"),
    "height": (5, "m"),
    "window": (20, "m"),
    "driver.command_step": (0.5, "m/s"),
    "driver.min_range": (5, "m"),
    "driver.max_range": (300, "m"),
    **_TIMEOUTS,
}
_DERIVATIVES = {
    "joint_speed": "joint_acceleration",
    "joint_acceleration": "joint_jerk",
    "speed": "acceleration",
    "reverse_speed": "acceleration",
    "turn_speed": "turn_acceleration",
}
_MAX_RAMP = 5.0  # s from a limit down to zero, at the limit of its derivative


def check_units(description: Description | MobileDescription, source: str | Path) -> None:
    """Refuse values too large to be in SI units, and limits too small for the robot to brake."""
    bounds = _ARM if isinstance(description, Description) else _BASE
    for key, value in _numbers(description.model_dump(), ""):
        largest, unit = bounds.get(key) or bounds.get(key.partition(".")[0], (math.inf, ""))
        if abs(value) > largest:
            raise InputError(
                f"{source}: {key}: {value:g} {unit} is beyond the bound of {largest:g} {unit}: "
                "the units are metres, radians and seconds"
            )
    limits = description.limits.model_dump()
    for key, derivative in _DERIVATIVES.items():
        if key in limits and limits[derivative] < limits[key] / _MAX_RAMP:
            raise InputError(
                f"{source}: limits.{derivative}: {limits[derivative]:g} is too small to brake "
                f"with: for this {key} it must be at least {limits[key] / _MAX_RAMP:g}"
            )


def _numbers(values: object, key: str) -> list[tuple[str, float]]:
    """Each number in nested settings, with its dotted key."""
    if isinstance(values, dict):
        parts = [_numbers(value, f"{key}.{name}".lstrip(".")) for name, value in values.items()]
    elif isinstance(values, tuple):
        parts = [_numbers(value, key) for value in values]
    else:
        return [(key, values)] if isinstance(values, int | float) else []
    return [pair for part in parts for pair in part]
