"""The controller of each kind of robot."""

from zs_robot.control.arm_controller import ArmController
from zs_robot.control.controller import Controller
from zs_robot.control.mobile.controller import MobileController
from zs_robot.control.settings import Settings
from zs_robot.model.folder import Model
from zs_robot.robots.arm import Arm
from zs_robot.tasks.inference import Inference
from zs_robot.tasks.interpreter import Interpreter
from zs_robot.tasks.mobile.interpreter import MobileInterpreter
from zs_robot.tasks.protocols import Interprets


def controller_of(model: Model, settings: Settings) -> Controller:
    """A new one."""
    kind = ArmController if isinstance(model.robot, Arm) else MobileController
    return kind(model, settings)


def interpreter_of(model: Model) -> Interprets:
    """One like that of the model's controller, for another process."""
    if isinstance(model.robot, Arm):
        return Interpreter(Inference(model.networks().backward), model.robot.description.workspace)
    return MobileInterpreter()
