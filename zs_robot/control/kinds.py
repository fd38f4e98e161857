"""The controller of each kind of robot."""

from zs_robot.control.arm_controller import ArmController
from zs_robot.control.controller import Controller
from zs_robot.control.settings import Settings
from zs_robot.model.folder import Model


def controller_of(model: Model, settings: Settings) -> Controller:
    """A new one."""
    return ArmController(model, settings)
