"""The table of commands. Each imports ROS or torch only when it runs, if it needs them."""

import typer

from zs_robot.cli import (
    demo,
    demonstrations,
    doctor,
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
app.command("demo")(demo.demo)
app.command("pretrain")(pretrain.pretrain)
app.command("eval")(evaluate.evaluate)
app.command("record")(demonstrations.record)
app.command("learn-demos")(demonstrations.learn_demos)
app.command("new-robot")(new_robot.new_robot)
app.command("export")(export.export)
app.command("reproduce")(reproduce.reproduce)
# Unknown options pass as arguments: negative numbers, and ROS's own flags.
app.command("goal", context_settings={"ignore_unknown_options": True})(send.goal)
app.command("reward")(send.reward)
app.command("task")(send.task)
app.command("imitate")(send.imitate)
app.command("node", context_settings={"ignore_unknown_options": True})(node.node)
app.command("doctor", context_settings={"ignore_unknown_options": True})(doctor.doctor)
