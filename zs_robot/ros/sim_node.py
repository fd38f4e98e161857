"""`zs_sim`: MuJoCo in real time, behind the topics of a real driver."""

import time
from collections.abc import Sequence

import numpy as np
import pydantic
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from zs_robot.environments.simulation import Simulation
from zs_robot.robots.arm import Arm
from zs_robot.ros import parameters, topics
from zs_robot.ros.process import STEADY_CLOCK, ros_context, spin
from zs_robot.schema import Schema

_MAX_CATCH_UP = 0.1  # s


class Parameters(Schema):
    """The parameters of `zs_sim`."""

    robot: str = pydantic.Field("ur5e", description="A shipped robot, or a robot's YAML file.")
    rate: float = pydantic.Field(250.0, ge=1, le=1000, description="Joint states a second.")
    start: tuple[float, ...] | None = pydantic.Field(
        None, description="The joint positions to start from, instead of the robot's home."
    )


class SimNode(Node):
    """Like a forward position controller, it holds the last target for ever."""

    def __init__(self) -> None:
        super().__init__("zs_sim")
        parameters.declare(self, Parameters)
        settings = parameters.read(self, Parameters)
        arm = Arm.load(settings.robot)
        self._joints = list(arm.description.joints)
        self._simulation = Simulation(arm, settings.start)
        self._time = time.monotonic()
        self._states = self.create_publisher(JointState, topics.JOINT_STATES, topics.RELIABLE)
        self.create_subscription(Float64MultiArray, topics.COMMANDS, self._obey, topics.BEST_EFFORT)
        self.create_timer(1 / settings.rate, self._publish_state, clock=STEADY_CLOCK)

    def _obey(self, message: Float64MultiArray) -> None:
        targets = np.array(message.data)
        if len(targets) == len(self._joints) and np.isfinite(targets).all():
            self._catch_up()
            self._simulation.command(targets)
        else:
            complaint = f"ignored a command: it must be {len(self._joints)} finite joint positions"
            self.get_logger().error(complaint, throttle_duration_sec=1.0)

    def _publish_state(self) -> None:
        self._catch_up()
        state = JointState(
            name=self._joints,
            position=self._simulation.positions.tolist(),
            velocity=self._simulation.velocities.tolist(),
        )
        state.header.stamp = self.get_clock().now().to_msg()
        self._states.publish(state)

    def _catch_up(self) -> None:
        before, self._time = self._time, time.monotonic()
        self._simulation.advance(min(self._time - before, _MAX_CATCH_UP))


def main(arguments: Sequence[str]) -> None:
    """Run the node until a signal ends it."""
    with ros_context(arguments) as ending:
        spin(SimNode(), ending)
