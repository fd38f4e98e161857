"""Drag a goal, or type one."""

import time
from typing import Any

import numpy as np

from zs_robot.console.desk import Desk
from zs_robot.console.tools.handles import add_handle, is_free
from zs_robot.console.tools.tool import Tool
from zs_robot.tasks.kinds import Goal

_PERIOD = 0.1  # s between goals during a drag


class GoalTool(Tool):
    """The handle rests on the goal, or else on the robot, so that a touch causes no leap."""

    name, hint = "Goal", "Drag the handle, and the robot follows. Or type a position in metres."

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        gui, start = desk.server.gui, desk.body.point.round(2)
        self._handle = add_handle(desk, "/goal")
        self._handle.on_update(desk.later(self._on_drag))
        self._posed = gui.add_checkbox("Orientation", False, hint="Ask for an orientation too")
        self._typed: Any = (
            gui.add_vector2("Position", start[:2], step=0.01)
            if desk.body.flat
            else gui.add_vector3("Position", start, step=0.01)
        )
        gui.add_button("Go").on_click(
            desk.later(lambda _: self._send(np.array([*self._typed.value, 0.0][:3])))
        )
        self._dragging, self._due = False, 0.0

    def refresh(self, in_hand: bool) -> None:
        """Put the handle back where it belongs, unless it is being dragged."""
        body, handle, task = self.desk.body, self._handle, self.desk.asked.task
        handle.visible, handle.disable_rotations = in_hand and body.heard, not self._posed.value
        if is_free(handle, self._dragging):
            goal = task if isinstance(task, Goal) and self.desk.watch.has_task else None
            turn = (
                body.orientation if goal is None or goal.orientation is None else goal.orientation
            )
            handle.position = (goal.position if goal else body.point).round(4)
            handle.wxyz = np.roll(turn, 1).round(4) if self._posed.value else (1, 0, 0, 0)

    def _on_drag(self, event: Any) -> None:
        now, self._dragging = time.monotonic(), event.phase != "end"
        if event.phase == "end" or (event.phase == "update" and now >= self._due):
            self._due, position = now + _PERIOD, self.desk.body.pull_in(self._handle.position)
            self._typed.value = position[: len(self._typed.value)].round(3)
            self._send(position)

    def _send(self, position: np.ndarray) -> None:
        turn = np.roll(self._handle.wxyz, -1) if self._posed.value else None
        self.desk.remote.send(Goal(position, turn))
