"""The controller of each kind of robot."""

from zs_robot.control.controller import Controller
from zs_robot.control.settings import Settings
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.control import ArmController
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.arm.tasks.encoder import ArmTaskEncoder
from zs_robot.kinds.diff_drive.control import MobileController
from zs_robot.kinds.diff_drive.tasks.encoder import MobileTaskEncoder
from zs_robot.reaching.tasks.inference import Inference
from zs_robot.reaching.tasks.protocols import TaskEncoder


def controller_of(model: Model, settings: Settings) -> Controller:
    """A new one."""
    kind = ArmController if isinstance(model.robot, Arm) else MobileController
    return kind(model, settings)


def task_encoder_of(model: Model) -> TaskEncoder:
    """One like that of the model's controller, for another process."""
    if isinstance(model.robot, Arm):
        return ArmTaskEncoder(
            Inference(model.networks().backward), model.robot.description.workspace
        )
    return MobileTaskEncoder()
