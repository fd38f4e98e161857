"""`zs-robot reproduce`."""

from zs_robot.errors import InputError


def reproduce() -> None:
    """Run a published experiment."""
    raise InputError("this command is not built yet")
