"""The interface between the pretraining job and its subject: a robot, or an environment.

A kind's `training` part is a module with a class `Setup`, derived from `RobotSetup`.
"""

import contextlib
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Generic, NamedTuple

import numpy as np
import torch

from zs_robot.errors import InputError
from zs_robot.fb import processes
from zs_robot.fb.checkpoint import Checkpoint, Run
from zs_robot.fb.job import Job, Metric, Report, shipped_recipe
from zs_robot.fb.learner import Learner
from zs_robot.fb.model_folder import Manifest, Model
from zs_robot.fb.trainer import EVALUATION_SHARE
from zs_robot.kinds import registry
from zs_robot.resources import find_robot
from zs_robot.robots.robot import RobotT, load_robot, restore_robot
from zs_robot.schema import SchemaT, read_yaml, validate

_EPISODES_A_MINUTE, _MAX_EPISODES = 2, 100  # of the final scores, by the length of the run


class TrainingSetup(ABC):
    """The steps of a job that depend on its subject, in the order in which the job takes them."""

    default_updates: ClassVar[int | None] = None
    """The budget of a job that states none. Without this it is `DEFAULT_MINUTES`."""
    runs_on_warp: ClassVar[bool] = False
    """Whether MuJoCo Warp can be its simulator."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The subject and the `recipe` as JSON, for the checkpoint."""

    @abstractmethod
    def resume(self, run: Run) -> None:
        """Adopt a checkpoint's settings, or refuse them if the job asks for others."""

    @abstractmethod
    def check_finished(self, manifest: Manifest) -> None:
        """Refuse to resume a finished model that is damaged, or is not what the job asks for."""

    @abstractmethod
    def begin(
        self, run: Run, checkpoint: Checkpoint | None, device: torch.device, report: Report
    ) -> Learner:
        """Get the first data, or that of the checkpoint, and make the learner."""

    def validate(self, weights: Mapping[str, np.ndarray]) -> tuple[Metric, ...]:
        """Quick measures of exported weights, for the progress line and TensorBoard."""
        return ()

    @abstractmethod
    def finish(
        self, learner: Learner, run: Run, training: dict[str, Any], advance: Callable[[], None]
    ) -> tuple[Metric, ...] | None:
        """Score the model, calling `advance` after each episode, and write it with `training`.

        Returns any metrics that should replace those of the last `validate`.
        """


class Start(NamedTuple):
    """The message with which torchrun's first process starts each of the others."""

    run: Run
    checkpoint: Checkpoint | None
    make_learner: Callable[[torch.device], Learner]


