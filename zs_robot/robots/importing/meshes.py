"""Finds and reads the mesh files that a URDF names."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import trimesh

from zs_robot.errors import InputError


class _Address(NamedTuple):
    package: str
    """Empty for a plain path."""
    path: PurePosixPath


class MeshFinder:
    """Resolves the paths and `package://` addresses of one URDF.

    A file is certain if it lies where its address says. Any other file of that name is a guess,
    which is taken only if no other mesh of the URDF could mean it too.
    """

    def __init__(self, robot: Element, urdf: Path, folders: Sequence[Path]) -> None:
        self._urdf, self._folders = urdf, folders
        self._all = {_address(mesh.get("filename", "")) for mesh in robot.iter("mesh")}
        self._used = {
            _address(mesh.get("filename", ""))
            for link in robot.findall("link")
            for mesh in link.findall("collision//mesh") or link.findall("visual//mesh")
        }

    def find(self, name: str) -> Path:
        """The file of a mesh."""
        address = _address(name)
        rivals = [
            other
            for other in self._all - {address}
            if other.path.name == address.path.name
            and (other in self._used or other.package != address.package)
        ]
        if certain := self._certain(address):
            given = [] if rivals else self._in_folders(address)
            own = [path for path in given if _package_of(path) in ("", address.package)]
            return own[0] if len(own) == 1 else certain
        guesses = self._guesses(address)
        for rival in rivals:
            claimed = [self._certain(rival)] if self._certain(rival) else self._guesses(rival)
            guesses = [path for path in guesses if path not in claimed]
        if len(guesses) > 1:
            raise InputError(
                f"the mesh {name} may be any of {', '.join(map(str, guesses))}: give only its own "
                "folder as --meshes, or name that folder after its package"
            )
        if not guesses:
            apart = ", named after its package (another mesh has this name)" if rivals else ""
            raise InputError(
                f"the mesh {name} is missing: give its folder as --meshes{apart}, or put a box or "
                "cylinder in its place"
            )
        return guesses[0]

    def _certain(self, address: _Address) -> Path | None:
        package, path = address
        if not package:
            candidates = [self._urdf.parent / path, self._urdf.parent.parent / path]
            return next(iter(_files(candidates)), None)
        given = [folder.resolve() for folder in self._folders]
        near = [
            *given,
            *(up for one in given for up in one.parents),
            *self._urdf.absolute().parents,
        ]
        roots = [root for folder in near for root in (folder, folder / package)]
        for variable, below in (("AMENT_PREFIX_PATH", "share"), ("ROS_PACKAGE_PATH", "")):
            prefixes = filter(None, os.environ.get(variable, "").split(os.pathsep))
            roots += [Path(prefix, below, package) for prefix in prefixes]
        ours = (root for root in roots if package in (root.name, _declared_name(root)))
        return next(iter(_files(root / path for root in ours)), None)

    def _guesses(self, address: _Address) -> list[Path]:
        if (given := self._in_folders(address)) or not address.package:
            return given
        # A downloaded package's folder often has another name, such as robot_description-main.
        above = _files(folder / address.path for folder in self._urdf.absolute().parents[:3])
        return [path for path in above if not _package_of(path)][:1]

    def _in_folders(self, address: _Address) -> list[Path]:
        """The files in --meshes whose paths end most like the address."""
        parts = PurePosixPath(address.package, address.path).parts
        for first in range(len(parts)):
            if found := _files(folder.joinpath(*parts[first:]) for folder in self._folders):
                return found
        return []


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


def _address(name: str) -> _Address:
    scheme, _, rest = name.strip().replace("\\", "/").rpartition("://")
    path = unquote(rest) if scheme else rest
    if scheme not in ("package", "model"):
        return _Address("", PurePosixPath(path))
    package, _, path = path.partition("/")
    return _Address(package, PurePosixPath(path.lstrip("/")))


def _files(paths: Iterable[Path]) -> list[Path]:
    """The paths that are files, without duplicates."""
    return list({path.parent.resolve() / path.name: None for path in paths if path.is_file()})


def _package_of(file: Path) -> str:
    """The name in the nearest package.xml above a file, or nothing."""
    return next(filter(None, map(_declared_name, file.parents)), "")


def _declared_name(folder: Path) -> str:
    try:
        return ElementTree.parse(folder / "package.xml").findtext("name", "").strip()
    except (OSError, ElementTree.ParseError):
        return ""
