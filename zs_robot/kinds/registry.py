"""The registry of the kinds of robot: the only way from the core to a kind.

A kind is a package with one module for each part below. A part is imported when it is first
asked for, so that a controller loads no torch, and training no ROS. The layer that uses a part
defines the protocol that it must meet.
"""

import importlib
import importlib.util
from typing import Any, Literal

from zs_robot.errors import InputError

Part = Literal[
    "robot",
    "networks",
    "control",
    "training",
    "evaluation",
    "export",
    "importing",
    "ros",
    "view",
    "tour",
    "imitation",
]

DEFAULT = "arm"
"""The kind of a robot whose YAML file names none."""

_PACKAGES = {
    "arm": "zs_robot.kinds.arm",
    "differential_base": "zs_robot.kinds.diff_drive",
    "mujoco": "zs_robot.kinds.mujoco",
    "tabletop": "zs_robot.kinds.tabletop",
}


def names() -> tuple[str, ...]:
    """The kinds, as the key `kind` of a robot's YAML file names them."""
    return tuple(_PACKAGES)


def register(kind: str, package: str) -> None:
    """Add a kind, whose parts are the modules or attributes of the package of that name."""
    _PACKAGES[kind] = package


def has_part(kind: str, name: Part) -> bool:
    """Whether a kind has a part. Only `robot`, `networks` and `control` are needed to run it."""
    if kind not in _PACKAGES:
        raise InputError(f"there is no kind of robot '{kind}': use {', '.join(_PACKAGES)}")
    package = importlib.import_module(_PACKAGES[kind])
    if hasattr(package, name):
        return True
    return hasattr(package, "__path__") and bool(
        importlib.util.find_spec(f".{name}", package.__name__)
    )


def part(kind: str, name: Part) -> Any:
    """One part of a kind. A part that the kind lacks is refused."""
    if not has_part(kind, name):
        raise InputError(f"a robot of the kind '{kind}' has no support for {name}")
    package = importlib.import_module(_PACKAGES[kind])
    return getattr(package, name, None) or importlib.import_module(f".{name}", package.__name__)
