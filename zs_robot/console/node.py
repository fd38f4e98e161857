"""`zs_console`: the node, which serves the page and keeps it up to date."""

import traceback
from collections.abc import Callable, Mapping, Sequence

from rclpy.node import Node

from zs_robot.console.bar import Bar, StatusText, StickEvent
from zs_robot.console.context import ActionQueue, Context
from zs_robot.console.page import Page
from zs_robot.console.parameters import Parameters
from zs_robot.console.runtime_client import RuntimeClient, StopButton
from zs_robot.console.server import Auth, Server
from zs_robot.console.subscribers import ActiveTask, Subscribers
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.ros import parameters
from zs_robot.ros.process import STEADY_CLOCK, ros_context, spin
from zs_robot.ros.transforms import make_lookup
from zs_robot.schema import validate

_FRAME, _BAR_PERIOD = 1 / 30, 0.1  # s
_ROBOT_PARAMETERS = ("model", "robot", "prefix", "joint_names")


class ConsoleNode(Node):
    """The node. The bar's buttons run on the server's thread, and all else on the node's."""

    def __init__(self) -> None:
        super().__init__("zs_console")
        parameters.declare(self, Parameters)
        settings = self._settings = parameters.read(self, Parameters)
        self._runtime = self._robot_parameters({})
        model = self._runtime.load_model()
        self._subscribers, self._active = Subscribers(self), ActiveTask(self)
        self._lookup = make_lookup(self)
        self._status_text, self._actions = StatusText(self._subscribers), ActionQueue()
        self._client = RuntimeClient(self, self._status_text.refuse)
        self._stop = StopButton(self, self._status_text.refuse)
        self._bar = Bar(
            {
                "stop": self._on_stop,
                "resume": self._on_resume,
                "cancel": self._on_cancel,
                "touch": self._on_touch,
                "abandon": self._actions.drag.abandon,
            },
            self._on_stick,
        )
        self._server = Server(settings.host, settings.port, Auth(settings.token), self._bar.serve)
        self._page, self._load_error, self._was_online = self._page_of(model), "", False
        self.create_timer(_FRAME, self._refresh, clock=STEADY_CLOCK)
        self.create_timer(_BAR_PERIOD, self._report, clock=STEADY_CLOCK)
        path = "TOKEN/" if settings.token else ""  # logs are kept, and published
        print(f"The console is at {self._server.address}{path}", flush=True)

    def destroy_node(self) -> None:
        """End the server. A stop stays latched, and obstacles stay in force."""
        self._server.stop()
        self._page.view.close()
        super().destroy_node()

    def _on_stop(self) -> None:
        self._stop.press()
        self._interrupt(self._client.withdraw)

    def _on_resume(self) -> None:
        self._interrupt(self._client.withdraw)
        self._stop.release()

    def _on_cancel(self) -> None:
        self._interrupt(self._client.cancel)

    def _on_touch(self) -> None:
        self._status_text.dismiss()
        self._client.announce_activity()

    def _on_stick(self, event: StickEvent) -> None:
        for handler in self._page.context.stick_handlers:
            handler(event)

    def _interrupt(self, action: Callable[[], object]) -> None:
        """Drop whatever operators have begun, and do `action` in its place."""
        self._status_text.dismiss()
        self._actions.clear()
        self._actions.post(action)

    def _refresh(self) -> None:
        self._subscribers.allow_states()
        if self._actions:
            self._client.announce_activity()
        for action in self._actions.take():
            self._attempt(action)
        self._attempt(self._page.refresh)

    def _report(self) -> None:
        for step in (self._stop.refresh, self._client.refresh, self._follow_runtime):
            self._attempt(step)
        name = self._page.context.model.robot.description.name
        held = "Another publisher holds estop." if self._stop.held_elsewhere else ""
        texts = self._status_text.texts(name, held or self._load_error or self._mismatch())
        self._server.get_event_loop().call_soon_threadsafe(self._bar.show, texts)

    def _attempt(self, action: Callable[[], object]) -> None:
        """Run an action and show any error, which must not take the stop button down."""
        try:
            action()
        except InputError as error:
            self._status_text.refuse(str(error))
        except Exception as error:
            self._status_text.refuse(f"the console has failed ({error!r})")
            self.get_logger().error(traceback.format_exc(), throttle_duration_sec=5.0)

    def _follow_runtime(self) -> None:
        """Draw the runtime's robot, and send the overlay again if the runtime has restarted."""
        online, fresh = self._subscribers.online, self._subscribers.status.get("task_id") == "0"
        if online and fresh and not self._was_online and self._active.overlay:
            self._client.send(self._active.overlay)
        self._was_online, runtime = online, self._robot_parameters(self._client.parameters)
        if runtime != self._runtime:
            self._runtime, self._load_error = runtime, ""
            try:
                earlier, self._page = self._page, self._page_of(runtime.load_model())
            except InputError as error:
                self._load_error = f"The runtime's robot cannot be drawn: {error}"
            else:
                self._actions.clear()
                earlier.view.close()

    def _robot_parameters(self, theirs: Mapping[str, object]) -> parameters.RuntimeParameters:
        values = {**theirs, **self._settings.model_dump(exclude_none=True)}
        given = {name: values[name] for name in _ROBOT_PARAMETERS if values.get(name)}
        return validate(parameters.RuntimeParameters, given, "the parameters of zs_runtime")

    def _mismatch(self) -> str:
        ours, theirs = self._page.context.model.identity, self._subscribers.identity
        if not self._subscribers.has_task or theirs in ("", ours):
            return ""
        return (
            f"zs_runtime runs the model {theirs}, and the console has {ours}. "
            "So what it understood cannot be shown, and the robot may look different."
        )

    def _page_of(self, model: Model) -> Page:
        parts = self._subscribers, self._active, self._client, self._actions
        return Page(Context(self, self._server, self._lookup, self._runtime, model, *parts))


def main(arguments: Sequence[str]) -> None:
    """Run the node until a signal ends it."""
    with ros_context(arguments) as ending:
        spin(ConsoleNode(), ending)
