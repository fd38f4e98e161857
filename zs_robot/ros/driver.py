"""The link to the robot's position controller."""

import time

import numpy as np
from rclpy.duration import Duration
from rclpy.node import Node
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from zs_robot.control.interlock import Hindrance
from zs_robot.ros import topics
from zs_robot.ros.joint_order import JointOrder
from zs_robot.ros.runtime_parameters import Parameters

MESSAGE_TYPES = {"forward_position": Float64MultiArray, "joint_trajectory": JointTrajectory}
_DISCOVERY = 1.0  # s for DDS to show who else is there


class Driver:
    """Sends positions only. Whatever becomes of this process, the last one leaves the arm still."""

    def __init__(self, node: Node, settings: Parameters, joints: list[str]) -> None:
        self._node, self._joints, topic = node, joints, settings.command_topic()
        self._by_name = settings.controller == "joint_trajectory"
        self._tick = Duration(seconds=1 / settings.rate).to_msg()
        self._publisher = node.create_publisher(
            MESSAGE_TYPES[settings.controller], topic, topics.RELIABLE
        )
        self._order = JointOrder(node, topic)
        self._heard, self._settled_at = False, time.monotonic() + _DISCOVERY

    def send(self, targets: np.ndarray) -> None:
        """Publish one tick's targets."""
        if self._by_name:
            # No stamp means now, and no velocities that the arm ends at rest.
            point = JointTrajectoryPoint(positions=targets.tolist(), time_from_start=self._tick)
            self._publisher.publish(JointTrajectory(joint_names=self._joints, points=[point]))
        else:
            self._publisher.publish(Float64MultiArray(data=targets.tolist()))

    def hindrance(self) -> Hindrance | None:
        """Why commanding must not begin now, if it must not."""
        topic, heard = self._publisher.topic_name, self._publisher.get_subscription_count() > 0
        if heard and not self._heard:
            self._settled_at = time.monotonic() + _DISCOVERY
        self._heard = heard
        if self._node.count_publishers(topic) > 1:
            names = [info.node_name for info in self._node.get_publishers_info_by_topic(topic)]
            names = sorted(set(names) - {self._node.get_name()}) or names[:1]
            return Hindrance("blocked", f"another node publishes on {topic}: {', '.join(names)}")
        order = [] if self._by_name else self._order.poll()
        if order is None:
            return Hindrance("waiting", f"asking {self._order.controller} for its joint order")
        if objection := self._order.objection(order, self._joints):
            return Hindrance("blocked", objection)
        if time.monotonic() < self._settled_at:
            return Hindrance("waiting", "looking for the controller")
        return None

    def remark(self) -> str:
        """Why commands would go unheard, if they would."""
        if self._heard or time.monotonic() < self._settled_at:
            return ""
        topic = self._publisher.topic_name
        for info in self._node.get_subscriptions_info_by_topic(topic):
            return f"{info.node_name} wants {info.topic_type} on {topic}: check `controller`"
        return f"nobody listens on {topic}"

    def close(self) -> None:
        """Leave the topic, once the last targets have arrived."""
        self._publisher.wait_for_all_acked(Duration(seconds=0.2))
        self._node.destroy_publisher(self._publisher)
        self._node.destroy_client(self._order.client)
