"""`zs_console`: the node, which serves the page and keeps it up to date."""

import traceback
from collections.abc import Callable, Mapping, Sequence

from rclpy.node import Node

from zs_robot.console.active_task import ActiveTask
from zs_robot.console.auth import Auth
from zs_robot.console.bar import Bar
from zs_robot.console.bodies import body_of
from zs_robot.console.context import Context
from zs_robot.console.inbox import Inbox
from zs_robot.console.page import Page
from zs_robot.console.parameters import Parameters
from zs_robot.console.remote import Remote
from zs_robot.console.server import Server
from zs_robot.console.status_text import StatusText
from zs_robot.console.stop import StopButton
from zs_robot.console.subscribers import Subscribers
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.ros import parameters
from zs_robot.ros.process import STEADY_CLOCK, ros_context, spin
from zs_robot.ros.transforms import make_lookup
from zs_robot.schema import validate

_FRAME, _BAR_PERIOD = 1 / 30, 0.1  # s
_SUBJECT = ("model", "robot", "prefix", "joint_names")  # the parameters that say what to draw


class ConsoleNode(Node):
    """All but the bar's buttons runs on the node's one thread."""

    def __init__(self) -> None:
        super().__init__("zs_console")
        parameters.declare(self, Parameters)
        settings = self._settings = parameters.read(self, Parameters)
        self._subject = self._subject_of({})
        model = self._subject.load_model()
        self._watch, self._asked, self._lookup = (
            Subscribers(self),
            ActiveTask(self),
            make_lookup(self),
        )
        self._headlines, self._inbox = StatusText(self._watch), Inbox()
        self._remote = Remote(self, self._headlines.complain)
        self._stop = StopButton(self, self._headlines.complain)
        self._bar = Bar(
            {
                "stop": self._on_stop,
                "resume": self._on_resume,
                "cancel": self._on_cancel,
                "touch": self._on_touch,
                "abandon": self._inbox.drag.abandon,
            }
        )
        self._server = Server(settings.host, settings.port, Auth(settings.token), self._bar.serve)
        self._page, self._trouble, self._was_online = self._page_of(model), "", False
        self.create_timer(_FRAME, self._refresh, clock=STEADY_CLOCK)
        self.create_timer(_BAR_PERIOD, self._report, clock=STEADY_CLOCK)
        path = "TOKEN/" if settings.token else ""  # logs are kept, and published
        print(f"The console is at {self._server.address}{path}", flush=True)

    def destroy_node(self) -> None:
        """The robot is left as it is: stopped or not, and among its obstacles."""
        self._server.stop()
        self._page.close()
        super().destroy_node()

    def _on_stop(self) -> None:
        self._stop.press()
        self._interrupt(self._remote.withdraw)

    def _on_resume(self) -> None:
        self._interrupt(self._remote.withdraw)
        self._stop.release()

    def _on_cancel(self) -> None:
        self._interrupt(self._remote.cancel)

    def _on_touch(self) -> None:
        self._headlines.dismiss()
        self._remote.announce()

    def _interrupt(self, action: Callable[[], object]) -> None:
        """Drop whatever operators have begun, and do `action` in its place."""
        self._headlines.dismiss()
        self._inbox.clear()
        self._inbox.post(action)

    def _refresh(self) -> None:
        self._watch.admit_states()
        if self._inbox:
            self._remote.announce()
        for action in self._inbox.take():
            self._attempt(action)
        self._attempt(self._page.refresh)

    def _report(self) -> None:
        for step in (self._stop.refresh, self._remote.refresh, self._follow_runtime):
            self._attempt(step)
        name = self._page.desk.model.robot.description.name
        held = "Another publisher holds estop." if self._stop.held_elsewhere else ""
        texts = self._headlines.texts(name, held or self._trouble or self._mismatch())
        self._server.get_event_loop().call_soon_threadsafe(self._bar.show, texts)

    def _attempt(self, action: Callable[[], object]) -> None:
        """Whatever goes wrong, the stop button must stay."""
        try:
            action()
        except InputError as error:
            self._headlines.complain(str(error))
        except Exception as error:
            self._headlines.complain(f"the console has failed ({error!r})")
            self.get_logger().error(traceback.format_exc(), throttle_duration_sec=5.0)

    def _follow_runtime(self) -> None:
        """Draw the robot that it drives, and give it back the overlay if it has started again."""
        online, fresh = self._watch.online, self._watch.status.get("task_id") == "0"
        if online and fresh and not self._was_online and self._asked.overlay:
            self._remote.send(self._asked.overlay)
        self._was_online, subject = online, self._subject_of(self._remote.parameters)
        if subject != self._subject:
            self._subject, self._trouble = subject, ""
            try:
                earlier, self._page = self._page, self._page_of(subject.load_model())
            except InputError as error:
                self._trouble = f"The runtime's robot cannot be drawn: {error}"
            else:
                self._inbox.clear()
                earlier.close()

    def _subject_of(self, theirs: Mapping[str, object]) -> parameters.RuntimeParameters:
        values = {**theirs, **self._settings.model_dump(exclude_none=True)}
        given = {name: values[name] for name in _SUBJECT if values.get(name)}
        return validate(parameters.RuntimeParameters, given, "the parameters of zs_runtime")

    def _mismatch(self) -> str:
        ours, theirs = self._page.desk.model.identity, self._watch.identity
        if not self._watch.has_task or theirs in ("", ours):
            return ""
        return (
            f"zs_runtime runs the model {theirs}, and the console has {ours}. "
            "So what it understood cannot be shown, and the robot may look different."
        )

    def _page_of(self, model: Model) -> Page:
        body = body_of(model.robot, self._lookup, self._subject)
        parts = self._watch, self._asked, self._remote, self._inbox
        return Page(Context(self._server, self._subject, model, body, *parts))


def main(arguments: Sequence[str]) -> None:
    """Run the node until a signal ends it."""
    with ros_context(arguments) as ending:
        spin(ConsoleNode(), ending)
