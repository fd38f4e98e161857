"""The row of tools with which an operator gives tasks. One tool is selected at a time."""

import html
import math
from collections.abc import Callable, Mapping
from typing import Any

from zs_robot.console.bar import reworded
from zs_robot.console.context import Context
from zs_robot.console.widgets import paragraph, table
from zs_robot.errors import InputError
from zs_robot.robots.features import Feature
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.task_file import TaskFile

_SELECTED_STYLE = "background: #1971c2; color: white"


class Tool:
    """One way to give a task. Its constructor adds its controls to the panel."""

    hint: str
    """The instructions shown while the tool is selected."""

    def refresh(self, selected: bool) -> None:
        """Update the tool's controls and its part of the scene."""

    def close(self) -> None:
        """End the tool's publishers."""


class FormulaTool(Tool):
    """The Formula tool: a text box, examples that fill it, and the robot's features."""

    hint = "Type a reward, and press Enter or Send. near(value, target, width) is 1 at the target."

    def __init__(self, context: Context, examples: Mapping[str, str]) -> None:
        self._context, self._examples, gui = context, examples, context.server.gui
        self._choice = gui.add_dropdown("Example", [*examples])
        self._choice.on_update(self._on_example)
        self._box: Any = gui.add_text("Formula", examples[self._choice.value], multiline=True)
        self._latched = context.latch(self._box)
        gui.add_button("Send").on_click(context.queued(self._send))
        self._note = gui.add_html("")
        self._refusal: tuple[str, object] = "", None  # and the situation in which it came
        with gui.add_folder("Features"):
            gui.add_html(table({one.name: _range(one) for one in context.model.robot.features}))

    def refresh(self, selected: bool) -> None:
        """Show the last refusal while its cause may last, and else the formula in force."""
        (reason, situation), task = self._refusal, self._context.task
        if situation == self._situation(self._box.value):
            self._note.content = f'<p class="note refusal">{html.escape(reworded(reason))}</p>'
        else:
            self._refusal = "", None
            in_force = f"In force: {task.text}" if isinstance(task, Formula) else ""
            self._note.content = paragraph(in_force)

    async def _on_example(self, _: Any) -> None:
        self._box.value = self._examples[self._choice.value]

    def _send(self, _: object) -> None:
        text, self._refusal = self._latched(), ("", None)

        def refuse(reason: str) -> None:
            self._refusal = reason, self._situation(text)

        try:
            file = TaskFile(Formula(text))
            self._context.check()
        except InputError as error:
            refuse(str(error))
        else:
            self._context.client.start(file, refuse)

    def _situation(self, text: str) -> object:
        return text, self._context.subscribers.halted, self._context.subscribers.online


class Toolbox:
    """The tools' buttons, and the controls of the selected tool, which all open pages share."""

    def __init__(self, context: Context, factories: Mapping[str, Callable[[], Tool]]) -> None:
        self._context, gui = context, context.server.gui
        buttons = gui.add_button_group("Tool", [*factories])
        buttons.on_click(context.queued(lambda _: self._select(self._choice())))
        self._choice = context.latch(buttons)
        self._hint = gui.add_html("")
        self._folders = {name: gui.add_folder(None) for name in factories}
        self.tools: dict[str, Tool] = {}
        for name, make in factories.items():
            with self._folders[name]:
                self.tools[name] = make()
        self._select(next(iter(factories)))

    def refresh(self) -> None:
        """Update every tool."""
        for tool in self.tools.values():
            tool.refresh(tool is self.selected)

    def _select(self, name: str) -> None:
        self._context.actions.drag.abandon()
        self.selected = self.tools[name]
        for folder in self._folders.values():
            folder.visible = folder is self._folders[name]
        # viser does not mark the selected button.
        button = f"#root .mantine-Flex-root > button:nth-child({[*self.tools].index(name) + 1})"
        style = f"<style>{button} {{ {_SELECTED_STYLE} }}</style>"
        self._hint.content = style + paragraph(self.selected.hint)


def _range(feature: Feature) -> str:
    """A feature's range, unit and neutral value, in words."""
    bounded = math.isfinite(feature.upper - feature.lower)
    span = f"{feature.lower:.3g} to {feature.upper:.3g}" if bounded else "any value in"
    neutral = "" if feature.neutral is None else f", neutral {feature.neutral:.3g}"
    return f"{span} {feature.unit}".strip() + neutral
