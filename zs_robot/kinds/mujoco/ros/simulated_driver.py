"""A simulated MuJoCo robot, behind the topics of its driver. It starts at `rest`: lying."""

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Header

from zs_robot.errors import InputError
from zs_robot.kinds.mujoco.driver import Command
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.kinds.mujoco.ros.driver import BODY_FRAME, ODOM_FRAME
from zs_robot.kinds.mujoco.ros.lockstep import Lockstep
from zs_robot.kinds.mujoco.sim import Simulation
from zs_robot.ros import topics
from zs_robot.ros.outgoing import assign
from zs_robot.ros.parameters import SimParameters
from zs_robot.ros.reporting import key_values

_STATE_RATE, _ODOM_RATE, _FEATURE_RATE = 200.0, 50.0, 20.0  # Hz


class SimulatedDriver:
    """Publishes `joint_states`, `imu`, `odom` and the true features; obeys `joint_commands`."""

    def __init__(self, node: Node, robot: MujocoRobot, settings: SimParameters) -> None:
        if settings.start is not None or settings.world != "open":
            name = robot.description.name
            raise InputError(f"{name} starts at rest on an open floor: leave out start and world")
        self._names, self._simulation = robot.joint_names, Simulation(robot)
        self._joints = node.create_publisher(JointState, topics.JOINT_STATES, topics.RELIABLE)
        self._features = node.create_publisher(
            DiagnosticStatus, topics.SIM_FEATURES, topics.RELIABLE
        )
        clock = Lockstep(node, self._simulation)
        rate = settings.rate or max(_STATE_RATE, robot.description.rate)
        clock.every(1 / rate, self._publish_state, BODY_FRAME)
        clock.every(1 / _FEATURE_RATE, self._publish_features)
        clock.subscribe_to_commands(JointState, topics.JOINT_COMMANDS, self._command_of)
        if robot.floating:
            self._imu = node.create_publisher(Imu, topics.IMU, topics.RELIABLE)
            self._odometry = node.create_publisher(Odometry, topics.ODOM, topics.RELIABLE)
            clock.every(1 / _ODOM_RATE, self._publish_odometry, ODOM_FRAME)

    def _command_of(self, message: JointState) -> Command:
        def by_name(values: list[float]) -> np.ndarray | None:
            if not len(values):
                return None
            if len(values) != len(message.name) or not set(self._names) <= set(message.name):
                raise InputError("it must have a name and a value for every joint")
            return np.array([values[message.name.index(name)] for name in self._names])

        return Command(by_name(message.position), by_name(message.effort))

    def _publish_state(self, header: Header) -> None:
        state = self._simulation.state()
        if state.orientation is not None and state.gyro is not None:
            imu = Imu(header=header)
            assign(imu.orientation, state.orientation)
            assign(imu.angular_velocity, state.gyro)
            imu.linear_acceleration_covariance[0] = -1  # not measured
            self._imu.publish(imu)
        joints = JointState(header=header, name=self._names)
        joints.position, joints.velocity = state.positions.tolist(), state.velocities.tolist()
        self._joints.publish(joints)

    def _publish_odometry(self, header: Header) -> None:
        message = Odometry(header=header, child_frame_id=BODY_FRAME)
        pose, twist = message.pose.pose, message.twist.twist
        fields = pose.position, pose.orientation, twist.linear, twist.angular
        for field, values in zip(fields, self._simulation.odometry(), strict=True):
            assign(field, values)
        self._odometry.publish(message)

    def _publish_features(self, _: Header) -> None:
        values = key_values(self._simulation.features())
        self._features.publish(DiagnosticStatus(name="zs_sim", values=values))
