"""Queries of a ros2_control controller: its lifecycle state, and the order of its joints.

An inactive controller subscribes to its commands and ignores them, so its topic proves nothing.
"""

import importlib.util
import math
import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import State
from lifecycle_msgs.srv import GetState
from rcl_interfaces.srv import GetParameters
from rclpy.node import Node
from rclpy.task import Future

from zs_robot.control.status import InhibitReason
from zs_robot.ros import topics

_PERIOD = 0.5  # s between requests
_TIMEOUT = 2.0  # s after which a request counts as lost
ACTIVE = "active"
_MANAGER = "controller_manager"
_LABELS = {
    State.PRIMARY_STATE_UNCONFIGURED: "unconfigured",
    State.PRIMARY_STATE_INACTIVE: "inactive",
    State.PRIMARY_STATE_ACTIVE: ACTIVE,
    State.PRIMARY_STATE_FINALIZED: "finalized",
}


class ServicePoller:
    """Repeats one service request without blocking. Call `poll` often, and `close` at the end."""

    def __init__(self, node: Node, msg_type: Any, name: str, **fields: object) -> None:
        self._node, self._request = node, msg_type.Request(**fields)
        self._client = node.create_client(msg_type, name)
        self._response: Any = None
        self._future: Future | None = None
        self._asked_at = -math.inf

    @property
    def available(self) -> bool:
        """Whether a node offers the service."""
        return bool(self._client.service_is_ready())

    def poll(self) -> Any:
        """The latest response. None if nobody offers the service, or it has not yet answered."""
        if not self.available:
            self._response = None
            return None
        if self._future and self._future.done():
            self._response, self._future = self._future.result(), None
        if time.monotonic() > self._asked_at + (_TIMEOUT if self._future else _PERIOD):
            if self._future:
                self._client.remove_pending_request(self._future)
            self._future = self._client.call_async(self._request)
            self._asked_at = time.monotonic()
        return self._response

    def close(self) -> None:
        """Leave the service."""
        self._node.destroy_client(self._client)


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
            msg_type = importlib.import_module("controller_manager_msgs.srv").ListControllers
            self._manager = ServicePoller(
                node, msg_type, f"{namespace}/{_MANAGER}/list_controllers"
            )

    def subscribe_to_diagnostics(self) -> None:
        """Also read the manager's diagnostics (from Jazzy on). Too slow for a node that ticks."""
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


class ControllerMonitor:
    """Watches the controller that owns a command topic. `joints` is our order, if that matters."""

    def __init__(self, node: Node, topic: str, joints: list[str] | None) -> None:
        self._order, self._joints = JointOrder(node, topic), joints
        self._state = ControllerState(node, self._order.controller)

    def inhibit_reason(self, sending: bool) -> InhibitReason | None:
        """The reason why it would misread or ignore commands, if there is one."""
        order = self._order.poll() if self._joints else []
        # Only at rest: decoding the manager's answer would hold up a tick.
        state = "" if sending else self._state.poll()
        objection = self._order.objection(order or [], self._joints or [])
        if objection := objection or self._state.objection(state):
            return InhibitReason("blocked", objection)
        if order is None:
            return InhibitReason("waiting", f"asking {self._order.controller} for its joint order")
        return None

    def close(self) -> None:
        """Leave the services."""
        self._order.close()
        self._state.close()
