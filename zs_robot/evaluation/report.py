"""An evaluation's results for people: a text summary, and a page of plots.

Matplotlib is imported only for the page, as it takes long to load.
"""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zs_robot.errors import InputError
from zs_robot.storage import atomic_path

if TYPE_CHECKING:
    from zs_robot.evaluation.suite import Columns, Suite

_UNITS = {
    "m": (1000, " mm"),
    "rad": (180 / math.pi, "°"),
    "s": (1, " s"),
    "mps": (1, " m/s"),
    "radps": (1, " rad/s"),
    "score": (1, ""),
    "ratio": (1, " times"),
}
"""By the last word of a figure's name: its scale and unit. Any other figure is a share."""


def summary(result: dict[str, Any]) -> str:
    """The text form of a result: its counts, and each figure that has a confidence interval."""
    lines = [f"{result['model']}, {result['mode']} mode, with 95% confidence intervals"]
    for task, figures in result.items():
        if not isinstance(figures, dict):
            continue
        lines.append(task)
        for name, value in figures.items():
            if f"{name}_ci" in figures:
                stem, _, unit = name.rpartition("_")
                scale, sign = _UNITS.get("score" if name.startswith("score") else unit, (100, "%"))
                low, high = (f"{scale * bound:.3f}" for bound in figures[f"{name}_ci"])
                label = stem if stem and unit in _UNITS else name
                lines.append(f"  {label:<24}{scale * value:8.3f}{sign:<6}  {low} to {high}")
            elif name.endswith(("episodes", "contacts")):
                lines.append(f"  {name:<24}{value:4d}")
            elif name.endswith("detours"):
                lines.append(f"  {name:<24}{100 * value:8.3f}%")
            elif value is None:
                lines.append(f"  {name:<24}    none: no specialist's return is stored")
            elif name == "by_formula":
                lines += _table(value)
    lines += [f"{task}\n  no such task fits this robot" for task in result.get("no_task_fits", ())]
    return "\n".join(lines)


def _table(rows: dict[str, dict[str, Any]]) -> list[str]:
    """A header, and a line with the numbers of each named row."""
    keys = [key for key, value in next(iter(rows.values())).items() if isinstance(value, float)]
    width = max(16, *map(len, rows))
    return [f"    {'':<{width}}" + "".join(f"{key:>16}" for key in keys)] + [
        f"    {name:<{width}}" + "".join(f"{row[key]:16.3f}" for key in keys)
        for name, row in rows.items()
    ]


def check_report_path(path: Path) -> None:
    """Refuse a path that cannot be written, before any episode is run."""
    from matplotlib.backend_bases import FigureCanvasBase

    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"{path}: a report's name must end in .png, .svg or .pdf")
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}")


def write_report(suite: "Suite", measured: "dict[str, Columns]", path: Path) -> None:
    """Write the suite's page of plots, in the format that the file's name gives."""
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    title = f"{suite.model.identity}, {suite.settings.mode} mode"
    figure.suptitle(title, size="x-large", parse_math=False)
    suite.draw_report(figure, measured)
    with atomic_path(path) as draft:
        figure.savefig(draft, dpi=90)
