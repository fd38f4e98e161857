"""`zs_runtime`: the lifecycle node, with the topics and services that every robot has."""

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.msg import OccupancyGrid, Path
from rcl_interfaces.msg import SetParametersResult
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter
from rclpy.serialization import deserialize_message
from rclpy.timer import Timer
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Bool, Float64, Header, String, UInt8MultiArray
from std_srvs.srv import Trigger
from visualization_msgs.msg import MarkerArray

from zs_robot.control.status import Status
from zs_robot.errors import InputError
from zs_robot.ros import parameters, reporting, topics
from zs_robot.ros.command_server import Command, CommandServer
from zs_robot.ros.input_queue import QueuedMessage, Reader
from zs_robot.ros.messages import paths, task_messages
from zs_robot.ros.parameters import LIVE, RuntimeParameters
from zs_robot.ros.process import STEADY_CLOCK, release_memory, ros_context, spin
from zs_robot.ros.reporting import TickTimer
from zs_robot.ros.session import RetainedInputs, RuntimeSession
from zs_robot.ros.transforms import make_lookup
from zs_robot.schema import validate
from zs_robot.tasks.types import Imitate

_SUCCESS = TransitionCallbackReturn.SUCCESS


class RuntimeNode(LifecycleNode):
    """Configuring loads the model. Commands flow only while the node is active."""

    def __init__(self) -> None:
        super().__init__(topics.RUNTIME_NODE)
        parameters.declare(self, RuntimeParameters, read_only=False, unstated=["rate"])
        self._settings = parameters.read(self, RuntimeParameters)
        replies = self.create_publisher(DiagnosticStatus, topics.COMMAND_REPLY, topics.RELIABLE)
        self._retained = RetainedInputs(commands=CommandServer(replies.publish))
        self._lookup = make_lookup(self)
        self._reporter, self._timing = reporting.Reporter(self), TickTimer(self._settings.rate)
        self._session: RuntimeSession | None = None
        self._ticker: Timer | None = None
        if self._settings.autostart:
            self._load()  # outside the transition, so that an error ends the process
            self.trigger_configure()
            self.trigger_activate()
        self._subscribe()
        service = self._service_change_state
        service.callback = partial(self._on_change_state, service.callback)
        self.create_timer(reporting.PERIOD, self._refresh, clock=STEADY_CLOCK)
        self.create_timer(1.0, self._diagnose, clock=STEADY_CLOCK)

    def on_configure(self, _: LifecycleState) -> TransitionCallbackReturn:
        """Load the model that the parameters name."""
        try:
            if self._session is None:
                self._load()
        except InputError as error:
            self.get_logger().error(str(error))
            return TransitionCallbackReturn.FAILURE
        return _SUCCESS

    def on_activate(self, _: LifecycleState) -> TransitionCallbackReturn:
        """Start ticking, on the steady clock."""
        assert self._session
        self._session.tasks.drop_pending("zs_runtime was not active")
        rate, self._session.tasks.active = self._session.controller.settings.rate, True
        self._session.refresh()
        self._timing = TickTimer(rate)
        self._ticker = self.create_timer(
            1 / rate, partial(self._tick, self._session), clock=STEADY_CLOCK
        )
        return _SUCCESS

    def on_deactivate(self, _: LifecycleState | None) -> TransitionCallbackReturn:
        """Bring the robot to rest, and stop ticking."""
        if self._session and self._ticker:
            self.destroy_timer(self._ticker)
            self._ticker, self._session.tasks.active = None, False
            self._session.wind_down(self._report)
            self._report()
        return _SUCCESS

    def on_cleanup(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        """Unload the model, so that the parameters may change."""
        self.on_deactivate(state)
        if self._session:
            self._session.close()
        self._session = None
        return _SUCCESS

    on_shutdown = on_error = on_cleanup

    def destroy_node(self) -> None:
        """Bring the robot to rest first, however the process ends."""
        self.on_cleanup(None)
        super().destroy_node()

    def _load(self) -> None:
        settings = self._settings = parameters.read(self, RuntimeParameters)
        self._session = RuntimeSession(self, settings, self._lookup, self._retained)
        release_memory()
        model, rate = self._session.controller.model, self._session.controller.settings.rate
        self.get_logger().info(f"loaded {model.identity}: {settings.mode} at {rate:g} Hz")

    def _subscribe(self) -> None:
        topics.subscribe_any_qos(self, Bool, topics.ESTOP, self._on_estop)
        topics.subscribe_any_qos(self, MarkerArray, topics.OBSTACLES, self._on_obstacles)
        topics.subscribe_any_qos(self, OccupancyGrid, topics.REWARD_MAP, self._on_map, raw=True)
        # Messages that have arrived together are served in this order: constraints before tasks.
        topics.subscribe_any_qos(self, String, topics.CONSTRAINT, self._on_constraint, raw=True)
        for topic, read in (
            (topics.GOAL_POINT, task_messages.goal_from_point),
            (topics.GOAL_POSE, task_messages.goal_from_pose),
            (topics.OBJECT_GOAL_POINT, task_messages.object_goal_from_point),
            (topics.OBJECT_GOAL, task_messages.object_goal_from_pose),
        ):
            msg_type = topics.STAMPED_TASKS[topic]
            topics.subscribe_volatile(self, msg_type, topic, partial(self._on_task, read, msg_type))
        topics.subscribe_volatile(self, PointCloud2, topics.REWARD_SAMPLES, self._on_samples)
        topics.subscribe_volatile(self, String, topics.REWARD_FORMULA, self._on_formula)
        topics.subscribe_volatile(self, Path, topics.PATH, self._on_path)
        topics.subscribe_volatile(self, PointCloud2, topics.REWARD_OVERLAY, self._on_overlay)
        topics.subscribe_volatile(self, Float64, topics.REWARD_FEEDBACK, self._on_feedback)
        topics.subscribe_volatile(self, String, topics.IMITATE, self._on_imitate)
        self.create_subscription(UInt8MultiArray, topics.COMMAND, self._on_command, topics.RELIABLE)
        self.create_service(Trigger, topics.CANCEL, self._on_cancel)
        self.create_service(Trigger, topics.RESUME, self._on_resume)
        self.add_on_set_parameters_callback(self._on_parameters)

    def _tick(self, session: RuntimeSession) -> None:
        assert self._ticker
        with self._timing.tick(1e-9 * self._ticker.time_until_next_call()):
            session.tick(self._timing.wait)
            self._report()

    def _refresh(self) -> None:
        if session := self._session:
            session.refresh()
            self._reporter.obstacles(session.controller.obstacles, session.frames.base)
            self._reporter.overlay(session.controller.overlay, session.frames.base)
            self._reporter.predicted_path(session.controller.predicted_path)
        self._report()

    def _report(self) -> None:
        if session := self._session:
            controller = session.controller
            self._reporter.status(session.status, session.status_values)
            self._reporter.target(controller.target, session.frames.base, controller.model.identity)
        else:
            self._reporter.status(Status("stopped", "zs_runtime is not configured"), {})

    def _diagnose(self) -> None:
        age = round(self._session.driver.age(time.monotonic()), 4) if self._session else None
        self._reporter.diagnostics({**self._timing.figures(), "state_age_s": age})

    def _on_change_state(
        self, change: Callable[[Any, Any], Any], request: Any, response: Any
    ) -> Any:
        """Refuse a transition that the present state lacks. rclpy would end the process."""
        try:
            return change(request, response)
        except rclpy_implementation.RCLError:
            self.get_logger().warning(
                f"refused: the transition {request.transition.id} is invalid now"
            )
            response.success = False
            return response

    def _on_estop(self, message: Bool) -> None:
        self._retained.estop, self._retained.estop_received_at = message.data, time.monotonic()
        if self._session:
            self._session.controller.estop(message.data)

    def _on_obstacles(self, message: MarkerArray) -> None:
        self._retained.obstacles.update(message, time.monotonic())
        if self._session:
            self._session.update_obstacles()

    def _on_constraint(self, raw: bytes) -> None:
        try:
            text = deserialize_message(raw, String).data
        except UnicodeDecodeError as error:  # no valid constraint, so the robot stops
            text = error.object.decode(errors="replace")
        if self._session:
            self._session.tasks.set_constraint(text)
        else:
            self._retained.constraint = text

    def _on_task(
        self, read: Reader, msg_type: type, raw: bytes, header: Header | None = None
    ) -> None:
        if self._session:
            self._session.expect_task()
            self._session.tasks.submit_task(QueuedMessage(read, msg_type, raw, given_header=header))
            self._report()

    def _on_command(self, message: UInt8MultiArray) -> None:
        try:
            command = Command.read(message)
        except Exception as error:  # whatever a message holds, it must not end the node
            self.get_logger().error(f"dropped a command: {error!r}", throttle_duration_sec=1.0)
            return
        if not self._retained.commands.announce(command):
            return
        if self._session:
            self._session.expect_task()
            self._session.tasks.submit_command(command)
            self._report()  # or a refusal's reason would come a tick after the refusal
        else:
            self._retained.commands.refuse(command, "zs_runtime is not configured")

    def _on_path(self, raw: bytes) -> None:
        if session := self._session:
            robot = session.controller.model.robot
            speed = self._settings.path_speed or session.adapter.path_speed(robot)
            self._on_task(partial(paths.path_from_poses, speed=speed), Path, raw)

    def _on_samples(self, raw: bytes) -> None:
        if self._session:
            read = partial(task_messages.samples_from_cloud, features=self._session.features)
            self._on_task(read, PointCloud2, raw)

    def _on_formula(self, raw: bytes) -> None:
        header = Header(stamp=self.get_clock().now().to_msg())
        self._on_task(task_messages.formula_from_string, String, raw, header)

    def _on_map(self, raw: bytes) -> None:
        if raw != self._retained.raw_map:
            self._retained.raw_map = raw
            if self._session:
                self._session.driver.set_map(raw)

    def _on_overlay(self, raw: bytes) -> None:
        message = QueuedMessage(task_messages.overlay_from_cloud, PointCloud2, raw)
        if self._session:
            self._session.tasks.submit_overlay(message)
        else:
            self._retained.overlay = message

    def _on_feedback(self, raw: bytes) -> None:
        if self._session:
            self._session.tasks.feedback(deserialize_message(raw, Float64).data)

    def _on_imitate(self, raw: bytes) -> None:
        if self._session:
            self._session.expect_task()
            self._session.tasks.set_task(lambda: Imitate(deserialize_message(raw, String).data))

    def _on_cancel(self, *_: Any) -> Trigger.Response:
        if self._session:
            self._session.tasks.drop_pending("it was cancelled")
            self._session.tasks.cancel()
        return Trigger.Response(success=True)

    def _on_resume(self, *_: Any) -> Trigger.Response:
        try:
            if self._session and self._session.controller.resume():
                self._session.tasks.drop_pending("it was sent while the robot was stopped")
        except InputError as error:
            return Trigger.Response(success=False, message=str(error))
        return Trigger.Response(success=True)

    def _on_parameters(self, changes: list[Parameter]) -> SetParametersResult:
        values = {
            change.name: change.value
            for change in changes
            if change.name in RuntimeParameters.model_fields
        }
        try:
            if self._session and values:
                if not set(values) <= set(LIVE):
                    raise InputError(f"only {', '.join(LIVE)} change live: clean up first")
                self._settings = validate(
                    RuntimeParameters, self._settings.model_dump() | values, ""
                )
                self._session.controller.settings.speed_scale = self._settings.speed_scale
                self._session.controller.set_mode(self._settings.mode)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)


def main(arguments: Sequence[str]) -> None:
    """Run the node until a signal ends it."""
    sys.setswitchinterval(1e-4)  # or the threads that feed the task worker could hold up a tick
    with ros_context(arguments) as ending:
        spin(RuntimeNode(), ending)
