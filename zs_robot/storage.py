"""Atomic writes, and array files that carry their kind and format version."""

import fcntl
import itertools
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from zs_robot.errors import InputError

_CHUNK = 1 << 18  # rows
_HEADER_LENGTH = 8  # bytes, at the start of a safetensors file
_UNCOMMITTED, _COMMITTED = "update.partial", "update.complete"  # subfolders


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A temporary file with the name of `path`, which replaces it if the block succeeds."""
    draft = path.with_name(f".{path.name}.partial") / path.name
    draft.parent.mkdir(exist_ok=True)
    try:
        yield draft
        _sync(draft)
        draft.replace(path)
        _sync(path.parent)
    finally:
        shutil.rmtree(draft.parent, ignore_errors=True)


def write_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Replace `path` so that a crash leaves either the old content or the new."""
    with atomic_path(path) as draft, draft.open("wb") as file:
        file.writelines([content] if isinstance(content, bytes) else content)


def write_together(files: Mapping[Path, bytes]) -> None:
    """Replace files that belong together. A crash may leave some missing, but none mismatched.

    The old ones are deleted only when all the new ones are on the disk.
    """
    with ExitStack() as drafts:
        for path, content in files.items():
            drafts.enter_context(atomic_path(path)).write_bytes(content)
        for path in files:
            path.unlink(missing_ok=True)


def update_folder(folder: Path, files: Mapping[str, bytes], obsolete: Iterable[str] = ()) -> None:
    """Replace files in `folder` as one transaction, for those who read them from `committed`.

    One rename commits a subfolder with the new files. It stays until they are all copied out.
    """
    _copy_out(folder)
    draft = folder / _UNCOMMITTED
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    for name, content in files.items():
        write_atomically(draft / name, content)
    draft.rename(folder / _COMMITTED)
    _sync(folder)
    for name in obsolete:
        (folder / name).unlink(missing_ok=True)
    _copy_out(folder)


def committed(folder: Path) -> Path:
    """The folder with the files of the last `update_folder`, even if that was interrupted."""
    return folder / _COMMITTED if (folder / _COMMITTED).is_dir() else folder


@contextmanager
def exclusive(lock: Path, folder: Path) -> Iterator[None]:
    """Hold the file `lock`, which stands for the right to write to `folder`."""
    with lock.open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another run is writing to {folder}") from None
        yield


def write_arrays(
    path: Path, kind: str, version: int, arrays: dict[str, np.ndarray], notes: dict[str, Any]
) -> None:
    """Store arrays and JSON notes as a safetensors file."""
    write_atomically(path, serialised(kind, version, arrays, notes))


def serialised(
    kind: str, version: int, arrays: dict[str, np.ndarray], notes: dict[str, Any]
) -> bytes:
    """The content of a safetensors file with these arrays and JSON notes."""
    contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(contiguous, _metadata(kind, version, notes))


def read_arrays(path: Path, kind: str, version: int) -> tuple[dict[str, np.ndarray], Any]:
    """The arrays and notes that `write_arrays` stored."""
    with _opened(path, kind, version) as (file, notes):
        return file.get_tensors(), notes


def write_tables(
    path: Path,
    kind: str,
    version: int,
    tables: Mapping[str, Sequence[np.ndarray]],
    notes: dict[str, Any],
) -> None:
    """As `write_arrays`, a piece at a time, for float32 tables that each come in several parts."""
    header: dict[str, Any] = {"__metadata__": _metadata(kind, version, notes)}
    end = 0
    for name, parts in tables.items():
        shape = [sum(map(len, parts)), parts[0].shape[1]]
        start, end = end, end + 4 * shape[0] * shape[1]
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)

    def content() -> Iterator[bytes]:
        yield len(text).to_bytes(_HEADER_LENGTH, "little") + text
        for part in itertools.chain(*tables.values()):
            yield from (chunk.astype("<f4").tobytes() for chunk in chunks(part))

    write_atomically(path, content())


def map_tables(path: Path, kind: str, version: int) -> tuple[dict[str, np.ndarray], Any]:
    """The tables and notes that `write_tables` stored. Rows stay on the disk until read."""
    with _opened(path, kind, version) as (_, notes):
        content = np.asarray(np.memmap(path, mode="r"))
    start = _HEADER_LENGTH + int.from_bytes(content[:_HEADER_LENGTH].tobytes(), "little")
    header, tables = json.loads(content[_HEADER_LENGTH:start].tobytes()), {}
    del header["__metadata__"]
    for name, entry in header.items():
        if entry["dtype"] != "F32" or len(entry["shape"]) != 2:
            raise InputError(f"{path} is damaged: '{name}' is not a table of float32")
        table = content[start:][slice(*entry["data_offsets"])]
        tables[name] = table.view("<f4").reshape(entry["shape"])
    return tables, notes


def chunks(table: np.ndarray) -> Iterator[np.ndarray]:
    """A table's rows, in chunks that take little memory."""
    return (table[start : start + _CHUNK] for start in range(0, len(table), _CHUNK))


def check_version(path: Path, found: object, supported: int) -> None:
    """Refuse a file whose format this release does not know. Earlier ones pass."""
    if str(found) not in map(str, range(1, supported + 1)):
        raise InputError(
            f"{path} has format version {found}, and this release reads {supported}: "
            "use the release of zs_robot that wrote it, or a later one"
        )


def _sync(path: Path) -> None:
    """Wait until a file's content, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _copy_out(folder: Path) -> None:
    """Complete a committed `update_folder`, if there is one."""
    if (source := committed(folder)) != folder:
        for path in source.iterdir():
            write_atomically(folder / path.name, path.read_bytes())
        shutil.rmtree(source.rename(folder / _UNCOMMITTED))


def _metadata(kind: str, version: int, notes: dict[str, Any]) -> dict[str, str]:
    return {"kind": kind, "format_version": str(version), "notes": json.dumps(notes)}


@contextmanager
def _opened(path: Path, kind: str, version: int) -> Iterator[tuple[Any, Any]]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("kind") != kind:
                raise InputError(f"{path} is not a zs_robot {kind} file")
            check_version(path, metadata.get("format_version"), version)
            yield file, json.loads(metadata["notes"])
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path} cannot be read as a {kind} file: {error}") from None
