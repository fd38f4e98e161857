"""`zs-robot export`."""

from zs_robot.errors import InputError


def export() -> None:
    """Write a model as ONNX."""
    raise InputError("this command is not built yet")
