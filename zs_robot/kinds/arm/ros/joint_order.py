"""Asks a ros2_control controller in which order it reads its commands."""

from rcl_interfaces.srv import GetParameters
from rclpy.node import Node

from zs_robot.ros.service_poller import ServicePoller


class JointOrder:
    """Reads the `joints` parameter of the node that owns the command topic, again and again."""

    def __init__(self, node: Node, topic: str) -> None:
        self.controller = node.resolve_topic_name(topic).rpartition("/")[0]
        service = f"{self.controller}/get_parameters"
        self._poller = ServicePoller(node, GetParameters, service, names=["joints"])

    def poll(self) -> list[str] | None:
        """The latest answer. Empty if there is nobody to ask; None while the first is awaited."""
        if (response := self._poller.poll()) is None:
            return None if self._poller.available else []
        return list(response.values[0].string_array_value) if response.values else []

    def close(self) -> None:
        """Leave the service."""
        self._poller.close()

    def objection(self, theirs: list[str], ours: list[str]) -> str:
        """Why commands in our order would be misread, if they would."""
        if not theirs or theirs == ours:
            return ""
        return (
            f"the joint order of {self.controller} is {', '.join(theirs)}, "
            f"and must be {', '.join(ours)}"
        )
