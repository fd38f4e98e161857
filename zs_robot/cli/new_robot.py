"""`zs-robot new-robot`."""

from zs_robot.errors import InputError


def new_robot() -> None:
    """Describe an arm from its URDF or MJCF."""
    raise InputError("this command is not built yet")
