"""An arm's ROS adapter: its ros2_control driver, a simulated one, and the checks of `doctor`."""

from collections.abc import Sequence
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, Header

from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.arm.ros.checks import ArmChecks
from zs_robot.kinds.arm.ros.driver import ArmDriver
from zs_robot.kinds.arm.sim import Simulation
from zs_robot.ros import topics
from zs_robot.ros.adapter import RosAdapter
from zs_robot.ros.messages.frames import RobotFrames
from zs_robot.ros.parameters import SimParameters
from zs_robot.ros.sim_node import RealTime, finite_command

_STATE_RATE = 250.0  # Hz


def frames_of(arm: Arm) -> RobotFrames:
    """The frames that are fixed in an arm's base."""
    description = arm.description
    return RobotFrames(description.base_frame, arm.fixed_frames, description.timeouts.transforms)


def broadcast_joints(
    node: Node, simulation: Any, joints: Sequence[str], settings: SimParameters
) -> RealTime:
    """Run a simulation in real time, and stand in for its joint state broadcaster."""
    states = node.create_publisher(JointState, topics.JOINT_STATES, topics.RELIABLE)

    def publish(header: Header) -> None:
        position, velocity = simulation.positions.tolist(), simulation.velocities.tolist()
        states.publish(JointState(header=header, name=joints, position=position, velocity=velocity))

    clock = RealTime(node, simulation)
    clock.every(1 / (settings.rate or _STATE_RATE), publish)
    return clock


def _simulate(node: Node, arm: Arm, settings: SimParameters) -> None:
    """Stand in for a joint state broadcaster and a forward position controller."""
    joints = list(arm.description.joints)
    clock = broadcast_joints(node, Simulation(arm, settings.start), joints, settings)
    clock.subscribe_to_commands(
        Float64MultiArray, topics.COMMANDS, lambda m: finite_command(m.data, len(joints))
    )


ADAPTER = RosAdapter(frames_of, ArmDriver, _simulate, ArmChecks)
