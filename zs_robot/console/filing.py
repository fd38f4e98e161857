"""Saves the task as a file in the browser, and loads one from it."""

import pathlib
import tempfile
import time
from typing import Any

from zs_robot.console.desk import Desk
from zs_robot.errors import InputError
from zs_robot.ros.sender import is_ours
from zs_robot.tasks.task_file import Sendable, TaskFile

_PATIENCE = 3.0  # s for the runtime to take a file's obstacles


class Filing:
    """A file's task is sent only once the runtime holds the file's obstacles."""

    def __init__(self, desk: Desk) -> None:
        self._desk, gui = desk, desk.server.gui
        gui.add_button("Save", color="gray").on_click(desk.later(self._save))
        upload = gui.add_upload_button("Load and send", color="gray", mime_type=".yaml,.yml")
        upload.on_upload(desk.later(self._load))

    def _save(self, event: Any) -> None:
        desk = self._desk
        obstacles = tuple(filter(is_ours, desk.remote.obstacles.values()))
        text = TaskFile(desk.asked.task, desk.asked.overlay, obstacles).text()
        event.client.send_file_download("task.yaml", text.encode(), save_immediately=True)

    def _load(self, event: Any) -> None:
        upload, remote = event.target.value, self._desk.remote
        with tempfile.TemporaryDirectory() as folder:
            path = pathlib.Path(folder, "task.yaml")
            path.write_bytes(upload.content)
            try:
                file = TaskFile.read(path)
            except InputError as error:
                raise InputError(str(error).replace(str(path), upload.name)) from None
        names = remote.rearrange(file.obstacles) if file.obstacles else []
        if file.overlay:
            remote.send(file.overlay)
        if file.task:
            self._start(file.task, names, time.monotonic() + _PATIENCE)

    def _start(self, task: Sendable, obstacles: list[str], deadline: float) -> None:
        if self._desk.remote.holds(obstacles):
            self._desk.remote.send(task)
        elif time.monotonic() > deadline:
            raise InputError("zs_runtime has not taken the obstacles, so the task was not sent")
        else:
            self._desk.inbox.append(lambda: self._start(task, obstacles, deadline))
