"""Text for the MJCF and YAML files that an importer writes."""

import math
import textwrap
from typing import Any

import numpy as np
import yaml
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

_WIDTH = 100
_COMMENT_COLUMN = 31


def flow(value: Any) -> str:
    """A value as one line of YAML, quoted where a name would be read as something else."""
    text = yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=float("inf"))
    return text.strip()[1:-1]


def with_comment(text: str, remark: str | None) -> str:
    """A line with a comment at its end."""
    return f"{text:<{_COMMENT_COLUMN - 3}}   # {remark}" if remark else text


def comment(text: str, bullet: str = "") -> list[str]:
    """Any text as comment lines."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    indents = {"initial_indent": f"# {bullet}", "subsequent_indent": "# " + len(bullet) * " "}
    return textwrap.TextWrapper(_WIDTH, **indents).wrap(printable)  # type: ignore[arg-type]


def body_name(link: str) -> str:
    """The MJCF name of a link's body. MuJoCo reserves the name `world`."""
    return "the world" if link == "world" else link


def placement(pose: np.ndarray) -> dict[str, str]:
    """The `pos` and `quat` attributes of a transform (4, 4)."""
    turn = np.roll(Rotation.from_matrix(pose[:3, :3]).as_quat(canonical=True), 1)
    values = {"pos": numbers_text(pose[:3, 3]), "quat": numbers_text(turn)}
    return {key: text for key, text in values.items() if text not in ("0 0 0", "1 0 0 0")}


def numbers_text(values: ArrayLike) -> str:
    """Numbers as an attribute's value."""
    return " ".join(f"{value:.10g}" for value in np.round(np.asarray(values, float), 8) + 0.0)


def rounded(value: float) -> float:
    """A positive value, rounded down to three significant digits."""
    places = 2 - math.floor(math.log10(value))
    return round(math.floor(value * 10.0**places + 1e-9) / 10.0**places, places)
