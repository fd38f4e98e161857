"""The table of commands. Only the one that is run is imported, so that each starts quickly."""

import importlib
from typing import Any

import typer
import typer.core

_COMMANDS = {
    "demo": "demo.demo",
    "pretrain": "pretrain.pretrain",
    "eval": "evaluate.evaluate",
    "record": "demonstrations.record",
    "learn-demos": "demonstrations.learn_demos",
    "new-robot": "new_robot.new_robot",
    "export": "export.export",
    "features": "export.features",
    "reproduce": "reproduce.reproduce",
    "goal": "send.goal",
    "object-goal": "send.object_goal",
    "formula": "send.formula",
    "reward": "send.reward",
    "task": "send.task",
    "imitate": "send.imitate",
    "constraint": "send.constraint",
    "cancel": "cancel.cancel",
    "resume": "cancel.resume",
    "node": "node.node",
    "doctor": "node.doctor",
}
"""The function of each command, by its module in this package."""
# The commands whose arguments may begin with a minus
_LENIENT = ("goal", "object-goal", "formula", "constraint", "node", "doctor")
_STYLE: dict[str, Any] = {
    "add_completion": False,
    "pretty_exceptions_enable": False,
    "rich_markup_mode": None,
}


class _LazyGroup(typer.core.TyperGroup):
    def list_commands(self, _: Any) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, _: Any, name: str) -> Any:
        if name not in _COMMANDS:
            self.commands = dict.fromkeys(_COMMANDS)  # type: ignore[assignment]  # for suggestions
            return None
        module, function = _COMMANDS[name].split(".")
        command = getattr(importlib.import_module(f"zs_robot.cli.{module}"), function)
        summary = str(command.__doc__).partition("\n")[0]  # or the list would cut it short
        single, settings = typer.Typer(**_STYLE), {"ignore_unknown_options": name in _LENIENT}
        single.command(name, short_help=summary, context_settings=settings)(command)
        return typer.main.get_command(single)


app = typer.Typer(cls=_LazyGroup, no_args_is_help=True, **_STYLE)


@app.callback()
def _main() -> None:
    """Zero-shot robot control: pretrain without rewards, then give any goal or reward."""
