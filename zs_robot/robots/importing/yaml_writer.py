"""Writes an imported arm's YAML file, with comments for whoever edits it."""

import textwrap
from collections.abc import Sequence
from typing import Any

import yaml

from zs_robot.robots.importing.importer import Imported

_WIDTH = 100
_COMMENT_COLUMN = 31


def write_yaml(imported: Imported, source: str) -> str:
    """The file's text. `source` names the file that the arm came from."""
    arm, values = imported.arm, imported.arm.description.model_dump(mode="json")
    ranges = zip(values["joints"], arm.lower, arm.upper, arm.slides, strict=True)

    def keys(**remarks: str) -> list[str]:
        return [_line(f"{key}: {_flow(values[key])}", remark) for key, remark in remarks.items()]

    def section(title: str, name: str, **remarks: str) -> list[str]:
        lines = [
            _line(f"  {_flow(k)}: {_flow(v)}", remarks.get(k)) for k, v in values[name].items()
        ]
        return ["", *_comment(title), f"{name}:", *lines]

    lines = [
        *_comment(f"Written by zs-robot new-robot from {source}. Units: metres, radians, seconds."),
        *(line for note in imported.notes for line in _comment(note, "- ")),
        *keys(
            name="", kind="", mjcf="relative to this file; holds the shapes and the joint ranges"
        ),
        *keys(base_frame="", tool_frame="", rate="commands a second"),
        "",
        "# In the order of the position controller's command array.",
        "joints:",
        *(
            _line(f"  - {_flow(name)}", f"{lower:.4g} to {upper:.4g} {'m' if slides else 'rad'}")
            for name, lower, upper, slides in ranges
        ),
        *keys(continuous="these have no end stops", home="where the simulation starts"),
        *section(
            f"Tool positions that tasks may ask for: {imported.share:.0%} of the free ones.",
            "workspace",
            box="{lower: [x, y, z], upper: [x, y, z]}; the tool never leaves it",
        ),
        *section(
            "What the safety filter enforces.",
            "limits",
            clearance="to the table, the obstacles, and between links",
            max_lead="of a target over the measured joint",
            joint_scales="each joint's share of the joint limits and max_lead",
        ),
        *section("The position servos of the simulation. They never reach a real arm.", "servos"),
        "",
        "# Links that always touch, or are close and cannot meet. Nothing keeps these apart.",
        *_rows("touching", values["touching"]),
        "",
        "# Your cell. These need no retraining: see docs/hardware.md.",
        *keys(table_height="above that of the MJCF", tool="a tool that the file did not have"),
    ]
    return "\n".join(lines) + "\n"


def _rows(key: str, rows: Sequence[Any]) -> list[str]:
    return [f"{key}:", *(f"  - {_flow(row)}" for row in rows)] if rows else [f"{key}: []"]


def _flow(value: Any) -> str:
    """On one line, and quoted where YAML would read a name as something else."""
    text = yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=float("inf"))
    return text.strip()[1:-1]


def _line(text: str, remark: str | None) -> str:
    return f"{text:<{_COMMENT_COLUMN - 3}}   # {remark}" if remark else text


def _comment(text: str, bullet: str = "") -> list[str]:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    indents = {"initial_indent": f"# {bullet}", "subsequent_indent": "# " + len(bullet) * " "}
    return textwrap.TextWrapper(_WIDTH, **indents).wrap(printable)  # type: ignore[arg-type]
