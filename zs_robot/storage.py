"""Atomic writes, and array files that carry their kind and format version."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from zs_robot.errors import InputError


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` so that a crash leaves either the old content or the new."""
    partial = path.with_name(path.name + ".partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def write_arrays(
    path: Path, kind: str, version: int, arrays: dict[str, np.ndarray], notes: dict[str, Any]
) -> None:
    """Store arrays and JSON notes as a safetensors file."""
    metadata = {"kind": kind, "format_version": str(version), "notes": json.dumps(notes)}
    contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
    write_atomically(path, safetensors.numpy.save(contiguous, metadata))


def read_arrays(path: Path, kind: str, version: int) -> tuple[dict[str, np.ndarray], Any]:
    """The arrays and notes that `write_arrays` stored."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("kind") != kind:
                raise InputError(f"{path} is not a zs_robot {kind} file")
            check_version(path, metadata.get("format_version"), version)
            return file.get_tensors(), json.loads(metadata["notes"])
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path} cannot be read as a {kind} file: {error}") from None


def check_version(path: Path, found: object, supported: int) -> None:
    """Refuse a file whose format this release does not know."""
    if str(found) != str(supported):
        raise InputError(
            f"{path} has format version {found}, and this release reads {supported}: "
            "upgrade zs_robot"
        )
