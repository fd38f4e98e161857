"""The model folder: weights, the robot that they are for, and a manifest that vouches for both."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from zs_robot.arrays import NUMPY
from zs_robot.errors import InputError
from zs_robot.model.networks import Architecture, Networks
from zs_robot.resources import find_model
from zs_robot.robots.arm import Arm
from zs_robot.schema import Schema, validate
from zs_robot.storage import check_version, read_arrays, write_arrays, write_atomically

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
_WEIGHTS, DESCRIPTION, _MJCF = CONTENTS = ("weights.safetensors", "robot.yaml", "robot.xml")


class Manifest(Schema):
    """What `manifest.json` holds."""

    format_version: int
    robot: str
    checksums: dict[str, str]
    """SHA-256 of each of the other files."""
    training: dict[str, Any]
    scores: dict[str, Any]


@dataclass(frozen=True)
class Model:
    """Trained weights, with all that is needed to run them."""

    arm: Arm
    architecture: Architecture
    weights: dict[str, np.ndarray]

    @classmethod
    def load(cls, name_or_path: str | Path, robot: str | Path | None = None) -> "Model":
        """Read and check a shipped model or a model folder, to run on `robot` if that is given."""
        folder = find_model(name_or_path)
        manifest = read_manifest(folder)
        for name in CONTENTS:
            if not (folder / name).is_file():
                raise InputError(f"the model {folder} is damaged: {name} is missing")
            if _checksum(folder / name) != manifest.checksums.get(name):
                raise InputError(f"the model {folder} is damaged: {name} fails its checksum")
        arm = Arm.load(folder / DESCRIPTION)
        if manifest.robot != arm.description.name:
            raise InputError(
                f"the model {folder} is for the robot '{manifest.robot}', "
                f"but describes '{arm.description.name}'"
            )
        if robot is not None:
            arm = _stand_in(Arm.load(robot), arm, folder)
        weights, architecture = read_arrays(folder / _WEIGHTS, "weights", FORMAT_VERSION)
        if not all(np.isfinite(weight).all() for weight in weights.values()):
            raise InputError(f"the model {folder} is damaged: some weights are not finite")
        return cls(arm, validate(Architecture, architecture, folder / _WEIGHTS), weights)

    def save(self, folder: Path, training: dict[str, Any], scores: dict[str, Any]) -> None:
        """Write the folder. The manifest comes last, and marks the model as finished."""
        description = self.arm.description.model_dump(mode="json") | {"mjcf": _MJCF}
        architecture = self.architecture.model_dump()
        write_arrays(folder / _WEIGHTS, "weights", FORMAT_VERSION, self.weights, architecture)
        write_atomically(folder / DESCRIPTION, yaml.dump(description, sort_keys=False).encode())
        write_atomically(folder / _MJCF, self.arm.mjcf.encode())
        manifest = Manifest(
            format_version=FORMAT_VERSION,
            robot=self.arm.description.name,
            checksums={name: _checksum(folder / name) for name in CONTENTS},
            training=training,
            scores=scores,
        )
        write_atomically(folder / MANIFEST, f"{manifest.model_dump_json(indent=2)}\n".encode())

    @cached_property
    def identity(self) -> str:
        """A name for these very weights. A task vector means nothing to any other model."""
        digest = hashlib.sha256(b"".join(w.tobytes() for _, w in sorted(self.weights.items())))
        return f"{self.arm.description.name}-{digest.hexdigest()[:12]}"

    def networks(self) -> Networks:
        """The networks, on NumPy."""
        return Networks(self.arm, self.architecture, self.weights, NUMPY)


def read_manifest(folder: Path) -> Manifest:
    """The manifest of a model folder."""
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} is not a finished model: it has no {MANIFEST}")
    try:
        values = json.loads(path.read_bytes())
        version = values["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"the model {folder} is damaged: {MANIFEST}: {error!r}") from None
    check_version(path, version, FORMAT_VERSION)
    return validate(Manifest, values, path)


def _stand_in(arm: Arm, trained: Arm, folder: Path) -> Arm:
    """`arm`, if weights that were trained on the other are right for it."""
    ours, theirs = trained.description, arm.description
    if theirs.name != ours.name:
        raise InputError(f"the model {folder} is for the robot '{ours.name}', not '{theirs.name}'")
    shells = [one.workspace.model_dump(exclude={"box"}) for one in (ours, theirs)]
    if not arm.moves_like(trained) or shells[0] != shells[1]:
        raise InputError(
            f"the model {folder} is for another robot: its '{ours.name}' has other joints, "
            "kinematics or workspace"
        )
    return arm


def _checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
