"""A loaded model, wired to one robot: what `zs_runtime` holds between configure and cleanup."""

import dataclasses
import math
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field

from rclpy.node import Node

from zs_robot.control.interlock import InhibitReason
from zs_robot.control.kinds import controller_of
from zs_robot.control.status import Status
from zs_robot.errors import InputError
from zs_robot.kinds.arm.ros.driver import ArmDriver
from zs_robot.kinds.diff_drive.control import MobileController
from zs_robot.kinds.diff_drive.ros.driver import MapHandler, MobileDriver
from zs_robot.ros import topics
from zs_robot.ros.commands import CommandServer
from zs_robot.ros.driver import Link
from zs_robot.ros.input_queue import QueuedMessage
from zs_robot.ros.messages.frames import Frames, Lookup
from zs_robot.ros.messages.markers import ObstacleStore
from zs_robot.ros.parameters import RuntimeParameters
from zs_robot.ros.task_handler import TaskHandler


@dataclass
class Surroundings:
    """What must not be forgotten when another model is loaded."""

    obstacles: ObstacleStore = field(default_factory=ObstacleStore)
    overlay: QueuedMessage | None = None
    cost_map: QueuedMessage | None = None
    commands: CommandServer = field(default_factory=CommandServer)
    estop: bool = False
    estop_heard_at: float = -math.inf


class RuntimeSession:
    """Runs the controller against the driver."""

    def __init__(
        self, node: Node, settings: RuntimeParameters, lookup: Lookup, surroundings: Surroundings
    ) -> None:
        model = settings.load_model()
        settings = settings.for_robot(model.robot)
        self.controller = controller = controller_of(model, settings)
        self.frames = Frames(model.robot, lookup, settings.prefix)
        self._timeouts, self._followed = model.robot.description.timeouts, settings.followed_frames
        self.link: Link = (
            MobileDriver(node, settings, controller, self.frames)
            if isinstance(controller, MobileController)
            else ArmDriver(node, settings, model.arm)
        )
        self.link.clock_jumped = self.wind_down
        self.desk = TaskHandler(
            controller, self.frames, self._followed, surroundings.obstacles, surroundings.commands
        )
        self.maps: MapHandler | None = None
        if isinstance(controller, MobileController):
            self.maps = MapHandler(controller, self.frames, self.desk.worker, self._followed)
            if surroundings.cost_map:
                self.maps.submit(surroundings.cost_map)
        self._node, self._surroundings, self._remark = node, surroundings, ""
        self._awaited: QueuedMessage | None = None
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

    def tick(self, wait: Callable[[], None]) -> None:
        """Work out a command, `wait`, and send it. If this code fails, the robot still brakes."""
        try:
            self._step(wait)
        except Exception as error:
            self._node.get_logger().error(traceback.format_exc(), throttle_duration_sec=1.0)
            self.controller.fault(f"internal error ({error!r})")
            self.wind_down()

    def look_around(self) -> None:
        """Check on what changes slowly: the controller, the clocks, frames and obstacles."""
        self.update_gate()
        self._remark = self.link.remark()
        if self.maps:
            self.maps.look_around()
        self.desk.collect()
        self.desk.follow_frames()
        self.update_obstacles()

    def update_gate(self) -> None:
        """Tell the controller if there is a reason not to command."""
        reading = None
        if self.maps and self.maps.reading:
            reading = InhibitReason("waiting", "reading the map")
        elif any(order is self._awaited for order in self.desk.overlays.news):
            reading = InhibitReason("waiting", "reading the overlay")
        self.controller.gate = self.link.inhibit_reason() or reading

    def expect_task(self) -> None:
        """A robot at rest waits for the overlay sent before its task, but for no later one."""
        controller = self.controller
        if controller.task_manager.setpoint is None or controller.status.message in (
            "reached",
            "blocked",
        ):
            self._awaited = next(reversed(self.desk.overlays.news), None)
        self.update_gate()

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
            self.controller.distrust(topics.OBSTACLES, str(error))

    def wind_down(self) -> None:
        """Drop the task and bring the robot to rest, before anything else happens."""
        self.desk.drop_pending("the robot was brought to rest")
        for command in self.controller.wind_down():
            self.link.send(command)
            time.sleep(1 / self.controller.settings.rate)
        self.link.rest()

    def close(self) -> None:
        """Let go of the controller, and keep the overlay for the next model."""
        self.desk.drop_pending("zs_runtime is not configured")
        self._surroundings.overlay = self.desk.overlay or self._surroundings.overlay
        self.link.close()
        self.desk.worker.close()

    def _step(self, wait: Callable[[], None]) -> None:
        now, heartbeat = time.monotonic(), self._timeouts.estop
        if heartbeat and now > self._surroundings.estop_heard_at + heartbeat:
            self.controller.estop(True, f"estop has been silent for over {heartbeat:g} s")
        self.desk.collect()
        command = self.controller.step(*self.link.state(now))
        if command is None:
            self.link.rest()
        else:
            wait()
            self.link.send(command)
