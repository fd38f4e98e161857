"""Scores as text, for people."""

import math
from typing import Any

_UNITS = {
    "m": (1000, " mm"),
    "rad": (180 / math.pi, "°"),
    "s": (1, " s"),
    "score": (1, ""),
    "ratio": (1, " times"),
}


def summary(result: dict[str, Any]) -> str:
    """Each figure of one evaluation that has a confidence interval, and the counts beside them."""
    lines = [f"{result['model']}, {result['mode']} mode, with 95% confidence intervals"]
    for kind, figures in result.items():
        if not isinstance(figures, dict):
            continue
        lines.append(kind)
        for name, value in figures.items():
            if f"{name}_ci" in figures:
                stem, _, unit = name.rpartition("_")
                scale, sign = _UNITS.get(unit, (100, "%"))
                low, high = (f"{scale * bound:.3f}" for bound in figures[f"{name}_ci"])
                label = stem if stem and unit in _UNITS else name
                lines.append(f"  {label:<18}{scale * value:8.3f}{sign:<3}  {low} to {high}")
            elif name.endswith(("episodes", "contacts")):
                lines.append(f"  {name:<18}{value:4d}")
            elif name.endswith("detours"):
                lines.append(f"  {name:<18}{100 * value:8.3f}%")
    lines += [f"{kind}\n  no such task fits this arm" for kind in result.get("no_task_fits", ())]
    return "\n".join(lines)
