"""The table of commands. Each imports ROS or torch only when it runs, if it needs them."""

from collections.abc import Callable

import typer

from zs_robot.cli import (
    demo,
    demonstrations,
    evaluate,
    export,
    new_robot,
    node,
    pretrain,
    reproduce,
    send,
)

app = typer.Typer(
    help="Zero-shot robot control: pretrain without rewards, then give any goal or reward.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.demo,
    "pretrain": pretrain.pretrain,
    "eval": evaluate.evaluate,
    "record": demonstrations.record,
    "learn-demos": demonstrations.learn_demos,
    "new-robot": new_robot.new_robot,
    "export": export.export,
    "features": export.features,
    "reproduce": reproduce.reproduce,
    "goal": send.goal,
    "object-goal": send.object_goal,
    "formula": send.formula,
    "reward": send.reward,
    "task": send.task,
    "imitate": send.imitate,
    "constraint": send.constraint,
    "cancel": send.cancel,
    "node": node.node,
    "doctor": node.doctor,
}
# The commands whose arguments may begin with a minus
_LENIENT = ("goal", "object-goal", "formula", "constraint", "node", "doctor")

for name, command in _COMMANDS.items():
    summary = str(command.__doc__).partition("\n")[0]  # or the list would cut it short
    settings = {"ignore_unknown_options": name in _LENIENT}
    app.command(name, short_help=summary, context_settings=settings)(command)
