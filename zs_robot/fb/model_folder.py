"""Trained models, for a robot or a Gymnasium environment, and the folder that stores them."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import yaml

from zs_robot.arrays import NUMPY, Array, Backend
from zs_robot.environments.spaces import Spaces
from zs_robot.errors import InputError
from zs_robot.fb.job import PSIPHI
from zs_robot.kinds import registry
from zs_robot.resources import find_model
from zs_robot.robots.robot import Robot, RobotT, load_robot, restore_robot
from zs_robot.schema import Schema, SchemaT, load_yaml, validate
from zs_robot.storage import check_version, committed, read_arrays, serialised, update_folder

FORMAT_VERSION = 2
"""Version 2 gave the networks of arms and bases more inputs, which version 1's leave unread."""
MANIFEST = "manifest.json"
_WEIGHTS, DESCRIPTION, _MJCF = CONTENTS = ("weights.safetensors", "robot.yaml", "robot.xml")
_, _SPACES = AGENT_CONTENTS = (_WEIGHTS, "spaces.json")
DEMO_FILES = (
    "demonstrators.safetensors",
    *(f"demonstrators-{k}.safetensors" for k in range(2, 17)),
)
"""One file for each group of demonstrators that was learned together, oldest first."""
REPORT = "report.png"
"""The plot of the demonstrators' inferred rewards."""

EnvironmentModelT = TypeVar("EnvironmentModelT", bound="EnvironmentModel[Any]")


class Manifest(Schema):
    """The content of `manifest.json`. It names either a robot or an environment."""

    format_version: int = FORMAT_VERSION
    robot: str | None = None
    environment: str | None = None
    pretrained: bool = True
    """False for a robot's model that has learned only from demonstrations."""
    checksums: dict[str, str]
    """The SHA-256 of each of the other files."""
    training: dict[str, Any]
    scores: dict[str, Any]


class StoredWeights(NamedTuple):
    """The content of a safetensors file of a model."""

    weights: dict[str, np.ndarray]
    architecture: dict[str, Any]


class StoredModel(NamedTuple):
    """A model folder whose files have passed their checksums. Every model is read through it."""

    folder: Path
    manifest: Manifest
    weights: dict[str, np.ndarray]
    architecture: Any

    @classmethod
    def read(cls, name_or_path: str | Path, reader: str) -> "StoredModel":
        """Read a shipped model or a model folder, for the public class of the name `reader`."""
        folder = committed(find_model(name_or_path))
        manifest = read_manifest(folder)
        _check_reader(reader, manifest, folder)
        demo_files = [name for name in DEMO_FILES if name in manifest.checksums]
        for name in AGENT_CONTENTS if manifest.environment else (*CONTENTS, *demo_files):
            if not (folder / name).is_file():
                raise InputError(f"the model {folder} is damaged: {name} is missing")
            if _checksum((folder / name).read_bytes()) != manifest.checksums.get(name):
                raise InputError(f"the model {folder} is damaged: {name} fails its checksum")
        weights, architecture = read_arrays(folder / _WEIGHTS, "weights", FORMAT_VERSION)
        if not all(np.isfinite(weight).all() for weight in weights.values()):
            raise InputError(f"the model {folder} is damaged: some weights are not finite")
        return cls(folder, manifest, weights, architecture)

    @staticmethod
    def write(
        folder: Path, model: "Model | EnvironmentModel[Any]", files: dict[str, bytes], **about: Any
    ) -> None:
        """Write a model's weights and other `files`. A crash leaves the old model or the new."""
        weights = serialised(
            "weights", FORMAT_VERSION, model.weights, model.architecture.model_dump()
        )
        files = {_WEIGHTS: weights} | files
        checksums = {name: _checksum(content) for name, content in files.items()}
        text = Manifest(checksums=checksums, **about).model_dump_json(indent=2, exclude_none=True)
        obsolete = _files_of(folder) - set(files)
        update_folder(folder, files | {MANIFEST: f"{text}\n".encode()}, obsolete)


class NetworksPart(Protocol):
    """The part `networks` of a kind."""

    Architecture: type[Schema]
    """The schema of the settings that give the weights their shapes and meaning."""
    make_networks: Callable[[Any, Any, Mapping[str, Array], Backend], Any]
    """The kind's networks, from the robot, the architecture, the weights and a backend."""


