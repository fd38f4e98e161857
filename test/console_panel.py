"""The console's real page before a fake runtime, for tests without DDS."""

import contextlib
import functools
from types import SimpleNamespace
from unittest import mock

import numpy as np
from dds import wait_for
from rclpy.clock import Clock

from zs_robot import InputError
from zs_robot.console.bar import Bar
from zs_robot.console.context import ActionQueue, Context
from zs_robot.console.page import Page
from zs_robot.console.scene import Cameras
from zs_robot.console.server import Auth, Server
from zs_robot.console.spatial.heatmaps import HeatmapPanel
from zs_robot.console.subscribers import Subscribers
from zs_robot.ros.parameters import RuntimeParameters
from zs_robot.tasks.task_file import TaskFile


class Panel:
    """The real controls, before a runtime that takes every task unless it is `stopped`."""

    def __init__(self, model):
        self.sent, self.refusals, self.words, self.stopped = [], [], [], False
        bar = Bar(
            {word: functools.partial(self.words.append, word) for word in ("touch",)}, self.stick
        )
        self.server = Server("127.0.0.1", 0, Auth(), bar.serve)
        self.subscribers = SimpleNamespace(**vars(Subscribers(mock.Mock())))
        vars(self.subscribers).update(has_task=False, online=True, halted=False, fit_text="")
        self.active = SimpleNamespace(task=None, overlay=None, missed=False, task_id=0)
        self.client = mock.Mock(obstacles={}, parameters={"mode": "assisted", "speed_scale": 1.0})
        self.client.start = self._start
        self.client.cancel = lambda: setattr(self.subscribers, "has_task", False)
        self.client.set.side_effect = self.client.parameters.__setitem__
        self.client.rearrange.return_value = ["operator/1"]
        runtime = RuntimeParameters()
        parts = self.subscribers, self.active, self.client, ActionQueue()
        node = mock.Mock(**{"create_publisher.return_value.get_subscription_count.return_value": 1})
        node.get_clock.return_value = Clock()
        self.context = Context(node, self.server, mock.Mock(), runtime, model, *parts)
        self.page = Page(self.context)
        self.view = self.page.view
        self.browser = mock.Mock(camera=SimpleNamespace(position=np.array([0.0, 0.0, 5.0])))

    def stick(self, event):
        for handler in self.context.stick_handlers:
            handler(event)

    def _start(self, file, refuse=None):
        self.sent.append(file)
        self.refuse = refuse
        if not self.stopped:
            self.active.task, self.subscribers.has_task = file.task, True

    def run(self):
        for action in self.context.actions.take():
            try:
                action()
            except InputError as error:
                self.refusals.append(str(error))
        with (
            mock.patch.object(HeatmapPanel, "refresh"),
            mock.patch.object(Cameras, "aim"),
        ):
            for part in self.page._parts:
                part.refresh()

    def fire(self, callbacks, target, **fields):
        event = SimpleNamespace(client=self.browser, client_id=0, target=target, **fields)
        for callback in callbacks:
            with contextlib.suppress(StopIteration):  # none of them awaits anything
                callback(event).send(None)

    def control(self, label):
        controls = self.server.gui._gui_input_handle_from_uuid.values()
        return next(one for one in controls if getattr(one, "label", None) == label)

    def use(self, label, value=True):
        """Set the first control with that label, as a page would, and leave its action queued."""
        control = self.control(label)
        control._impl.value = value
        self.fire(control._impl.update_cb, control)

    def take(self, tool):
        self.use("Tool", tool)
        self.run()

    def drag(self, place, phases=("start", "update", "end"), connected=True):
        """A stroke of 5 cm from a place on the sheet."""
        sheet = self.view.sheet
        start = np.array([*place, sheet.height])
        for phase in phases:
            ends = {"start_position": start, "end_position": np.add(start, [0.05, 0, 0])}
            callbacks = [entry.callback for entry in sheet._surface._impl.drag_cb]
            self.fire(callbacks, sheet._surface, phase=phase, **ends)
        with mock.patch.object(self.server, "get_clients", return_value={0} if connected else {}):
            self.run()

    def finish(self):
        wait_for(lambda: self.run() or not self.context.actions)

    def load(self, file, wait=True):
        self.use("Load and send", SimpleNamespace(name="a.yaml", content=file.text().encode()))
        self.finish() if wait else self.run()

    def save(self, folder):
        self.browser.reset_mock()
        self.use("Save")
        self.finish()
        if not self.browser.send_file_download.called:
            return None
        (folder / "saved.yaml").write_bytes(self.browser.send_file_download.call_args.args[1])
        return TaskFile.read(folder / "saved.yaml")

    def reward_at(self, place):
        task = self.sent[-1].task
        distances = np.linalg.norm(task.positions - [*place, self.view.sheet.height], axis=1)
        return task.rewards[distances.argmin()]
