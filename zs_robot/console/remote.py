"""What the console asks of the runtime beside tasks: its parameters, and to cancel."""

import time
from collections.abc import Callable
from typing import Any

from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter, parameter_value_to_python
from std_msgs.msg import Empty, Float64, String
from std_srvs.srv import Trigger

from zs_robot.errors import InputError
from zs_robot.ros import topics
from zs_robot.ros.sender import Sender

_NAMES = ("model", "robot", "prefix", "joint_names", "mode", "speed_scale")
_PERIOD = 1.0  # s between readings of the parameters


class Remote(Sender):
    """No call waits for its answer. A refusal goes to `complain`."""

    def __init__(self, node: Node, complain: Callable[[str], None]) -> None:
        super().__init__(node)
        self.parameters: dict[str, Any] = {}
        """The runtime's, as last read."""
        self._complain, self._due = complain, 0.0
        self._reading: Any = None
        self._get = node.create_client(GetParameters, "zs_runtime/get_parameters")
        self._set = node.create_client(SetParameters, "zs_runtime/set_parameters")
        self._cancel = node.create_client(Trigger, topics.CANCEL)
        self._feedback = node.create_publisher(Float64, topics.REWARD_FEEDBACK, topics.RELIABLE)
        self._imitate = node.create_publisher(String, topics.IMITATE, topics.RELIABLE)
        self._activity = node.create_publisher(Empty, topics.ACTIVITY, topics.RELIABLE)

    def refresh(self) -> None:
        """Read the parameters now and then: others may change them too."""
        if time.monotonic() >= self._due and self._get.service_is_ready():
            if self._reading:
                self._get.remove_pending_request(self._reading)
            self._due = time.monotonic() + _PERIOD
            self._reading = self._get.call_async(GetParameters.Request(names=_NAMES))
            self._reading.add_done_callback(self._on_parameters)

    def set(self, name: str, value: str | float) -> None:
        """Change a parameter."""

        def check(call: Any) -> None:
            (result,), self._due = call.result().results, 0.0
            if not result.successful:
                self._complain(result.reason)

        change = Parameter(name, value=value).to_parameter_msg()
        self._call(self._set, SetParameters.Request(parameters=[change])).add_done_callback(check)

    def cancel(self) -> None:
        """Drop the task."""
        self._call(self._cancel, Trigger.Request())

    def score(self, reward: float) -> None:
        """Give feedback on where the robot is now."""
        self._feedback.publish(Float64(data=reward))

    def imitate(self, name: str) -> None:
        """Ask for what a demonstrator wanted."""
        self._imitate.publish(String(data=name))

    def announce(self) -> None:
        """Tell whatever else gives tasks, such as the demo's tour, that an operator is at work."""
        self._activity.publish(Empty())

    def _call(self, client: Any, request: object) -> Any:
        if not client.service_is_ready():
            raise InputError("zs_runtime cannot be reached")
        return client.call_async(request)

    def _on_parameters(self, call: Any) -> None:
        values = map(parameter_value_to_python, call.result().values)
        self.parameters = dict(zip(_NAMES, values, strict=False))
