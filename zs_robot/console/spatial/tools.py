"""The tools that set goals, place obstacles and give feedback."""

import dataclasses
import math
import time
from functools import partial
from typing import Any

import numpy as np
from viser import TransformControlsHandle

from zs_robot.console.context import Context
from zs_robot.console.scene import Solids
from zs_robot.console.spatial.drawing import DrawingTool
from zs_robot.console.spatial.robot import SpatialRobot
from zs_robot.console.toolbox import Tool
from zs_robot.console.widgets import NumberField, untouched
from zs_robot.errors import InputError
from zs_robot.robots.obstacles import MAX_OBSTACLES, Obstacle
from zs_robot.ros.sender import is_ours
from zs_robot.tasks.task_file import TaskFile
from zs_robot.tasks.types import Goal, ObjectGoal

_GOAL_PERIOD = 0.1  # s between goals during a drag
_SCORES = (("Good here", (47, 158, 68), 1.0), ("Bad here", (232, 89, 12), -1.0))
_HANDLE_HOLD = 1.0  # s that a handle stays where it was let go


class GoalTool(Tool):
    """The Goal tool. Its handle rests on the goal or the robot, so a touch causes no jump."""

    hint = "Drag the handle, and the robot follows. Or type a position, and press Enter or Go."
    goal_type: type[Goal | ObjectGoal] = Goal

    def __init__(self, context: Context, robot: SpatialRobot, name: str = "/goal") -> None:
        self._context, self._robot = context, robot
        gui, start = context.server.gui, self._robot.point.round(2)
        self._handle = _add_handle(context, robot, name)
        self._handle.on_update(context.queued(self._on_drag))
        self._posed = gui.add_checkbox("Orientation", False, hint="Ask for an orientation too")
        self._latched_posed = context.latch(self._posed)
        self._typed = [
            NumberField(context, f"{axis} (m)", value)
            for axis, value in zip(robot.axes.upper(), start, strict=False)
        ]
        gui.add_button("Go").on_click(context.queued(self._on_go))
        self._moved, self._due = False, 0.0

    def refresh(self, selected: bool) -> None:
        """Put the handle back where it belongs, unless it is being dragged."""
        self._handle.visible = selected and self._robot.has_state
        self._place_handle(self._posed.value)

    def _place_handle(self, posed: bool) -> None:
        robot, handle, task = self._robot, self._handle, self._context.active.task
        goal = (
            task
            if isinstance(task, self.goal_type) and self._context.subscribers.has_task
            else None
        )
        free, toggled = _is_free(self._context, handle), handle.disable_rotations == posed
        if free:
            handle.position = (goal.position if goal else robot.point).round(4)
        if free or toggled:
            turn = (
                robot.orientation if goal is None or goal.orientation is None else goal.orientation
            )
            handle.wxyz = np.roll(turn, 1).round(4) if posed else (1, 0, 0, 0)
        handle.disable_rotations = not posed

    def _on_go(self, _: object) -> None:
        position = [*(field.read() for field in self._typed), 0.0][:3]
        self._place_handle(self._latched_posed())
        self._context.start(TaskFile(self._goal_at(np.array(position))))

    def _on_drag(self, event: Any) -> None:
        """Send goals as the handle moves. A touch without motion sends nothing."""
        now = time.monotonic()
        self._moved = event.phase == "update" or (self._moved and event.phase == "end")
        if self._moved and (event.phase == "end" or now >= self._due):
            self._context.check()
            self._due, position = now + _GOAL_PERIOD, self._robot.pull_in(self._handle.position)
            for field, value in zip(self._typed, position.round(3), strict=False):
                field.show(value)
            self._context.client.send(self._goal_at(position))

    def _goal_at(self, position: np.ndarray) -> Goal | ObjectGoal:
        posed = not self._handle.disable_rotations
        return self.goal_type(position, np.roll(self._handle.wxyz, -1) if posed else None)


