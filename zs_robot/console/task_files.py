"""Saves the task as a file in the browser, and loads one from it."""

import pathlib
import tempfile
from typing import Any

from zs_robot.console.context import Context
from zs_robot.errors import InputError
from zs_robot.ros.sender import is_ours
from zs_robot.tasks.task_file import TaskFile


class TaskFiles:
    """Save writes what is in force. Load sends all of a file, or none of it."""

    def __init__(self, desk: Context) -> None:
        self._desk, gui = desk, desk.server.gui
        self._kind = desk.model.robot.description.kind
        gui.add_button("Save", color="gray").on_click(desk.later(self._save, after_reply=True))
        upload = gui.add_upload_button("Load and send", color="gray", mime_type=".yaml,.yml")
        self._upload = desk.latch(upload)
        upload.on_upload(desk.later(self._load))

    def _save(self, event: Any) -> None:
        desk = self._desk
        obstacles = tuple(filter(is_ours, desk.remote.obstacles.values()))
        text = TaskFile(desk.task, desk.asked.overlay, obstacles, self._kind).text()
        event.client.send_file_download("task.yaml", text.encode(), save_immediately=True)

    def _load(self, _: object) -> None:
        upload = self._upload()
        with tempfile.TemporaryDirectory() as folder:
            path = pathlib.Path(folder, "task.yaml")
            path.write_bytes(upload.content)
            try:
                file = TaskFile.read(path)
            except InputError as error:
                raise InputError(str(error).replace(str(path), upload.name)) from None
        file.require_kind(self._kind)
        self._desk.start(file)
