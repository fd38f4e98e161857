"""The keys of every robot's YAML file, and a check that its values are in SI units."""

import math
from pathlib import Path
from typing import ClassVar

from pydantic import PositiveFloat

from zs_robot.errors import InputError
from zs_robot.schema import Schema

TIMEOUT_BOUNDS: dict[str, tuple[float, str]] = {
    **{f"timeouts.{key}": (10, "s") for key in ("joint_states", "odom", "scan", "estop")},
    **{f"timeouts.{key}": (60, "s") for key in ("transforms", "obstacles")},
}
_DERIVATIVES = {
    "joint_speed": "joint_acceleration",
    "joint_acceleration": "joint_jerk",
    "speed": "acceleration",
    "reverse_speed": "acceleration",
    "turn_speed": "turn_acceleration",
}
_MAX_RAMP = 5.0  # s from a limit down to zero, at the limit of its derivative


class RobotConfig(Schema):
    """The keys that every robot's YAML file has. Each kind adds its own in a subclass."""

    unit_bounds: ClassVar[dict[str, tuple[float, str]]] = {}
    """The largest plausible magnitude, and the unit, of a key or of all the keys under it."""

    name: str
    kind: str
    mjcf: str
    """The path of the MJCF, relative to the YAML file."""
    rate: PositiveFloat
    """The control rate, in Hz."""


def check_units(description: RobotConfig, source: str | Path) -> None:
    """Refuse values too large to be in SI units, and limits too small for the robot to brake.

    This is no part of the schema, because a stored model must open whatever its robot's limits are.
    """
    bounds, values = description.unit_bounds, description.model_dump()
    for key, value in _numbers(values, ""):
        largest, unit = bounds.get(key) or bounds.get(key.partition(".")[0], (math.inf, ""))
        if abs(value) > largest:
            raise InputError(
                f"{source}: {key}: {value:g} {unit} is beyond the bound of {largest:g} {unit}: "
                "the units are metres, radians and seconds"
            )
    limits = values.get("limits", {})
    for key, derivative in _DERIVATIVES.items():
        if {key, derivative} <= set(limits) and limits[derivative] < limits[key] / _MAX_RAMP:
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
