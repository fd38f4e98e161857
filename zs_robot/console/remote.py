"""The console's requests to the runtime: tasks, scores, parameters, and to cancel."""

import math
import time
from collections.abc import Callable
from typing import Any

from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter, parameter_value_to_python
from std_msgs.msg import Empty, Float64
from std_srvs.srv import Trigger

from zs_robot.errors import InputError
from zs_robot.ros import topics
from zs_robot.ros.commands import Reply
from zs_robot.ros.sender import Sender
from zs_robot.tasks.task_file import TaskFile
from zs_robot.tasks.types import Imitate

_NAMES = ("model", "robot", "prefix", "joint_names", "mode", "speed_scale")
_PERIOD = 1.0  # s between readings of the parameters
_STATUS_LAG = 1.0  # s from a reply to the status that shows its task, at most


class Remote(Sender):
    """No call waits for its answer. A refusal goes to `complain`."""

    def __init__(self, node: Node, complain: Callable[[str], None]) -> None:
        super().__init__(node)
        self.parameters: dict[str, Any] = {}
        """The runtime's, as last read."""
        self._complain, self._due = complain, 0.0
        self._reading: Any = None
        self._latest: object = None  # the last command
        self._task_id, self._await_until = math.inf, 0.0
        self._get = node.create_client(GetParameters, "zs_runtime/get_parameters")
        self._set = node.create_client(SetParameters, "zs_runtime/set_parameters")
        self._cancel = node.create_client(Trigger, topics.CANCEL)
        self._feedback = node.create_publisher(Float64, topics.REWARD_FEEDBACK, topics.RELIABLE)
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

    def start(self, what: TaskFile | Imitate) -> None:
        """Send a command: always a new task, and all of a file or none of it."""

        def on_reply(reply: Reply) -> None:
            if reply.refusal:
                self._complain(reply.refusal)
            if what is self._latest:
                self._task_id = 0 if reply.refusal else reply.task_id
                self._await_until = time.monotonic() + _STATUS_LAG

        self.command(what, on_reply)
        self._latest, self._task_id, self._await_until = what, math.inf, math.inf

    def caught_up(self, task_id: int) -> bool:
        """Whether the last command is answered, and a status with `task_id` shows its effect."""
        return task_id >= self._task_id or time.monotonic() > self._await_until

    def withdraw(self) -> None:
        """Drop the commands that have not gone out, and await no reply."""
        super().withdraw()
        self._latest, self._await_until = None, 0.0

    def cancel(self) -> None:
        """Drop the task."""
        self.withdraw()
        self._call(self._cancel, Trigger.Request())

    def score(self, reward: float) -> None:
        """Give feedback on where the robot is now."""
        self._feedback.publish(Float64(data=reward))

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
