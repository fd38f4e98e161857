"""`zs_runtime`: the controller, wired to topics."""

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

import pydantic
from geometry_msgs.msg import PointStamped, PoseStamped
from rcl_interfaces.msg import SetParametersResult
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter
from sensor_msgs.msg import JointState, PointCloud2
from std_msgs.msg import Bool, Float64MultiArray, Header
from std_srvs.srv import Trigger

from zs_robot.control.controller import Controller
from zs_robot.control.settings import Settings
from zs_robot.errors import InputError
from zs_robot.messages.joint_states import JointTracker
from zs_robot.messages.task_messages import goal_from_point, goal_from_pose, samples_from_cloud
from zs_robot.model.folder import Model
from zs_robot.robots.arm import Arm
from zs_robot.ros import parameters, topics
from zs_robot.ros.intake import Intake
from zs_robot.ros.process import STEADY_CLOCK, ros_context, spin
from zs_robot.ros.reporting import INACTIVE, STATUS_PERIOD, Reporter
from zs_robot.tasks.kinds import Task
from zs_robot.tasks.objective import Objective

_SUCCESS = TransitionCallbackReturn.SUCCESS


class Parameters(Settings):
    """The parameters of `zs_runtime`."""

    model: str = pydantic.Field("ur5e", description="A shipped model, or a model folder.")
    robot: str | None = pydantic.Field(
        None, description="A robot whose limits and shapes replace those stored in the model."
    )
    device: Literal["auto", "cpu"] = pydantic.Field("auto", description="The runtime uses the CPU.")
    autostart: bool = pydantic.Field(True, description="Configure and activate without being told.")


