"""The row of tools, and the controls of the one in hand."""

from zs_robot.console.context import Context, paragraph
from zs_robot.console.sheet import Sheet
from zs_robot.console.tools.drawing import KeepOutTool, PathTool, RewardTool
from zs_robot.console.tools.goal import GoalTool
from zs_robot.console.tools.obstacles import ObstacleTool
from zs_robot.console.tools.teaching import FeedbackTool

_TOOLS = (GoalTool, PathTool, RewardTool, KeepOutTool, ObstacleTool, FeedbackTool)
_CHOSEN = "background: #1971c2; color: white"


class Toolbox:
    """All open pages share the tool in hand."""

    def __init__(self, desk: Context) -> None:
        self._desk, gui = desk, desk.server.gui
        self._names = [tool.name for tool in _TOOLS]
        buttons = gui.add_button_group("Tool", self._names)
        buttons.on_click(desk.later(self._on_choice))
        self._choice = desk.latch(buttons)
        self._hint = gui.add_html("")
        self._folders = [gui.add_folder(None) for _ in _TOOLS]
        self._tools = []
        for folder, tool in zip(self._folders, _TOOLS, strict=True):
            with folder:
                self._tools.append(tool(desk))
        self.sheet = Sheet(desk)
        self._take(0)

    def refresh(self) -> None:
        """Keep the tools' parts of the scene up to date."""
        for index, tool in enumerate(self._tools):
            tool.refresh(index == self._in_hand)
        self.sheet.refresh()

    def _on_choice(self, _: object) -> None:
        self._desk.inbox.drag.abandon()
        self._take(self._names.index(self._choice()))

    def _take(self, index: int) -> None:
        self._in_hand, tool = index, self._tools[index]
        self.sheet.pen, self.sheet.trace = tool.pen, tool.trace
        for folder in self._folders:
            folder.visible = folder is self._folders[index]
        chosen = f"#root .mantine-Flex-root > button:nth-child({index + 1})"  # viser marks none
        self._hint.content = f"<style>{chosen} {{ {_CHOSEN} }}</style>{paragraph(tool.hint)}"
