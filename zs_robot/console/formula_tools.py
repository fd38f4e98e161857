"""The tools in which an operator types a formula: a reward, or a constraint."""

import html
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from zs_robot.console.bar import reworded
from zs_robot.console.context import Context
from zs_robot.console.toolbox import Tool
from zs_robot.console.widgets import paragraph, table
from zs_robot.errors import InputError
from zs_robot.robots.features import Feature
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.task_file import TaskFile

_MAX_ROWS = 10  # a longer list of features starts folded, or it would hide the heat maps


class FormulaBox(Tool, ABC):
    """A text box with Send, examples that fill it, and the robot's features."""

    label: str

    def __init__(self, context: Context, examples: Mapping[str, str]) -> None:
        self._context, self._examples, gui = context, examples, context.server.gui
        self._choice = gui.add_dropdown("Example", [*examples])
        self._choice.on_update(self._on_example)
        self._box: Any = gui.add_text(self.label, examples[self._choice.value], multiline=True)
        self._latched = context.latch(self._box)
        self._add_buttons()
        self._note = gui.add_html("")
        self._refusal: tuple[str, object] = "", None  # and the situation in which it came
        ranges = {one.name: _range(one) for one in context.model.robot.features}
        with gui.add_folder("Features", expand_by_default=len(ranges) <= _MAX_ROWS):
            gui.add_html(table(ranges))

    def refresh(self, selected: bool) -> None:
        """Show the last refusal while its cause may last, and else the formula in force."""
        reason, situation = self._refusal
        if situation == self._situation(self._box.value):
            self._note.content = f'<p class="note refusal">{html.escape(reworded(reason))}</p>'
        else:
            self._refusal, text = ("", None), self._in_force()
            self._note.content = paragraph(text and f"In force: {text}")

    @abstractmethod
    def _command(self, text: str) -> TaskFile:
        """What to send for the box's text. Raises InputError if nothing may be sent."""

    @abstractmethod
    def _in_force(self) -> str:
        """The text of the formula in force, or nothing."""

    def _add_buttons(self) -> None:
        send = self._context.server.gui.add_button("Send")
        send.on_click(self._context.queued(lambda _: self._send(self._latched())))

    async def _on_example(self, _: Any) -> None:
        self._box.value = self._examples[self._choice.value]

    def _send(self, text: str) -> None:
        shown, self._refusal = self._latched(), ("", None)

        def refuse(reason: str) -> None:
            self._refusal = reason, self._situation(shown)

        try:
            self._context.client.start(self._command(text), refuse)
        except InputError as error:
            refuse(str(error))

    def _situation(self, text: str) -> object:
        return text, self._context.subscribers.halted, self._context.subscribers.online


class FormulaTool(FormulaBox):
    """The Formula tool, which starts a task."""

    label = "Formula"
    hint = "Type a reward, and press Enter or Send. near(value, target, width) is 1 at the target."

    def _command(self, text: str) -> TaskFile:
        file = TaskFile(Formula(text))
        self._context.check()
        return file

    def _in_force(self) -> str:
        task = self._context.task
        return task.text if isinstance(task, Formula) else ""


class ConstraintTool(FormulaBox):
    """The Constraint tool, which sets the condition that every task must keep."""

    label = "Constraint"
    hint = (
        "Type a condition that must always hold, and press Enter or Send. "
        "One that is refused, or already broken, stops the robot."
    )

    def _add_buttons(self) -> None:
        super()._add_buttons()
        clear = self._context.server.gui.add_button("Clear the constraint", color="gray")
        clear.on_click(self._context.queued(lambda _: self._send("")))

    def _command(self, text: str) -> TaskFile:
        return TaskFile(constraint=text)

    def _in_force(self) -> str:
        return self._context.subscribers.status.get("standing_constraint", "")


def _range(feature: Feature) -> str:
    """A feature's range, unit and neutral value, in words."""
    bounded = math.isfinite(feature.upper - feature.lower)
    span = f"{feature.lower:.3g} to {feature.upper:.3g}" if bounded else "any value in"
    neutral = "" if feature.neutral is None else f", neutral {feature.neutral:.3g}"
    return f"{span} {'' if feature.unit == '1' else feature.unit}".strip() + neutral
