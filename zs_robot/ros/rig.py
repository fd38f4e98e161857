"""A loaded model, wired to one robot: what `zs_runtime` holds between configure and cleanup."""

import dataclasses
import math
import time
import traceback
from dataclasses import dataclass, field
from typing import Any

from rclpy.node import Node

from zs_robot.control.arm_controller import ArmController
from zs_robot.control.interlock import Hindrance
from zs_robot.control.status import Status
from zs_robot.errors import InputError
from zs_robot.messages.clocks import ClockWatch
from zs_robot.messages.frames import Frames, Lookup
from zs_robot.messages.joint_states import JointTracker
from zs_robot.messages.markers import ObstacleBook
from zs_robot.model.folder import Model
from zs_robot.robots.urdf import urdf_mismatch
from zs_robot.ros.driver import Driver
from zs_robot.ros.intake import Order
from zs_robot.ros.runtime_parameters import Parameters
from zs_robot.ros.task_desk import TaskDesk


@dataclass
class Surroundings:
    """What must not be forgotten when another model is loaded."""

    obstacles: ObstacleBook = field(default_factory=ObstacleBook)
    overlay: Order | None = None
    urdf: str = ""
    estop: bool = False
    estop_heard_at: float = -math.inf


class Rig:
    """Runs the controller against the driver."""

    def __init__(
        self, node: Node, settings: Parameters, lookup: Lookup, surroundings: Surroundings
    ) -> None:
        model = Model.load(settings.model, settings.robot)
        settings = settings.for_robot(model.robot)
        joints = settings.driver_joints(model.arm.description)
        self.controller = ArmController(model, settings)
        self.frames = Frames(model.arm, lookup, settings.prefix)
        self.desk = TaskDesk(self.controller, self.frames, settings.followed_frames)
        self.driver = Driver(node, settings, joints)
        self._timeouts, self._followed = model.arm.description.timeouts, settings.followed_frames
        self.tracker = JointTracker(joints, self._timeouts.joint_states)
        self._node, self._surroundings, self._clocks = node, surroundings, ClockWatch()
        self._joints, self._remark = joints, ""
        self.check_description()
        self.controller.estop(surroundings.estop)
        if surroundings.overlay:
            self.desk.overlays.submit(surroundings.overlay)

    @property
    def status(self) -> Status:
        """The controller's, with what the node knows to be wrong with the wiring."""
        status = self.controller.status
        if not self.desk.open:
            return dataclasses.replace(status, message="stopped", detail="zs_runtime is not active")
        detail = "; ".join(filter(None, (status.detail, self._remark)))
        return dataclasses.replace(status, detail=detail) if self._remark else status

    def hear_state(self, message: Any) -> None:
        """Take in a JointState."""
        self.tracker.update(message, time.monotonic())
        if self._clocks.update(
            message.header.stamp, 1e-9 * self._node.get_clock().now().nanoseconds
        ):
            self.wind_down()

    def tick(self) -> None:
        """Send one command, if one is due. If this code fails, the arm still brakes."""
        try:
            self._step()
        except Exception as error:
            self._node.get_logger().error(traceback.format_exc(), throttle_duration_sec=1.0)
            self.controller.fault(f"internal error ({error!r})")
            self.wind_down()

    def look_around(self) -> None:
        """Check on what changes slowly: the controller, the clocks, frames and obstacles."""
        self.update_gate()
        self._remark = "; ".join(filter(None, (self._clocks.remark(), self.driver.remark())))
        self.desk.collect()
        self.desk.follow_frames()
        self.update_obstacles()

    def check_description(self) -> None:
        """Compare the model with the driver's URDF: a larger arm would be steered into things."""
        mismatch = urdf_mismatch(self._surroundings.urdf, self.controller.model.arm, self._joints)
        self._misfit = Hindrance("blocked", mismatch) if mismatch else None

    def update_gate(self) -> None:
        """Tell the controller if there is a reason not to command."""
        self.controller.gate = self._misfit or self.driver.hindrance()

    def update_obstacles(self) -> None:
        """Give the controller the present obstacles, or stop it if they are not known."""
        book, timeout, now = (
            self._surroundings.obstacles,
            self._timeouts.obstacles,
            time.monotonic(),
        )
        try:
            if timeout and now > book.heard_at + timeout:
                raise InputError(f"obstacles is stale (older than {timeout:g} s)")
            self.controller.set_obstacles(book.obstacles(self.frames, self._followed, now))
        except InputError as error:
            self.controller.distrust_obstacles(str(error))

    def wind_down(self) -> None:
        """Drop the task and bring the arm to rest, before anything else happens."""
        self.desk.tasks.clear()
        for targets in self.controller.wind_down():
            self.driver.send(targets)
            time.sleep(1 / self.controller.settings.rate)

    def close(self) -> None:
        """Let go of the controller, and keep the overlay for the next model."""
        self._surroundings.overlay = self.desk.overlay
        self.driver.close()
        self.desk.office.close()

    def _step(self) -> None:
        now, heartbeat = time.monotonic(), self._timeouts.estop
        if heartbeat and now > self._surroundings.estop_heard_at + heartbeat:
            self.controller.estop(True, f"estop has been silent for over {heartbeat:g} s")
        self.desk.collect()
        joints = self.tracker.positions(now)
        targets = self.controller.step(joints, self.tracker.absence() if joints is None else "")
        if targets is not None:
            self.driver.send(targets)
