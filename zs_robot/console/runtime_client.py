"""The console's requests to the runtime: tasks, feedback, parameters, cancel and stop."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter, parameter_value_to_python
from std_msgs.msg import Bool, Empty, Float64
from std_srvs.srv import Trigger

from zs_robot.errors import InputError
from zs_robot.ros import topics
from zs_robot.ros.commands import Reply
from zs_robot.ros.sender import Sender
from zs_robot.tasks.task_file import TaskFile
from zs_robot.tasks.types import Imitate

_PARAMETERS = (
    "model",
    "robot",
    "prefix",
    "joint_names",
    "mode",
    "speed_scale",
    "enable_stamped_cmd_vel",
)
_PERIOD = 1.0  # s between readings of the parameters
_STATUS_LAG = 1.0  # s from a reply to the status that shows its task, at most
_ECHOES = 3  # times that `subscribe_any_qos` delivers one of our own messages
_RESUME_TIMEOUT = 2.0  # s for the runtime to hear false, before which it refuses to resume


class RuntimeClient(Sender):
    """A non-blocking client of `zs_runtime`. The reason for each refusal goes to `refuse`."""

    def __init__(self, node: Node, refuse: Callable[[str], None]) -> None:
        super().__init__(node)
        self.parameters: dict[str, Any] = {}
        """The runtime's parameters, as last read."""
        self._refuse, self._due = refuse, 0.0
        self._reading: Any = None
        self._latest: object = None  # the last command
        self._task_id, self._await_until = math.inf, 0.0
        self._get = node.create_client(GetParameters, "zs_runtime/get_parameters")
        self._set = node.create_client(SetParameters, "zs_runtime/set_parameters")
        self._cancel = node.create_client(Trigger, topics.CANCEL)
        self._feedback = node.create_publisher(Float64, topics.REWARD_FEEDBACK, topics.RELIABLE)
        self._activity = node.create_publisher(Empty, topics.ACTIVITY, topics.RELIABLE)

    def refresh(self) -> None:
        """Poll the parameters, since other clients may change them too."""
        if time.monotonic() >= self._due and self._get.service_is_ready():
            if self._reading:
                self._get.remove_pending_request(self._reading)
            self._due = time.monotonic() + _PERIOD
            self._reading = self._get.call_async(GetParameters.Request(names=_PARAMETERS))
            self._reading.add_done_callback(self._on_parameters)

    def set(self, name: str, value: str | float) -> None:
        """Change a parameter."""

        def check(call: Any) -> None:
            (result,), self._due = call.result().results, 0.0
            if not result.successful:
                self._refuse(result.reason)

        change = Parameter(name, value=value).to_parameter_msg()
        self._call(self._set, SetParameters.Request(parameters=[change])).add_done_callback(check)

    def start(self, what: TaskFile | Imitate, refuse: Callable[[str], None] | None = None) -> None:
        """Send a new task, with all of its file or none. `refuse` replaces the usual handler."""

        def on_reply(reply: Reply) -> None:
            if reply.refusal:
                (refuse or self._refuse)(reply.refusal)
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
        """Cancel the task."""
        self.withdraw()
        self._call(self._cancel, Trigger.Request())

    def give_feedback(self, reward: float) -> None:
        """Publish a reward for the robot's present state."""
        self._feedback.publish(Float64(data=reward))

    def announce_activity(self) -> None:
        """Tell whatever else gives tasks, such as the demo's tour, that an operator is at work."""
        self._activity.publish(Empty())

    def _call(self, client: Any, request: object) -> Any:
        if not client.service_is_ready():
            raise InputError("zs_runtime cannot be reached")
        return client.call_async(request)

    def _on_parameters(self, call: Any) -> None:
        values = map(parameter_value_to_python, call.result().values)
        self.parameters = dict(zip(_PARAMETERS, values, strict=False))


class StopButton:
    """The publisher of `estop`. `press` and `release` are thread-safe, and never block.

    The topic is latched. Only `release` publishes false: start-up and shutdown do not.
    """

    def __init__(self, node: Node, refuse: Callable[[str], None]) -> None:
        self._node, self._refuse, self._lock = node, refuse, threading.Lock()
        self._publisher = node.create_publisher(Bool, topics.ESTOP, topics.LATCHED)
        self._resume = node.create_client(Trigger, topics.RESUME)
        self._echoes: Counter[bool] = Counter()
        self._others_pressed = False
        self._deadline: float | None = None
        self._call: Any = None
        topics.subscribe_any_qos(node, Bool, topics.ESTOP, self._hear)

    @property
    def held_elsewhere(self) -> bool:
        """Whether another publisher last sent true, and any other publisher still exists."""
        return self._others_pressed and self._node.count_publishers(self._publisher.topic_name) > 1

    def press(self) -> None:
        """Stop the robot."""
        with self._lock:
            self._deadline = None
            self._publish(True)

    def release(self) -> None:
        """Resume, unless another publisher holds the stop, which our false would overrule."""
        with self._lock:
            if self.held_elsewhere:
                self._refuse("another publisher holds estop: release that one first")
            else:
                self._others_pressed = False
                self._publish(False)
                self._deadline = time.monotonic() + _RESUME_TIMEOUT

    def refresh(self) -> None:
        """After a release, ask the runtime to resume until it has."""
        with self._lock:
            answer = self._call.result() if self._call and self._call.done() else None
            if self._deadline is None or (answer and answer.success):
                self._deadline = self._call = None
            elif time.monotonic() > self._deadline:
                self._refuse(answer.message if answer else "zs_runtime did not resume")
                self._deadline = self._call = None
            elif (answer or not self._call) and self._resume.service_is_ready():
                self._call = self._resume.call_async(Trigger.Request())

    def _publish(self, pressed: bool) -> None:
        self._echoes[pressed] += _ECHOES
        self._publisher.publish(Bool(data=pressed))

    def _hear(self, message: Bool) -> None:
        with self._lock:
            if self._echoes[message.data]:
                self._echoes[message.data] -= 1
            else:
                self._others_pressed = message.data
