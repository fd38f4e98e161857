"""A loaded model, wired to one robot: what `zs_runtime` holds between configure and cleanup."""

import dataclasses
import math
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field

from rclpy.node import Node

from zs_robot.control.controller import Controller
from zs_robot.control.status import InhibitReason, Status
from zs_robot.errors import InputError
from zs_robot.ros import topics
from zs_robot.ros.action_process import EXECUTE_PACKAGE, NAV2_PACKAGE, SOURCE, ActionProcess
from zs_robot.ros.adapter import adapter_of
from zs_robot.ros.command_server import CommandServer
from zs_robot.ros.input_queue import QueuedMessage
from zs_robot.ros.messages.frames import Frames, Lookup
from zs_robot.ros.messages.markers import ObstacleStore
from zs_robot.ros.parameters import RuntimeParameters
from zs_robot.ros.task_handler import TaskHandler


@dataclass
class RetainedInputs:
    """The inputs that stay in force when another model is loaded."""

    obstacles: ObstacleStore = field(default_factory=ObstacleStore)
    overlay: QueuedMessage | None = None
    raw_map: bytes = b""
    constraint: str = ""
    commands: CommandServer = field(default_factory=CommandServer)
    estop: bool = False
    estop_received_at: float = -math.inf


class RuntimeSession:
    """Runs the controller against the driver."""

    def __init__(
        self, node: Node, settings: RuntimeParameters, lookup: Lookup, retained: RetainedInputs
    ) -> None:
        model = settings.load_model()
        settings = settings.for_robot(model.robot)
        self.adapter = adapter_of(model.robot.description.kind)
        self.controller = controller = Controller(model, settings)
        self.frames = frames = Frames(model.robot, lookup, settings.prefix)
        self.features = tuple(feature.name for feature in model.robot.features)
        self._followed = settings.followed_frames
        self.tasks = TaskHandler(
            controller, frames, self._followed, retained.obstacles, retained.commands
        )
        try:
            self.driver = self.adapter.driver(node, settings, controller, frames, self.tasks)
        except InputError:
            self.tasks.worker.close()
            raise
        packages = [] if settings.actions == "none" else [EXECUTE_PACKAGE]
        if settings.actions == "all" and self.adapter.frames(model.robot).body:
            packages.append(NAV2_PACKAGE)
        self._actions = ActionProcess(node, packages)
        self.driver.on_clock_jump = self._begin_stop
        self._node, self._retained, self._warning = node, retained, ""
        self._awaited_overlay: QueuedMessage | None = None
        controller.estop(retained.estop)
        self.tasks.set_constraint(retained.constraint)
        if retained.raw_map:
            self.driver.set_map(retained.raw_map)
        if retained.overlay:
            self.tasks.overlay_queue.submit(retained.overlay)

    @property
    def status(self) -> Status:
        """The controller's status, with the node's warnings about the wiring."""
        status = self.controller.status
        if not (self.tasks.active or self.controller.stopping):
            return dataclasses.replace(status, message="stopped", detail="zs_runtime is not active")
        detail = "; ".join(filter(None, (status.detail, self._warning)))
        return dataclasses.replace(status, detail=detail) if self._warning else status

    @property
    def status_values(self) -> dict[str, str]:
        """The values that the topic has beside those of `Status`."""
        controller, target = self.controller, self.controller.target
        return self.tasks.stamps | {
            "kind": controller.model.robot.description.kind,
            "features": ",".join(self.features),
            "demonstrators": ",".join(controller.model.names),
            "imitating": controller.imitating,
            "source": self.tasks.source,
            "formula": self.tasks.formula,
            "standing_constraint": controller.constraint,
            "task_ending": self.tasks.ending,
            "continuous": "true" if target and not len(target.points) else "false",
            "preparing": "true" if controller.pipeline.preparing else "false",
        }

    def tick(self, wait: Callable[[], None] = lambda: None) -> None:
        """Compute a command, `wait`, and send it. If this code fails, the robot still stops."""
        try:
            self._step(wait)
        except Exception as error:
            self._node.get_logger().error(traceback.format_exc(), throttle_duration_sec=1.0)
            self.controller.fault(f"internal error ({error!r})")
            self.tasks.drop_pending("the robot was brought to rest")
            self._send_last_commands()

    def refresh(self) -> None:
        """Check what changes slowly: the driver, the clocks, frames and obstacles."""
        if self._actions.restart_if_dead():
            self.tasks.retract(SOURCE)  # nobody could follow or cancel its task
        self.update_gate()
        self._warning = self.driver.warning()
        self.driver.refresh()
        self.tasks.collect()
        self.tasks.follow_frames()
        self.update_obstacles()

    def update_gate(self) -> None:
        """Tell the controller whether a task may start."""
        reason = self.driver.inhibit_reason()
        pending = self.tasks.overlay_queue.pending
        if not reason and any(message is self._awaited_overlay for message in pending):
            reason = InhibitReason("waiting", "reading the overlay")
        self.controller.gate = reason

    def expect_task(self) -> None:
        """A robot at rest waits for the overlay sent before its task, but for no later one."""
        if not self.controller.has_task or self.controller.status.message in ("reached", "blocked"):
            self._awaited_overlay = next(reversed(self.tasks.overlay_queue.pending), None)
        self.update_gate()

    def update_obstacles(self) -> None:
        """Give the controller the present obstacles, or stop it if they are not known."""
        store, now = self._retained.obstacles, time.monotonic()
        try:
            if (timeout := self.driver.obstacles_timeout) and now > store.received_at + timeout:
                raise InputError(f"obstacles is stale (older than {timeout:g} s)")
            self.controller.set_obstacles(store.obstacles(self.frames, self._followed, now))
        except InputError as error:
            self.controller.distrust(topics.OBSTACLES, str(error))

    def wind_down(self, report: Callable[[], None]) -> None:
        """Drop the task, and block until the robot is at rest. `report` follows each tick.

        A robot that balances needs its states until it is down, so its ticks go on from here.
        """
        self._begin_stop()
        period = 1 / self.controller.settings.rate
        while self.controller.stopping:
            next_tick = time.monotonic() + period
            self.tick()
            report()
            time.sleep(max(0.0, next_tick - time.monotonic()))
        self._send_last_commands()

    def close(self) -> None:
        """Leave the driver's topics, and keep the overlay and the constraint for the next model."""
        self.tasks.drop_pending("zs_runtime is not configured")
        self._retained.overlay = self.tasks.overlay or self._retained.overlay
        self._retained.constraint = self.tasks.constraint
        self.driver.close()
        self._actions.close()
        self.tasks.worker.close()

    def _step(self, wait: Callable[[], None]) -> None:
        now, heartbeat = time.monotonic(), self.driver.estop_timeout
        if heartbeat and now > self._retained.estop_received_at + heartbeat:
            self.controller.estop(True, f"estop has been silent for over {heartbeat:g} s")
        self.tasks.collect()
        state, absence = self.driver.state(now)
        if self.driver.paused(state, now):
            return
        command = self.controller.step(state, absence)
        if command is None:
            self.driver.idle()
        else:
            wait()
            self.driver.send(command)

    def _begin_stop(self) -> None:
        """Drop the task. A robot that needs no states to stop is at rest when this returns."""
        self.tasks.drop_pending("the robot was brought to rest")
        self.tasks.cancel("stopped")
        self.controller.shut_down()
        if not self.controller.stopping:
            self._send_last_commands()

    def _send_last_commands(self) -> None:
        for command in self.controller.wind_down():
            self.driver.send(command)
            time.sleep(1 / self.controller.settings.rate)
        self.driver.idle()