class RobotSetup(TrainingSetup, Generic[RobotT, SchemaT]):
    """Pretraining for a robot. A kind sets `recipe_schema` and overrides `make_learner`.

    The default recipe is `config/training/KIND.yaml`, or else the schema's defaults.
    """

    recipe_schema: type[SchemaT]
    """The training settings. Their `architecture` is stored with the model."""
    refused_options: ClassVar[tuple[str, ...]] = (
        "method",
        "data",
        "mix",
        "state_topic",
        "command_topic",
    )
    """The job's options that mean nothing for this kind."""

    def __init__(self, job: Job, robot: RobotT) -> None:
        for name in self.refused_options:
            if getattr(job, name) != Job.model_fields[name].default:
                raise InputError(
                    f"--{name.replace('_', '-')} does not apply to '{robot.description.name}': "
                    f"a robot of the kind {robot.description.kind} learns by FB, in simulation"
                )
        self.job, self.robot = job, robot
        shipped = shipped_recipe(robot.description.kind)
        path = job.recipe or (shipped if shipped.is_file() else None)
        self.recipe = read_yaml(self.recipe_schema, path) if path else self.recipe_schema()

    def make_learner(
        self, run: Run, stored: Mapping[str, np.ndarray] | None, device: torch.device
    ) -> Learner:
        """One process's learner, from a checkpoint's weights and memory, or else from `run.seed`.

        A kind that must prepare data before the processes start overrides `begin` instead.
        """
        raise NotImplementedError

    def scores(self, model: Model, episodes: int, advance: Callable[[], None]) -> dict[str, Any]:
        """The manifest's scores by mode, from that many validation episodes."""
        return {}

    def model(self, weights: Mapping[str, np.ndarray]) -> Model:
        """The model that has these exported weights."""
        return Model(self.robot, dict(self.recipe)["architecture"], dict(weights))

    def settings(self) -> dict[str, Any]:
        """The robot's description and MJCF, and the recipe."""
        return {
            "description": self.robot.description.model_dump(mode="json"),
            "mjcf": self.robot.mjcf,
            "recipe": self.recipe.model_dump(mode="json"),
        }

    def resume(self, run: Run) -> None:
        """Go on with the robot and the recipe as they were when the run began."""
        job, stored = self.job, None
        if "mjcf" in run.setup:
            stored = restore_robot(run.setup["description"], run.setup["mjcf"], job.out)
        if not (isinstance(stored, type(self.robot)) and self._is_job_robot(stored)):
            raise InputError(f"the run in {job.out} began with a robot other than '{job.robot}'")
        self._require_recipe(run.setup["recipe"])
        self.robot, self.recipe = stored, validate(self.recipe_schema, run.setup["recipe"], job.out)

    def check_finished(self, manifest: Manifest) -> None:
        """Refuse a finished model that is damaged, or of another robot, method or recipe."""
        Model.load(self.job.out, self.job.robot)
        self.job.require_method(manifest.training.get("method"))
        self._require_recipe(manifest.training.get("recipe"))

    def begin(
        self, run: Run, checkpoint: Checkpoint | None, device: torch.device, report: Report
    ) -> Learner:
        """Have every process call `make_learner`."""
        make = partial(self.make_learner, run, checkpoint.weights if checkpoint else None)
        processes.send_to_each(lambda: Start(run, checkpoint, make))
        return make(device)

    def finish(
        self, learner: Learner, run: Run, training: dict[str, Any], advance: Callable[[], None]
    ) -> tuple[Metric, ...] | None:
        """Write the model folder, with `scores`."""
        model = self.model(learner.export())
        model.save(self.job.out, training, self._scores_in_time(model, run, advance))
        return None

    def _scores_in_time(
        self, model: Model, run: Run, advance: Callable[[], None]
    ) -> dict[str, Any]:
        """The scores from as many episodes as the time budget leaves room for, and at least one."""
        minutes = run.minutes or run.seconds / 60
        episodes = int(np.clip(_EPISODES_A_MINUTE * minutes, 1, _MAX_EPISODES))
        if not run.time_budget:
            return self.scores(model, episodes, advance)
        left = max(run.time_budget - run.seconds, EVALUATION_SHARE * run.time_budget)
        deadline = time.monotonic() + left

        def advance_in_time() -> None:
            advance()
            if time.monotonic() > deadline:
                raise TimeoutError

        scores = self.scores(model, 1, advance)
        with contextlib.suppress(TimeoutError):
            for count in sorted({math.ceil(episodes / 5), episodes} - {1}):
                advance_in_time()
                scores = self.scores(model, count, advance_in_time)
        return scores

    def _is_job_robot(self, stored: RobotT) -> bool:
        """Whether a run began with the job's robot. A shipped one may change between releases."""
        ours, theirs = self.robot.description, stored.description
        if find_robot(self.job.robot).stem == self.job.robot:
            return (ours.name, ours.mjcf) == (theirs.name, theirs.mjcf)
        return stored == self.robot

    def _require_recipe(self, stored: object) -> None:
        job = self.job
        if job.recipe and validate(self.recipe_schema, stored, job.out) != self.recipe:
            raise InputError(f"the run in {job.out} began with a recipe other than {job.recipe}")


def robot_setup(job: Job) -> TrainingSetup:
    """The set-up that the `training` part of the job's kind of robot provides."""
    robot = load_robot(job.robot)
    setup: TrainingSetup = registry.part(robot.description.kind, "training").Setup(job, robot)
    return setup