@dataclass(frozen=True, eq=False)
class Model:
    """A robot's trained weights, with all that is needed to run them."""

    robot: Robot
    architecture: Any
    """An instance of the kind's `Architecture`."""
    weights: dict[str, np.ndarray]
    demo_weights: tuple[StoredWeights, ...] = ()
    """The weights of each group of demonstrators, oldest first. `imitation` interprets them."""
    pretrained: bool = True
    """False if the model has learned only from demonstrations, and so has no trained actor."""
    training: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, Any] = field(default_factory=dict)
    """The training record and the scores in the manifest that the model was loaded with."""

    @classmethod
    def load(cls, name_or_path: str | Path, robot: str | Path | None = None) -> "Model":
        """Read and check a shipped model or a model folder, to run on `robot` if that is given."""
        folder, manifest, weights, architecture = StoredModel.read(name_or_path, "Controller")
        path, mjcf = folder / DESCRIPTION, (folder / _MJCF).read_text("utf-8")
        trained = restore_robot(load_yaml(path), mjcf, path)
        if manifest.robot != trained.description.name:
            raise InputError(
                f"the model {folder} is for the robot '{manifest.robot}', "
                f"but describes '{trained.description.name}'"
            )
        in_use = trained if robot is None else _compatible(load_robot(robot), trained, folder)
        architecture = validate(
            _networks_part(trained).Architecture, architecture, folder / _WEIGHTS
        )
        demo_weights = tuple(
            StoredWeights(*read_arrays(folder / name, "demonstrators", FORMAT_VERSION))
            for name in DEMO_FILES
            if name in manifest.checksums
        )
        record = manifest.pretrained, manifest.training, manifest.scores
        return cls(in_use, architecture, weights, demo_weights, *record)

    def save(self, folder: Path, training: dict[str, Any], scores: dict[str, Any]) -> None:
        """Write the model into an existing folder."""
        description = self.robot.description.model_dump(mode="json") | {"mjcf": _MJCF}
        files = {
            DESCRIPTION: yaml.dump(description, sort_keys=False).encode(),
            _MJCF: self.robot.mjcf.encode(),
        }
        for index, group in enumerate(self.demo_weights):
            files[DEMO_FILES[index]] = serialised("demonstrators", FORMAT_VERSION, *group)
        about = {"robot": description["name"], "pretrained": self.pretrained}
        StoredModel.write(folder, self, files, training=training, scores=scores, **about)

    @cached_property
    def identity(self) -> str:
        """The robot's name and a hash of the weights. A task vector is valid for one identity."""
        digest = hashlib.sha256(b"".join(w.tobytes() for _, w in sorted(self.weights.items())))
        return f"{self.robot.description.name}-{digest.hexdigest()[:12]}"

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the model's demonstrators, group by group."""
        groups = (group.architecture["demonstrators"] for group in self.demo_weights)
        return tuple(name for group in groups for name in group)

    def networks(self, backend: Backend = NUMPY) -> Any:
        """The kind's networks, with a copy of the weights on `backend`."""
        weights = {name: backend.asarray(weight) for name, weight in self.weights.items()}
        return networks_of(self.robot, self.architecture, weights, backend)

    def robot_as(self, robot_class: type[RobotT]) -> RobotT:
        """The robot, for code that needs it to be of this class."""
        return self._robot_if(isinstance(self.robot, robot_class), robot_class.noun)

    @property
    def arm(self) -> Any:
        """The robot, for programs that need it to be an arm."""
        return self._robot_if(self.robot.noun == "arm", "arm")

    @property
    def base(self) -> Any:
        """The robot, for programs that need it to be a mobile base."""
        return self._robot_if(self.robot.noun == "base", "base")

    def _robot_if(self, suitable: bool, noun: str) -> Any:
        if not suitable:
            needed = f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
            raise InputError(f"this needs {needed}, and '{self.robot.description.name}' is not one")
        return self.robot


@dataclass(frozen=True)
class EnvironmentModel(Generic[SchemaT]):
    """Trained weights for a Gymnasium environment: the base of `Agent` and `Apprentice`."""

    architecture_schema: ClassVar[type[Any]]
    public_name: ClassVar[str]

    spaces: Spaces
    architecture: SchemaT
    weights: dict[str, np.ndarray]

    @classmethod
    def load(cls: type[EnvironmentModelT], path: str | Path) -> EnvironmentModelT:
        """Read and check a model folder."""
        folder, _, weights, architecture = StoredModel.read(path, cls.public_name)
        spaces = validate(Spaces, json.loads((folder / _SPACES).read_bytes()), folder)
        return cls(spaces, validate(cls.architecture_schema, architecture, path), weights)

    def save(
        self, path: Path, training: dict[str, Any], scores: dict[str, Any] | None = None
    ) -> None:
        """Write the model into an existing folder."""
        files, name = {_SPACES: self.spaces.model_dump_json(indent=2).encode()}, self.spaces.name
        StoredModel.write(
            path, self, files, environment=name, training=training, scores=scores or {}
        )


def networks_of(
    robot: Robot, architecture: Schema, weights: Mapping[str, Array], backend: Backend
) -> Any:
    """The networks of the robot's kind, over weights that are on `backend` already."""
    return _networks_part(robot).make_networks(robot, architecture, weights, backend)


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


def _networks_part(robot: Robot) -> NetworksPart:
    return registry.part(robot.description.kind, "networks")


def _check_reader(reader: str, manifest: Manifest, folder: Path) -> None:
    right, subject = "Controller", "a robot"
    if manifest.environment:
        right = "Apprentice" if manifest.training.get("method") == PSIPHI else "Agent"
        subject = f"the environment '{manifest.environment}', not for a robot"
    if reader != right:
        raise InputError(
            f"the model {folder} is for {subject}: load it in Python, with zs_robot.{right}"
        )


def _files_of(folder: Path) -> set[str]:
    """The files that belong to the model in a folder, if it has one, and not to the user."""
    try:
        listed = set(read_manifest(folder).checksums) & {*CONTENTS, *AGENT_CONTENTS, *DEMO_FILES}
    except InputError:
        return set()
    return listed | {REPORT} if DEMO_FILES[0] in listed else listed


def _compatible(robot: Robot, trained: Robot, folder: Path) -> Robot:
    """`robot`, if weights that were trained on the robot `trained` are valid for it."""
    name, other = trained.description.name, robot.description.name
    if other != name and not trained.portable:
        raise InputError(f"the model {folder} is for the robot '{name}', not '{other}'")
    same_kind = robot.description.kind == trained.description.kind
    if difference := robot.difference_from(trained) if same_kind else "another kind":
        raise InputError(f"the model {folder} is for another robot: its '{name}' has {difference}")
    return robot


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
