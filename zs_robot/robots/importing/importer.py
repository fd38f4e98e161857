"""The protocol of a kind's part `importing`, and the reading of a URDF or MJCF for any kind."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol
from xml.etree.ElementTree import Element

from zs_robot.errors import InputError
from zs_robot.kinds import registry
from zs_robot.robots.importing.mjcf_reader import read_mjcf
from zs_robot.robots.importing.tree import Tree
from zs_robot.robots.importing.urdf_reader import read_urdf
from zs_robot.robots.urdf import parse_xml

MJCF_SUFFIX = ".mjcf.xml"
"""The ending of the MJCF's name, after that of its YAML file."""
_MAX_BYTES, _MAX_LINKS = 50_000_000, 500


class MissingTipError(InputError):
    """A usage error: the request needs `--tip`, for the reason given."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"Missing option '--tip'. {reason}")


class Request(NamedTuple):
    """The arguments of `zs-robot new-robot`. `name` is the YAML file's, without its suffix."""

    file: Path
    name: str
    tip: str | None = None
    base: str | None = None
    meshes: Sequence[Path] = ()
    table: float | None = None
    tabletop: bool = False


class Imported(NamedTuple):
    """The text of a robot's two files, and what to tell the user."""

    yaml: str
    mjcf: str
    summary: list[str]
    notes: list[str]
    """The guesses that the importer made."""
    minutes: int
    """The pretraining time to suggest for a first model."""


class Importer(Protocol):
    """A kind's part `importing`."""

    def accepts(self, request: Request) -> bool:
        """Whether the options ask for this kind of robot."""

    def import_robot(self, request: Request) -> Imported:
        """Read the file, or raise an InputError that says what is wrong with it."""


def import_robot(request: Request) -> Imported:
    """The result of the last kind that accepts the request: a later kind may extend another."""
    for kind in reversed(registry.names()):
        if registry.has_part(kind, "importing"):
            importer: Importer = registry.part(kind, "importing")
            if importer.accepts(request):
                return importer.import_robot(request)
    raise MissingTipError("--base and --table need it.")


@contextmanager
def errors_in(path: Path) -> Iterator[None]:
    """A context whose errors become one line that begins with the file's name."""
    try:
        yield
    except MissingTipError:
        raise
    except ValueError as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None


def read_tree(path: Path, tip: str, folders: Sequence[Path], note: Callable[[str], None]) -> Tree:
    """The links of a URDF or MJCF. A site named `tip` displaces a body of that name."""
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"it is larger than {_MAX_BYTES // 10**6} MB, so is no URDF or MJCF")
    root = parse_xml(path.read_bytes())
    if _is_xacro(root):
        expanded = path.name.removesuffix(".xacro").removesuffix(".urdf") + "_expanded.urdf"
        command = shlex.join(["xacro", str(path), "-o", expanded])
        raise InputError(f"it is a xacro file: expand it with `{command}`")
    if root.tag == "robot":
        tree = read_urdf(root, path, folders, note)
    elif root.tag == "mujoco":
        tree = read_mjcf(path, tip, note)
    else:
        raise InputError(
            f"it begins with <{root.tag}>: give a URDF (<robot>) or an MJCF (<mujoco>)"
        )
    if len(tree.links) > _MAX_LINKS:
        raise InputError(f"it has more than {_MAX_LINKS} links: take out those that matter least")
    return tree


def _is_xacro(root: Element) -> bool:
    parts = [*root.findall("link//*"), *root.findall("joint//*"), *root]
    return any(part.tag.startswith("xacro:") for part in root.iter()) or any(
        re.search(r"\$[{(]", value) for part in parts for value in part.attrib.values()
    )
