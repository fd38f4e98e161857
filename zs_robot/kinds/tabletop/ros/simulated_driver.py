"""The topics of a simulated arm, gripper and tracker, in `zs_sim`."""

from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.time import Time
from std_msgs.msg import Float64MultiArray, Header

from zs_robot.errors import InputError
from zs_robot.kinds.arm.ros import broadcast_joints
from zs_robot.kinds.tabletop.messages import Command
from zs_robot.kinds.tabletop.robot import TabletopRobot
from zs_robot.kinds.tabletop.ros.driver import GRIPPER_COMMANDS
from zs_robot.kinds.tabletop.ros.object_pose import OBJECT_POSE
from zs_robot.kinds.tabletop.sim import Simulation
from zs_robot.kinds.tabletop.tracking import upright
from zs_robot.ros import outgoing, topics
from zs_robot.ros.messages.frames import UNMOVED, name_of
from zs_robot.ros.parameters import SimParameters
from zs_robot.ros.sim_node import finite_command
from zs_robot.tasks.types import Goal

PLACE_OBJECT = "zs_sim/place_object"
"""The topic of PoseStamped messages, at whose x, y and yaw the simulated object is put down."""
_POLLS = 4  # for each of the tracker's samples, so that they are published promptly


class SimulatedDriver:
    """A joint state broadcaster, two forward position controllers, and a noisy, late tracker."""

    def __init__(self, node: Node, robot: TabletopRobot, settings: SimParameters) -> None:
        self._robot, self._simulation = robot, Simulation(robot, settings.start)
        self._poses = node.create_publisher(PoseStamped, OBJECT_POSE, topics.RELIABLE)
        self._published: object = None
        clock = broadcast_joints(node, self._simulation, list(robot.joints), settings)
        period = 1 / (_POLLS * self._simulation.tracker.rate)
        clock.every(period, self._publish_pose, robot.description.base_frame)
        clock.subscribe_to_commands(Float64MultiArray, topics.COMMANDS, self._arm_command)
        clock.subscribe_to_commands(Float64MultiArray, GRIPPER_COMMANDS, self._gripper_command)
        clock.subscribe_to_commands(PoseStamped, PLACE_OBJECT, self._place)

    def _publish_pose(self, header: Header) -> None:
        """Publish the tracker's sample if it is new, stamped with the time of its measurement."""
        if (sample := self._simulation.sample) is not self._published:
            self._published, (measured, pose) = sample, sample
            age = round(1e9 * (self._simulation.time - measured))
            stamp = max(Time.from_msg(header.stamp).nanoseconds - age, 0)
            _, message = outgoing.task_message(Goal(pose.position, pose.orientation))
            message.header = Header(
                stamp=Time(nanoseconds=stamp).to_msg(), frame_id=header.frame_id
            )
            self._poses.publish(message)

    def _arm_command(self, message: Float64MultiArray) -> Command:
        return Command(finite_command(message.data, len(self._robot.description.joints)))

    def _gripper_command(self, message: Float64MultiArray) -> Command:
        return Command(self._simulation.data.ctrl[:-1], finite_command(message.data, 1)[0])

    def _place(self, message: PoseStamped) -> None:
        base, pose = self._robot.description.base_frame, message.pose
        if name_of(message.header) not in ("", base):
            raise InputError(f"{PLACE_OBJECT} must be in the frame {base}")
        turn = UNMOVED.quaternion(pose.orientation, PLACE_OBJECT)
        yaw, _ = upright(turn, self._robot.object_half_size)
        self._simulation.place(pose.position.x, pose.position.y, yaw)
