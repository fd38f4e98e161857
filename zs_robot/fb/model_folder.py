"""The model folder: weights, what they are for, and a manifest that vouches for both."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from zs_robot.arrays import NUMPY
from zs_robot.environments.spaces import Spaces
from zs_robot.errors import InputError
from zs_robot.imitation.demo_weights import LESSON_FILES, REPORT, DemoWeights
from zs_robot.imitation.demonstrators import Demonstrators
from zs_robot.imitation.kind import task_space_of
from zs_robot.imitation.networks import index_of
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.reaching.model.kinds import networks_of
from zs_robot.reaching.model.networks import Architecture, Networks
from zs_robot.reaching.task_space import TaskSpace
from zs_robot.resources import find_model
from zs_robot.robots.kinds import Robot, load_robot, load_stored_robot
from zs_robot.schema import Schema, validate
from zs_robot.storage import check_version, committed, read_arrays, serialised, update_folder

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
_WEIGHTS, DESCRIPTION, _MJCF = CONTENTS = ("weights.safetensors", "robot.yaml", "robot.xml")
_, _SPACES = AGENT_CONTENTS = (_WEIGHTS, "spaces.json")


class Manifest(Schema):
    """What `manifest.json` holds."""

    format_version: int
    robot: str | None = None
    environment: str | None = None
    """A model is for this, or for a robot."""
    pretrained: bool = True
    """False for a robot's model that has learned only from demonstrations."""
    checksums: dict[str, str]
    """SHA-256 of each of the other files."""
    training: dict[str, Any]
    scores: dict[str, Any]


@dataclass(frozen=True)
class Model:
    """Trained weights, with all that is needed to run them."""

    robot: Robot
    architecture: Architecture
    weights: dict[str, np.ndarray]
    demo_weights: tuple[DemoWeights, ...] = ()
    """The weights of each group of demonstrators that it has been taught, oldest first."""
    pretrained: bool = True
    """If not, only its B and its lessons are of any use."""
    training: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)
    """The training record and the scores in the manifest that it was loaded with."""

    @classmethod
    def load(cls, name_or_path: str | Path, robot: str | Path | None = None) -> "Model":
        """Read and check a shipped model or a model folder, to run on `robot` if that is given."""
        folder = committed(find_model(name_or_path))
        manifest = _manifest_for("Controller", folder)
        taught = [name for name in LESSON_FILES if name in manifest.checksums]
        weights, notes = read_weights(folder, manifest, [*CONTENTS, *taught])
        trained = load_stored_robot(folder / DESCRIPTION)
        if manifest.robot != trained.description.name:
            raise InputError(
                f"the model {folder} is for the robot '{manifest.robot}', "
                f"but describes '{trained.description.name}'"
            )
        in_use = trained if robot is None else _stand_in(load_robot(robot), trained, folder)
        architecture = validate(Architecture, notes, folder / _WEIGHTS)
        demo_weights = tuple(DemoWeights.load(folder / name) for name in taught)
        record = manifest.pretrained, manifest.training, manifest.scores
        return cls(in_use, architecture, weights, demo_weights, *record)

    def save(self, folder: Path, training: dict[str, Any], scores: dict[str, Any]) -> None:
        """Write the folder."""
        description = self.robot.description.model_dump(mode="json") | {"mjcf": _MJCF}
        texts = {DESCRIPTION: yaml.dump(description, sort_keys=False), _MJCF: self.robot.mjcf}
        files = {name: text.encode() for name, text in texts.items()}
        files |= {LESSON_FILES[k]: group.serialised() for k, group in enumerate(self.demo_weights)}
        about: dict[str, Any] = {"training": training, "scores": scores}
        about["robot"] = self.robot.description.name
        about["pretrained"] = self.pretrained
        write_folder(folder, self.weights, self.architecture, files, about)

    @property
    def arm(self) -> Arm:
        """The robot, which must be an arm."""
        if not isinstance(self.robot, Arm):
            raise InputError(f"this needs an arm, and '{self.robot.description.name}' is not one")
        return self.robot

    @property
    def base(self) -> MobileBase:
        """The robot, which must be a mobile base."""
        if not isinstance(self.robot, MobileBase):
            raise InputError(f"this needs a base, and '{self.robot.description.name}' is not one")
        return self.robot

    @cached_property
    def identity(self) -> str:
        """A name for these very weights. A task vector means nothing to any other model."""
        digest = hashlib.sha256(b"".join(w.tobytes() for _, w in sorted(self.weights.items())))
        return f"{self.robot.description.name}-{digest.hexdigest()[:12]}"

    @property
    def names(self) -> tuple[str, ...]:
        """The names of its demonstrators, group by group."""
        return tuple(
            name for group in self.demo_weights for name in group.architecture.demonstrators
        )

    @property
    def places(self) -> TaskSpace:
        """The robot's, at the model's period."""
        return task_space_of(self)

    def demonstrators(self) -> Demonstrators:
        """The group of demonstrators that was taught last. The model must have one."""
        return Demonstrators(self.demo_weights[-1], self.places)

    def members(self) -> list[tuple[Demonstrators, int]]:
        """For each of `names`, the demonstrator's group and its index in that group."""
        groups = [Demonstrators(group, self.places) for group in self.demo_weights]
        return [(one, k) for one in groups for k in range(len(one.architecture.demonstrators))]

    def demonstrator(self, name: str) -> int:
        """The index of a demonstrator in `names`."""
        return index_of(name, self.names)

    def networks(self) -> Networks:
        """The networks, on NumPy."""
        return networks_of(self.robot, self.architecture, self.weights, NUMPY)


