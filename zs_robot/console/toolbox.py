"""The row of tools with which an operator gives tasks. One tool is selected at a time."""

from collections.abc import Callable, Mapping

from zs_robot.console.context import Context
from zs_robot.console.widgets import paragraph

_SELECTED_STYLE = "background: #1971c2; color: white"


class Tool:
    """One way to give a task. Its constructor adds its controls to the panel."""

    hint: str
    """The instructions shown while the tool is selected."""

    def refresh(self, selected: bool) -> None:
        """Update the tool's controls and its part of the scene."""

    def close(self) -> None:
        """End the tool's publishers."""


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
