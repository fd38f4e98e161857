"""The panels that every robot has: settings, health, pretraining, demonstrators and task files."""

import math
import pathlib
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, get_args

import numpy as np
from viser import GuiApi, UploadedFile

from zs_robot.console.context import Context
from zs_robot.console.subscribers import HISTORY, Subscribers, number
from zs_robot.console.widgets import SliderField, add_plot, paragraph, table, untouched
from zs_robot.control.settings import Mode
from zs_robot.errors import InputError
from zs_robot.ros.sender import is_ours
from zs_robot.tasks.task_file import TaskFile
from zs_robot.tasks.types import Imitate

_PLOT_PERIOD = 1.0  # s
_SETTLING = 2.0  # s for which a control keeps what the operator set, whatever the runtime reports
_TYPING = 30.0  # s for which a field keeps text that has not been applied
_SILENCE = 60.0  # s
_SETTINGS_HINT = (
    "In policy mode the model drives alone, and in assisted mode planners help it. "
    "A speed of 1 is the robot's limit."
)
_OWN_ROWS = ("message", "seconds", "seconds_left", "goal_error_m")


class SettingsPanel:
    """Controls that set the runtime's parameters, and follow them.

    A typed speed applies on Enter or on leaving the field: 10 must not pass through 1.
    """

    def __init__(self, context: Context) -> None:
        self._context, gui = context, context.server.gui
        self._mode: Any = gui.add_dropdown("Mode", get_args(Mode))
        self._mode.on_update(context.queued(lambda _: context.client.set("mode", self._mode.value)))
        with gui.add_form(None) as form:
            self._speed = SliderField(context, "Speed", 1.0, (0.01, 1.0), 0.01)
        gui.add_html(paragraph(_SETTINGS_HINT))
        form.on_submit(context.queued(self._apply_speed))
        self._speed.slider.on_update(context.queued(self._apply_speed))
        context.checks.append(self._check_speed)
        self._applied, self._hold_until = self._speed.text.value, 0.0

    def refresh(self) -> None:
        """Show the values in force."""
        known, mode, speed = self._context.client.parameters, self._mode, self._speed
        offline = not (known and self._context.subscribers.online)
        mode.disabled = speed.text.disabled = speed.slider.disabled = offline
        if known and untouched(mode, _SETTLING):
            mode.value = known["mode"]
        typing = speed.text.value != self._applied and not untouched(speed.text, _TYPING)
        if known and not typing and time.monotonic() > self._hold_until:
            speed.show(known["speed_scale"])
            self._applied = speed.text.value

    def _check_speed(self) -> None:
        """Apply a typed speed, so that no task starts at a speed other than the one shown."""
        if self._speed.text.value != self._applied:
            self._apply_speed()

    def _apply_speed(self, _: object = None) -> None:
        self._context.client.set("speed_scale", self._speed.read())
        self._applied, self._hold_until = self._speed.text.value, time.monotonic() + _SETTLING


class HealthPanel:
    """Plots of the last minute's tick time, and of the error if the tasks have one."""

    def __init__(self, context: Context) -> None:
        self._subscribers, gui = context.subscribers, context.server.gui
        self._errors = add_plot(gui, "Error (mm)", 1, (-HISTORY, 0))
        self._ticks = add_plot(
            gui, "Tick time (ms): mean in blue, longest in yellow", 2, (-HISTORY, 0)
        )
        self._facts = gui.add_html("")
        self._due = 0.0

    def refresh(self) -> None:
        """Redraw the plots, once a second."""
        subscribers, now = self._subscribers, time.monotonic()
        if now < self._due:
            return
        self._due = now + _PLOT_PERIOD
        self._errors.visible = bool(subscribers.errors)
        if subscribers.errors:
            times, errors = np.array(subscribers.errors).T
            self._errors.data = (times - now, (1000 * errors).round(1))
        if subscribers.ticks:
            times, *ticks = np.nan_to_num(np.array(subscribers.ticks).T)
            self._ticks.data = (times - now, *ticks)
        facts = {
            "Rate (Hz)": subscribers.diagnostics.get("rate_hz", ""),
            "Late ticks": subscribers.diagnostics.get("overruns", ""),
        }
        self._facts.content = table(
            {k: text for k, text in facts.items() if text and subscribers.online}
        )