class ObstacleTool(DrawingTool):
    """The Obstacle tool. It draws only the obstacles that the runtime holds, and so avoids."""

    hint = "Click the sheet to place one. Click one to select it, and drag its handle to move it."

    def __init__(self, context: Context, robot: SpatialRobot) -> None:
        super().__init__(context, robot)
        gui, side = context.server.gui, round(0.2 * self._robot.reach, 2)
        self._shape = context.latch(gui.add_dropdown("Shape", ("box", "sphere", "cylinder")))
        hint = "A sphere takes the largest as its diameter, and a cylinder the larger of X and Y"
        self._size = [
            NumberField(context, f"Size {axis} (m)", side, (0.01, math.inf), hint) for axis in "XYZ"
        ]
        self._remove = gui.add_button("Remove the selected one", color="gray")
        self._remove.on_click(context.queued(self._on_remove))
        self._handle = _add_handle(context, robot, "/obstacle_handle")
        self._handle.on_update(context.queued(self._on_drag))
        self._solids = Solids(context.server.scene, "/obstacles")
        self._selected = ""

    def on_stroke(self, stroke: np.ndarray) -> None:
        """Select the obstacle at the end of a stroke, or place one there."""
        ours = [one for one in self._context.client.obstacles.values() if is_ours(one)]
        for obstacle in ours:
            if (np.abs(stroke[-1] - obstacle.position) <= np.divide(obstacle.size, 2))[:2].all():
                self._selected = obstacle.name
                return
        if len(self._context.client.obstacles) >= MAX_OBSTACLES:
            raise InputError(f"there are {MAX_OBSTACLES} obstacles already")
        size = tuple(field.read() for field in self._size)
        lift = [0, 0, 0 if "z" in self._robot.axes else size[2] / 2]
        new = Obstacle(self._shape(), tuple((stroke[-1] + lift).round(3)), size)
        (self._selected,) = self._context.client.rearrange([new])

    def refresh(self, selected: bool) -> None:
        """Redraw the obstacles that have changed."""
        held = self._context.client.obstacles
        for obstacle, solid in self._solids.show(held.values()).items():
            if is_ours(obstacle):
                solid.on_click(self._context.queued(partial(self._select, obstacle.name)))
        chosen = held.get(self._selected)
        self._remove.disabled = chosen is None
        self._handle.visible = selected and chosen is not None
        if chosen and _is_free(self._context, self._handle):
            self._handle.position = np.array(chosen.position)
            self._handle.wxyz = np.roll(chosen.orientation, 1)

    def _on_drag(self, event: Any) -> None:
        """Move the obstacle on release only, since a drag may pass through the robot."""
        old = self._context.client.obstacles.get(self._selected)
        if old and event.phase == "end":
            place, turn = self._handle.position.round(3), np.roll(self._handle.wxyz, -1)
            new = dataclasses.replace(old, position=tuple(place), orientation=tuple(turn))
            (self._selected,) = self._context.client.rearrange([new], [old])

    def _select(self, name: str, _: object) -> None:
        self._selected = name

    def _on_remove(self, _: object) -> None:
        if selected := self._context.client.obstacles.get(self._selected):
            self._context.client.rearrange(remove=[selected])


class FeedbackTool(Tool):
    """The Feedback tool. Rewards are published only while a button is held."""

    hint = "Hold a button to score where the robot is. It searches outward while you hold one."

    def __init__(self, context: Context) -> None:
        self._context = context
        for label, colour, reward in _SCORES:
            button = context.server.gui.add_button(label, color=colour)
            button.on_hold(context.queued(partial(self._score, reward)), callback_hz=10.0)

    def _score(self, reward: float, _: object) -> None:
        self._context.check()
        self._context.client.give_feedback(reward)


def _add_handle(context: Context, robot: SpatialRobot, name: str) -> TransformControlsHandle:
    """Add hidden arrows and rings to drag, scaled to the robot. On a floor they stay level."""
    return context.server.scene.add_transform_controls(
        name,
        scale=robot.extent * robot.layout.handle,
        line_width=4.0,
        active_axes=(True, True, "z" in robot.axes),
        depth_test=False,
        visible=False,
    )


def _is_free(context: Context, handle: TransformControlsHandle) -> bool:
    """Whether a handle may be put back where it belongs."""
    return context.actions.drag.target is not handle and untouched(handle, _HANDLE_HOLD)
