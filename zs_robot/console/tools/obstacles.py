"""Shows the obstacles that the runtime holds, and lets the operator place and move some."""

import dataclasses
import math
from functools import partial
from typing import Any

import numpy as np
from viser import BoxHandle, CylinderHandle, IcosphereHandle, SceneNodeHandle

from zs_robot.console.context import Context
from zs_robot.console.fields import NumberField
from zs_robot.console.tools.handles import add_handle, is_free
from zs_robot.console.tools.tool import Tool
from zs_robot.errors import InputError
from zs_robot.robots.obstacles import MAX_OBSTACLES, Obstacle
from zs_robot.ros.sender import is_ours

_OURS, _OTHERS = (240, 150, 60), (150, 155, 165)


class ObstacleTool(Tool):
    """Nothing is drawn before the runtime holds it, so what is seen is what is avoided."""

    name = "Obstacle"
    hint = "Click the sheet to place one. Click one to select it, and drag its handle to move it."

    def __init__(self, desk: Context) -> None:
        super().__init__(desk)
        gui, side = desk.server.gui, round(0.2 * desk.body.robot.reach, 2)
        self._shape = desk.latch(gui.add_dropdown("Shape", ("box", "sphere", "cylinder")))
        hint = "A sphere takes the largest as its diameter, and a cylinder the larger of X and Y"
        self._size = [
            NumberField(desk, f"Size {axis} (m)", side, (0.01, math.inf), hint) for axis in "XYZ"
        ]
        self._remove = gui.add_button("Remove the selected one", color="gray")
        self._remove.on_click(desk.later(self._on_remove))
        self._handle = add_handle(desk, "/obstacle_handle")
        self._handle.on_update(desk.later(self._on_drag))
        self._drawn: dict[Obstacle, SceneNodeHandle] = {}
        self._selected = ""
        self._count = 0

    def pen(self, stroke: np.ndarray) -> None:
        """Select the obstacle at the end of a stroke, or place one there."""
        ours = [one for one in self.desk.remote.obstacles.values() if is_ours(one)]
        for obstacle in ours:
            if (np.abs(stroke[-1] - obstacle.position) <= np.divide(obstacle.size, 2))[:2].all():
                self._selected = obstacle.name
                return
        if len(self.desk.remote.obstacles) >= MAX_OBSTACLES:
            raise InputError(f"there are {MAX_OBSTACLES} obstacles already")
        size = tuple(field.read() for field in self._size)
        lift = [0, 0, size[2] / 2 if self.desk.body.flat else 0]
        new = Obstacle(self._shape(), tuple((stroke[-1] + lift).round(3)), size)
        (self._selected,) = self.desk.remote.rearrange([new])

    def refresh(self, in_hand: bool) -> None:
        """Draw them as they now are."""
        held = self.desk.remote.obstacles
        for obstacle in self._drawn.keys() - set(held.values()):
            self._drawn.pop(obstacle).remove()
        for obstacle in set(held.values()) - self._drawn.keys():
            self._drawn[obstacle] = solid = self._draw(obstacle)
            if is_ours(obstacle):
                solid.on_click(self.desk.later(partial(self._select, obstacle.name)))
        selected = held.get(self._selected)
        self._remove.disabled = selected is None
        self._handle.visible = in_hand and selected is not None
        if selected and is_free(self.desk, self._handle):
            self._handle.position = np.array(selected.position)
            self._handle.wxyz = np.roll(selected.orientation, 1)

    def _draw(self, obstacle: Obstacle) -> BoxHandle | IcosphereHandle | CylinderHandle:
        self._count += 1
        scene, name, (x, y, z) = self.desk.server.scene, f"/obstacles/{self._count}", obstacle.size
        look: dict[str, Any] = {
            "color": _OURS if is_ours(obstacle) else _OTHERS,
            "position": obstacle.position,
            "wxyz": np.roll(obstacle.orientation, 1),
        }
        if obstacle.shape == "box":
            return scene.add_box(name, dimensions=(x, y, z), **look)
        if obstacle.shape == "sphere":
            return scene.add_icosphere(name, max(x, y, z) / 2, **look)
        return scene.add_cylinder(name, max(x, y) / 2, z, **look)

    def _on_drag(self, event: Any) -> None:
        """It moves on release: on the way, it might have been dragged through the robot."""
        old = self.desk.remote.obstacles.get(self._selected)
        if old and event.phase == "end":
            place, turn = self._handle.position.round(3), np.roll(self._handle.wxyz, -1)
            new = dataclasses.replace(old, position=tuple(place), orientation=tuple(turn))
            (self._selected,) = self.desk.remote.rearrange([new], [old])

    def _select(self, name: str, _: object) -> None:
        self._selected = name

    def _on_remove(self, _: object) -> None:
        if selected := self.desk.remote.obstacles.get(self._selected):
            self.desk.remote.rearrange(remove=[selected])