class RuntimeNode(LifecycleNode):
    """Configuring loads the model. Commands flow only while the node is active."""

    def __init__(self) -> None:
        super().__init__("zs_runtime")
        parameters.declare(self, Parameters, read_only=False)
        self._controller: Controller | None = None
        self._tracker = JointTracker((), timeout=0.0)
        self._ticker: Any = None
        self._estop = False
        self._intake, self._reporter = Intake(), Reporter(self)
        self._commands = self.create_publisher(Float64MultiArray, topics.COMMANDS, topics.RELIABLE)
        if parameters.read(self, Parameters).autostart:
            self._load()  # outside the transition, so that an error ends the process
            self.trigger_configure()
            self.trigger_activate()
        self._listen()
        self.create_timer(STATUS_PERIOD, self._report, clock=STEADY_CLOCK)

    def on_configure(self, _: LifecycleState) -> TransitionCallbackReturn:
        """Load the model that the parameters name."""
        try:
            if self._controller is None:
                self._load()
        except InputError as error:
            self.get_logger().error(str(error))
            return TransitionCallbackReturn.FAILURE
        return _SUCCESS

    def on_activate(self, _: LifecycleState) -> TransitionCallbackReturn:
        """Start ticking, on the steady clock."""
        assert self._controller
        tick = partial(self._tick, self._controller)
        self._ticker = self.create_timer(
            1 / self._controller.settings.rate, tick, clock=STEADY_CLOCK
        )
        return _SUCCESS

    def on_deactivate(self, _: LifecycleState) -> TransitionCallbackReturn:
        """Bring the arm to rest, and stop ticking."""
        self._wind_down()
        return _SUCCESS

    def on_cleanup(self, _: LifecycleState) -> TransitionCallbackReturn:
        """Unload the model, so that the parameters may change."""
        self._controller = None
        return _SUCCESS

    on_shutdown = on_deactivate

    def destroy_node(self) -> None:
        """However the process ends, the stop is sent first."""
        self._wind_down()
        super().destroy_node()

    def _load(self) -> None:
        settings = parameters.read(self, Parameters)
        model = Model.load(settings.model, settings.robot)
        description = model.arm.description
        self._tracker = JointTracker(description.joints, description.limits.state_timeout)
        self._controller = Controller(model, settings)
        self._controller.estop(self._estop)
        self.get_logger().info(f"loaded {model.identity}: {settings.mode}, {settings.rate:g} Hz")

    def _listen(self) -> None:
        self.create_subscription(
            JointState, topics.JOINT_STATES, self._on_state, topics.BEST_EFFORT
        )
        topics.hear_all(self, Bool, topics.ESTOP, self._on_estop)
        topics.hear_once(
            self, PointStamped, topics.GOAL_POINT, partial(self._on_goal, goal_from_point)
        )
        topics.hear_once(
            self, PoseStamped, topics.GOAL_POSE, partial(self._on_goal, goal_from_pose)
        )
        topics.hear_once(self, PointCloud2, topics.REWARD_SAMPLES, self._on_samples)
        self.create_service(Trigger, topics.CANCEL, self._on_cancel)
        self.create_service(Trigger, topics.RESUME, self._on_resume)
        self.add_on_set_parameters_callback(self._on_parameters)

    def _tick(self, controller: Controller) -> None:
        for header, result in self._intake.finished():
            self._offer(header, result)
        joints = self._tracker.positions(time.monotonic())
        targets = controller.step(joints, self._tracker.absence() if joints is None else "")
        if targets is not None:
            self._commands.publish(Float64MultiArray(data=targets.tolist()))
        self._report()

    def _on_state(self, message: JointState) -> None:
        self._tracker.update(message, time.monotonic())

    def _on_estop(self, message: Bool) -> None:
        self._estop = message.data
        if self._controller:
            self._controller.estop(message.data)

    def _on_goal(self, read: Callable[[Any, Arm], Task], message: Any) -> None:
        if self._offer(message.header, partial(self._infer, read, message)):
            self._intake.clear()  # samples that were sent earlier must not replace this goal

    def _on_samples(self, message: PointCloud2) -> None:
        infer = partial(self._infer, samples_from_cloud, message)
        if self._ticker:
            self._intake.submit(message.header, infer)
        else:
            self._offer(message.header, infer)

    def _infer(self, read: Callable[[Any, Arm], Task], message: Any) -> Objective:
        controller = self._controller
        if not (controller and self._ticker):
            raise InputError(INACTIVE)
        return controller.infer(read(message, controller.model.arm))

    def _offer(self, header: Header, infer: Callable[[], Objective]) -> bool:
        """Give the controller a task, or report why not."""
        try:
            objective = infer()
            assert self._controller
            self._controller.set_task(objective)
        except InputError as error:
            if self._controller:
                self._controller.reject(str(error))
            self._reporter.refuse(header, str(error))
            return False
        self._reporter.accept(header)
        return True

    def _on_cancel(self, _: Trigger.Request, __: Trigger.Response) -> Trigger.Response:
        self._intake.clear()
        if self._controller:
            self._controller.cancel()
        return Trigger.Response(success=True)

    def _on_resume(self, _: Trigger.Request, __: Trigger.Response) -> Trigger.Response:
        try:
            if self._controller and self._controller.resume():
                self._intake.clear()  # these were sent while the arm was stopped
        except InputError as error:
            return Trigger.Response(success=False, message=str(error))
        return Trigger.Response(success=True)

    def _on_parameters(self, changes: list[Parameter]) -> SetParametersResult:
        if self._controller and any(change.name in Parameters.model_fields for change in changes):
            reason = "parameters are read on configuring: deactivate and clean up first"
            return SetParametersResult(successful=False, reason=reason)
        return SetParametersResult(successful=True)

    def _wind_down(self) -> None:
        if not (self._controller and self._ticker):
            return
        self.destroy_timer(self._ticker)
        self._ticker = None
        self._intake.clear()
        for targets in self._controller.wind_down():
            self._commands.publish(Float64MultiArray(data=targets.tolist()))
            time.sleep(1 / self._controller.settings.rate)
        self._report()

    def _report(self) -> None:
        self._reporter.publish(self._controller, active=self._ticker is not None)


def main(arguments: Sequence[str]) -> None:
    """Run the node until a signal ends it."""
    sys.setswitchinterval(1e-4)  # or the inference thread would hold up a tick at every turn
    with ros_context(arguments) as ending:
        spin(RuntimeNode(), ending)
