"""Finds and reads the mesh files that a URDF names."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import trimesh

from zs_robot.errors import InputError


def find_mesh(name: str, urdf: Path, folders: Sequence[Path]) -> Path | None:
    """The file of a path or a `package://` address, looked for first in `folders`."""
    return next((path for path in _candidates(name, urdf, folders) if path.is_file()), None)


def read_mesh(path: Path) -> np.ndarray:
    """Triangles (n, 3, 3). As in ROS, a DAE file's unit counts, and its up axis does not."""
    try:
        triangles = np.array(trimesh.load(path, force="mesh", process=False).triangles)
        if path.suffix.lower() == ".dae":
            unit = ElementTree.parse(path).find("{*}asset/{*}unit")
            triangles *= 1.0 if unit is None else float(unit.get("meter", 1))
    except Exception as error:  # trimesh passes on whatever its loaders raise
        raise InputError(f"{path} cannot be read ({error}): export it again, as STL") from None
    if len(triangles) == 0 or not np.isfinite(triangles).all():
        raise InputError(f"{path} holds no surface: export it again, or run `git lfs pull`")
    return triangles


def _candidates(name: str, urdf: Path, folders: Sequence[Path]) -> Iterator[Path]:
    scheme, _, address = name.strip().replace("\\", "/").rpartition("://")
    path = PurePosixPath(unquote(address) if scheme else address)
    for folder in folders:
        yield from (folder.joinpath(*path.parts[first:]) for first in range(len(path.parts)))
    if scheme not in ("package", "model"):
        yield urdf.parent / path
        yield urdf.parent.parent / path
        return
    above = urdf.absolute().parents
    yield from (folder / path for folder in above)
    for variable, below in (("AMENT_PREFIX_PATH", "share"), ("ROS_PACKAGE_PATH", "")):
        prefixes = filter(None, os.environ.get(variable, "").split(os.pathsep))
        yield from (Path(prefix, below, path) for prefix in prefixes)
    # A downloaded package's folder often has another name, such as robot_description-main.
    yield from (folder.joinpath(*path.parts[1:]) for folder in above[:3])