class TrainingPanel:
    """The progress and scores of `zs_pretrain`, hidden until it publishes."""

    def __init__(self, gui: GuiApi, subscribers: Subscribers) -> None:
        self._subscribers = subscribers
        self._curve: list[tuple[float, float]] = []
        with gui.add_folder("Pretraining", visible=False) as self._folder:
            self._bar: Any = gui.add_progress_bar(0.0)
            self._facts = gui.add_html("")
            self._plot = add_plot(gui, "Median goal error (mm)", 1, None, time_label="Minutes")

    def refresh(self) -> None:
        """Show the latest report."""
        progress = self._subscribers.progress
        self._folder.visible = bool(progress)
        if not progress:
            return
        spent, left = (max(0.0, number(progress, key)) for key in ("seconds", "seconds_left"))
        error, stage = 1000 * number(progress, "goal_error_m"), progress["message"]
        if stage != "finished" and time.monotonic() > self._subscribers.progress_at + _SILENCE:
            stage += ", but silent for over a minute"
        facts, self._bar.value = {"Stage": stage}, 0.0
        if not math.isnan(number(progress, "seconds_left")):
            self._bar.value = 100 * spent / max(spent + left, 1e-9)
            facts["Time left"] = "{}:{:02d}".format(*divmod(round(left), 60))
        if not math.isnan(error):
            facts["Goal error"] = f"{error:.1f} mm"
            earlier = [point for point in self._curve if point[0] <= spent / 60]  # of this run
            if not earlier or earlier[-1][1] != error:
                self._curve = [*earlier, (spent / 60, error)]
                self._plot.data = tuple(np.array(self._curve).T.copy())
        self._plot.visible = len(self._curve) > 1
        others = dict(_readable(progress, key) for key in progress if key not in _OWN_ROWS)
        self._facts.content = table(facts | others)


def _readable(progress: dict[str, str], key: str) -> tuple[str, str]:
    """A value's name and text, with errors in millimetres and shares in per cent."""
    name, value = key.replace("_", " ").capitalize(), number(progress, key)
    if key.endswith("_m") and math.isfinite(value):
        return name.removesuffix(" m"), f"{1000 * value:.1f} mm"
    if key.endswith("_mps") and math.isfinite(value):
        return name.removesuffix(" mps"), f"{value:.2f} m/s"
    if key.endswith(("success", "falls")) and math.isfinite(value):
        return name, f"{value:.0%}"
    return name, progress[key]


class DemonstratorPanel:
    """The choice of a demonstrator to imitate, hidden while the runtime knows none."""

    def __init__(self, context: Context) -> None:
        self._context, gui = context, context.server.gui
        with gui.add_folder("Demonstrators", visible=False) as self._folder:
            self._name = gui.add_dropdown("Name", ("",))
            name = context.latch(self._name)
            gui.add_button("Imitate").on_click(
                context.queued(lambda _: context.start(Imitate(name())))
            )

    def refresh(self) -> None:
        """List the names in the status."""
        listed = self._context.subscribers.status.get("demonstrators", "").split(",")
        names = tuple(dict.fromkeys(filter(None, map(str.strip, listed))))
        self._folder.visible = bool(names)
        if names and names != self._name.options:
            self._name.options = names


class TaskFilePanel:
    """Buttons that download the task in force, and send a task file whole or not at all.

    YAML is read and written on another thread, since a large file would hold up the whole page.
    """

    def __init__(self, context: Context) -> None:
        self._context, gui = context, context.server.gui
        self._kind = context.model.robot.description.kind
        self._thread = ThreadPoolExecutor(1)
        with gui.add_form(None):  # which the style sheet keeps in view, as one row
            save = gui.add_button("Save", color="gray")
            upload = gui.add_upload_button("Load and send", color="gray", mime_type=".yaml,.yml")
        save.on_click(context.queued(self._save, after_reply=True))
        upload.on_upload(self._on_upload)

    def _save(self, event: Any) -> None:
        context = self._context
        obstacles = tuple(filter(is_ours, context.client.obstacles.values()))
        constraint = context.subscribers.status.get("constraint") or None
        file = TaskFile(context.task, context.active.overlay, obstacles, self._kind, constraint)
        download = partial(event.client.send_file_download, "task.yaml", save_immediately=True)
        text = self._thread.submit(file.text)
        context.post(lambda: download(text.result().encode()), text.done)

    async def _on_upload(self, event: Any) -> None:
        """Queue the file's task at once, so that a stop drops it while it is being read."""
        file = self._thread.submit(self._read, event.target.value)
        self._context.post(lambda: self._context.start(file.result()), file.done)

    def _read(self, upload: UploadedFile) -> TaskFile:
        with tempfile.TemporaryDirectory() as folder:
            path = pathlib.Path(folder, "task.yaml")
            path.write_bytes(upload.content)
            try:
                file = TaskFile.read(path)
            except InputError as error:
                raise InputError(str(error).replace(str(path), upload.name)) from None
        features = self._context.model.robot.features
        file.require_kind(self._kind, [feature.name for feature in features])
        return file
