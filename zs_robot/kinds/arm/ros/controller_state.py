"""The lifecycle state of a ros2_control controller.

An inactive controller subscribes to its commands and ignores them, so its topic proves nothing.
"""

import importlib.util

from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import State
from lifecycle_msgs.srv import GetState
from rclpy.node import Node

from zs_robot.ros import topics
from zs_robot.ros.service_poller import ServicePoller

ACTIVE = "active"
_MANAGER = "controller_manager"
_LABELS = {
    State.PRIMARY_STATE_UNCONFIGURED: "unconfigured",
    State.PRIMARY_STATE_INACTIVE: "inactive",
    State.PRIMARY_STATE_ACTIVE: ACTIVE,
    State.PRIMARY_STATE_FINALIZED: "finalized",
}


class ControllerState:
    """Asks the controller manager, or a controller that is a lifecycle node with services.

    `controller` is the node's full name. Every ros2_control install has the manager's message
    types, but the rclpy wheels do not.
    """

    def __init__(self, node: Node, controller: str) -> None:
        self.controller = controller
        namespace, _, self._name = controller.rpartition("/")
        self._node, self._reported = node, ""
        self._lifecycle = ServicePoller(node, GetState, f"{controller}/get_state")
        self._manager: ServicePoller | None = None
        if importlib.util.find_spec("controller_manager_msgs"):
            kind = importlib.import_module("controller_manager_msgs.srv").ListControllers
            self._manager = ServicePoller(node, kind, f"{namespace}/{_MANAGER}/list_controllers")

    def hear_diagnostics(self) -> None:
        """Also read what a manager reports from Jazzy on. Decoding that would hold up a tick."""
        self._node.create_subscription(
            DiagnosticArray, "/diagnostics", self._on_diagnostics, topics.BEST_EFFORT
        )

    def poll(self) -> str:
        """The latest state, such as `active` or `inactive`. Empty if it is not known."""
        if self._manager and (listing := self._manager.poll()):
            for entry in listing.controller:
                if entry.name == self._name:
                    return str(entry.state)
        if answer := self._lifecycle.poll():
            return _LABELS.get(answer.current_state.id, str(answer.current_state.label))
        return self._reported

    def objection(self, state: str) -> str:
        """Why commands would be ignored in this state, if they would."""
        if state in ("", ACTIVE):
            return ""
        return f"{self.controller} is {state}: activate it (on a UR, play the program)"

    def close(self) -> None:
        """Leave the services."""
        for poller in filter(None, (self._lifecycle, self._manager)):
            poller.close()

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        if self._node.get_node_names().count(_MANAGER) > 1:
            self._reported = ""  # the reports do not say which robot they are about
            return
        for status in message.status:
            for pair in status.values if status.name.endswith("Controllers Activity") else ():
                if pair.key.removesuffix(".state") == self._name:
                    self._reported = pair.value
