"""Atomic writes, and array files that carry their kind and format version."""

import fcntl
import itertools
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from zs_robot.errors import InputError

_PIECE = 1 << 18  # rows
_HEADER_LENGTH = 8  # bytes, at the start of a safetensors file


def write_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Replace `path` so that a crash leaves either the old content or the new."""
    partial = path.with_name(path.name + ".partial")
    with partial.open("wb") as file:
        file.writelines([content] if isinstance(content, bytes) else content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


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
    """The content of such a file."""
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
            yield from (piece.astype("<f4").tobytes() for piece in pieces(part))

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


def pieces(table: np.ndarray) -> Iterator[np.ndarray]:
    """A table's rows, in runs that take little memory."""
    return (table[start : start + _PIECE] for start in range(0, len(table), _PIECE))


def check_version(path: Path, found: object, supported: int) -> None:
    """Refuse a file whose format this release does not know."""
    if str(found) != str(supported):
        raise InputError(
            f"{path} has format version {found}, and this release reads {supported}: "
            "use the release of zs_robot that wrote it, or a later one"
        )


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
