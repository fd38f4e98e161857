"""Drag a goal, or type one."""

import time
from typing import Any

import numpy as np

from zs_robot.console.context import Context
from zs_robot.console.fields import NumberField
from zs_robot.console.tools.handles import add_handle, is_free
from zs_robot.console.tools.tool import Tool
from zs_robot.tasks.task_file import TaskFile
from zs_robot.tasks.types import Goal

_PERIOD = 0.1  # s between goals during a drag


class GoalTool(Tool):
    """The handle rests on the goal, or else on the robot, so that a touch causes no leap."""

    name, hint = "Goal", "Drag the handle, and the robot follows. Or type a position in metres."

    def __init__(self, desk: Context) -> None:
        super().__init__(desk)
        gui, start = desk.server.gui, desk.body.point.round(2)
        self._handle = add_handle(desk, "/goal")
        self._handle.on_update(desk.later(self._on_drag))
        self._posed = gui.add_checkbox("Orientation", False, hint="Ask for an orientation too")
        self._wants_pose = desk.latch(self._posed)
        self._typed = [
            NumberField(desk, f"{axis} (m)", value)
            for axis, value in zip("XY" if desk.body.flat else "XYZ", start, strict=False)
        ]
        gui.add_button("Go").on_click(desk.later(self._on_go))
        self._moved, self._due = False, 0.0

    def refresh(self, in_hand: bool) -> None:
        """Put the handle back where it belongs, unless it is being dragged."""
        self._handle.visible = in_hand and self.desk.body.heard
        self._place_handle(self._posed.value)

    def _place_handle(self, posed: bool) -> None:
        body, handle, task = self.desk.body, self._handle, self.desk.asked.task
        goal = task if isinstance(task, Goal) and self.desk.watch.has_task else None
        free, toggled = is_free(self.desk, handle), handle.disable_rotations == posed
        if free:
            handle.position = (goal.position if goal else body.point).round(4)
        if free or toggled:
            turn = (
                body.orientation if goal is None or goal.orientation is None else goal.orientation
            )
            handle.wxyz = np.roll(turn, 1).round(4) if posed else (1, 0, 0, 0)
        handle.disable_rotations = not posed

    def _on_go(self, _: object) -> None:
        position = [*(field.read() for field in self._typed), 0.0][:3]
        self._place_handle(self._wants_pose())
        self.desk.start(TaskFile(self._goal_at(np.array(position))))

    def _on_drag(self, event: Any) -> None:
        """A handle that is only touched sends nothing."""
        now = time.monotonic()
        self._moved = event.phase == "update" or (self._moved and event.phase == "end")
        if self._moved and (event.phase == "end" or now >= self._due):
            self.desk.check()
            self._due, position = now + _PERIOD, self.desk.body.pull_in(self._handle.position)
            for field, value in zip(self._typed, position.round(3), strict=False):
                field.show(value)
            self.desk.remote.send(self._goal_at(position))

    def _goal_at(self, position: np.ndarray) -> Goal:
        posed = not self._handle.disable_rotations
        return Goal(position, np.roll(self._handle.wxyz, -1) if posed else None)
