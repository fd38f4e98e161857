"""The ROS adapter of the kind `mujoco`: its driver, a simulated one, and the doctor's checks."""

from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.kinds.mujoco.ros.checks import MujocoChecks
from zs_robot.kinds.mujoco.ros.driver import BODY_FRAME, ODOM_FRAME, MujocoDriver
from zs_robot.kinds.mujoco.ros.simulated_driver import SimulatedDriver
from zs_robot.kinds.mujoco.unitree import node as unitree
from zs_robot.ros.adapter import RosAdapter
from zs_robot.ros.messages.frames import UNMOVED, RobotFrames

_PATH_SPEED = 0.5  # m/s, for a robot of a Go2's size


def _frames(robot: MujocoRobot) -> RobotFrames:
    if not robot.floating:
        return RobotFrames(BODY_FRAME, {BODY_FRAME: UNMOVED})
    return RobotFrames(
        ODOM_FRAME,
        {ODOM_FRAME: UNMOVED},
        body=BODY_FRAME,
        mounted={BODY_FRAME: UNMOVED},
        scan=BODY_FRAME,
    )


ADAPTER = RosAdapter(
    _frames,
    MujocoDriver,
    SimulatedDriver,
    MujocoChecks,
    path_speed=lambda robot: _PATH_SPEED * robot.size**0.5,
    nodes={"unitree": unitree.main},
)