def read_manifest(folder: Path) -> Manifest:
    """The manifest of a model folder."""
    path = committed(folder) / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} is not a finished model: it has no {MANIFEST}")
    try:
        values = json.loads(path.read_bytes())
        version = values["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"the model {folder} is damaged: {MANIFEST}: {error!r}") from None
    check_version(path, version, FORMAT_VERSION)
    return validate(Manifest, values, path)


def read_for_environment(
    name_or_path: str | Path, reader: str
) -> tuple[Spaces, Any, dict[str, np.ndarray]]:
    """The spaces, architecture and weights of a model for the class `reader` of zs_robot."""
    folder = committed(find_model(name_or_path))
    weights, architecture = read_weights(folder, _manifest_for(reader, folder), AGENT_CONTENTS)
    spaces = validate(Spaces, json.loads((folder / _SPACES).read_bytes()), folder)
    return spaces, architecture, weights


def write_for_environment(
    folder: Path,
    spaces: Spaces,
    architecture: Schema,
    weights: dict[str, np.ndarray],
    about: dict[str, Any],
) -> None:
    """Write such a model."""
    files = {_SPACES: spaces.model_dump_json(indent=2).encode()}
    write_folder(folder, weights, architecture, files, about | {"environment": spaces.name})


def _manifest_for(reader: str, folder: Path) -> Manifest:
    manifest = read_manifest(folder)
    right, subject = "Controller", "a robot"
    if manifest.environment:
        right = "Apprentice" if manifest.training.get("method") == "psiphi" else "Agent"
        subject = f"the environment '{manifest.environment}', not for a robot"
    if reader != right:
        raise InputError(
            f"the model {folder} is for {subject}: load it in Python, with zs_robot.{right}"
        )
    return manifest


def read_weights(
    folder: Path, manifest: Manifest, contents: Sequence[str]
) -> tuple[dict[str, np.ndarray], Any]:
    """The weights and their architecture, once every file of `contents` has been checked."""
    for name in contents:
        if not (folder / name).is_file():
            raise InputError(f"the model {folder} is damaged: {name} is missing")
        if _checksum((folder / name).read_bytes()) != manifest.checksums.get(name):
            raise InputError(f"the model {folder} is damaged: {name} fails its checksum")
    weights, architecture = read_arrays(folder / _WEIGHTS, "weights", FORMAT_VERSION)
    if not all(np.isfinite(weight).all() for weight in weights.values()):
        raise InputError(f"the model {folder} is damaged: some weights are not finite")
    return weights, architecture


def write_folder(
    folder: Path,
    weights: dict[str, np.ndarray],
    architecture: Schema,
    files: dict[str, bytes],
    about: dict[str, Any],
) -> None:
    """Write a model, with `about` in its manifest. A crash leaves the old model or the new."""
    stored = serialised("weights", FORMAT_VERSION, weights, architecture.model_dump())
    files = {_WEIGHTS: stored} | files
    checksums = {name: _checksum(content) for name, content in files.items()}
    manifest = Manifest(format_version=FORMAT_VERSION, checksums=checksums, **about)
    text = manifest.model_dump_json(indent=2, exclude_none=True)
    update_folder(folder, files | {MANIFEST: f"{text}\n".encode()}, _files_of(folder) - set(files))


def _files_of(folder: Path) -> set[str]:
    """The files that belong to the model in a folder, if it has one, and not to the user."""
    try:
        listed = set(read_manifest(folder).checksums) & {*CONTENTS, *AGENT_CONTENTS, *LESSON_FILES}
    except InputError:
        return set()
    return listed | {REPORT} if LESSON_FILES[0] in listed else listed


def _stand_in(robot: Robot, trained: Robot, folder: Path) -> Robot:
    """`robot`, if weights that were trained on the other are right for it."""
    ours, theirs = trained.description.name, robot.description.name
    if theirs != ours:
        raise InputError(f"the model {folder} is for the robot '{ours}', not '{theirs}'")
    if not _alike(robot, trained):
        raise InputError(
            f"the model {folder} is for another robot: its '{ours}' has other joints, "
            "kinematics or workspace"
        )
    return robot


def _alike(first: Robot, second: Robot) -> bool:
    if isinstance(first, Arm) and isinstance(second, Arm):
        shells = [arm.description.workspace.model_dump(exclude={"box"}) for arm in (first, second)]
        return first.moves_like(second) and shells[0] == shells[1]
    return type(first) is type(second) and first.reach == second.reach


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
