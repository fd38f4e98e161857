"""Pretraining for a robot: transitions first, then learning, then scores in MuJoCo."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, get_args

import numpy as np
import torch

from zs_robot.errors import InputError
from zs_robot.evaluation.kinds import validation_scores
from zs_robot.fb import processes
from zs_robot.fb.checkpoint import Checkpoint, Run
from zs_robot.fb.job import Job, Report
from zs_robot.fb.learner import Learner
from zs_robot.fb.methods import find_method
from zs_robot.fb.model_folder import Manifest, Model
from zs_robot.fb.run_folder import RunFolder
from zs_robot.reaching.control.policy import Mode
from zs_robot.reaching.learning.collection import gather
from zs_robot.reaching.learning.device_dataset import CAPACITY
from zs_robot.reaching.learning.feature_learner import RobotFeatures
from zs_robot.reaching.learning.initial_weights import initial_weights, spread_evenly
from zs_robot.reaching.learning.learner import ForwardBackward
from zs_robot.reaching.learning.recipe import Recipe, RobotSetup, load_recipe
from zs_robot.reaching.learning.transitions import Transitions
from zs_robot.reaching.learning.validation import median_goal_error
from zs_robot.resources import find_robot
from zs_robot.robots.robot import load_robot
from zs_robot.schema import validate

_EPISODES_A_MINUTE, _MAX_EPISODES = 2, 100


class Start(NamedTuple):
    """All that a process needs to begin learning."""

    run: Run
    setup: RobotSetup
    data: Transitions
    even: Transitions
    weights: dict[str, np.ndarray]
    checkpoint: Checkpoint | None

    def learner(self, device: torch.device) -> ForwardBackward:
        """That of the run's method."""
        shared = self.setup.robot, self.data, self.even, self.setup.recipe, self.weights, device
        if self.run.method == "fb":
            return ForwardBackward(*shared)
        return RobotFeatures(*shared, find_method(self.run.method), self.run.seed)


class RobotTrainingSetup:
    """A `TrainingSetup`. It is not `scored` where the caller has episodes of its own."""

    def __init__(self, job: Job, scored: bool = True) -> None:
        find_method(job.method)
        self._scored = scored
        self._job, self._folder, robot = job, RunFolder(job.out), load_robot(job.robot)
        recipe = load_recipe(robot, job.recipe)
        setup = {"description": robot.description, "mjcf": robot.mjcf, "recipe": recipe}
        self._setup = validate(RobotSetup, setup, job.recipe or "")

    def setup(self) -> dict[str, Any]:
        """The robot and the recipe."""
        return self._setup.model_dump(mode="json")

    def recall(self, run: Run) -> None:
        """Go on with the robot as it was when the run began."""
        job = self._job
        stored = validate(RobotSetup, run.setup, job.out) if "mjcf" in run.setup else None
        if not stored or not self._is_robot_of(stored):
            raise InputError(f"the run in {job.out} began with a robot other than '{job.robot}'")
        self._require_recipe(stored.recipe)
        self._setup = stored

    def confirm(self, manifest: Manifest) -> None:
        """Refuse a finished model that is damaged, or of another robot, method or recipe."""
        job = self._job
        Model.load(job.out, job.robot)
        job.require_method(manifest.training.get("method"))
        self._require_recipe(manifest.training.get("recipe"))

    def begin(
        self, run: Run, checkpoint: Checkpoint | None, device: torch.device, report: Report
    ) -> Learner:
        """Gather the transitions, and give each of the other processes a start of its own."""
        setup, robot, rng = self._setup, self._setup.robot, np.random.default_rng(run.seed)
        if not checkpoint:
            self._store(gather(self._job, run, setup, report))
        data = self._data
        even = spread_evenly(robot, data, rng)
        weights = (
            checkpoint.weights if checkpoint else initial_weights(robot, even, setup.recipe, rng)
        )
        start = Start(run, setup, data, even, weights, checkpoint)
        processes.hand_out(lambda: start._replace(data=data.sample(CAPACITY, rng)))
        return start.learner(device)

    def goal_error(self, weights: Mapping[str, np.ndarray]) -> float | None:
        """The median on validation goals."""
        return median_goal_error(self._model(weights)) if self._scored else None

    def finish(
        self, learner: Learner, run: Run, training: dict[str, Any], advance: Callable[[], None]
    ) -> float | None:
        """Score both modes on validation tasks, and write the model folder."""
        model = self._model(learner.export())
        count = int(np.clip(_EPISODES_A_MINUTE * run.total_seconds / 60, 1, _MAX_EPISODES))
        modes = get_args(Mode) if self._scored else ()
        scores = {mode: validation_scores(model, mode, count, advance) for mode in modes}
        model.save(self._job.out, training | {"transitions": len(self._data)}, scores)
        return scores["policy"]["goal"]["median_error_m"] if scores else None

    @cached_property
    def _data(self) -> Transitions:
        return Transitions.load(self._folder.dataset, self._setup.robot)

    def _is_robot_of(self, stored: RobotSetup) -> bool:
        """Whether a run began with the job's robot. A shipped one may change between releases."""
        ours, theirs = self._setup.description, stored.description
        if find_robot(self._job.robot).stem == self._job.robot:
            return (ours.name, ours.mjcf) == (theirs.name, theirs.mjcf)
        return stored.robot == self._setup.robot

    def _require_recipe(self, stored: object) -> None:
        job = self._job
        if job.recipe and validate(Recipe, stored, job.out) != self._setup.recipe:
            raise InputError(f"the run in {job.out} began with a recipe other than {job.recipe}")

    def _store(self, parts: list[Transitions]) -> None:
        self._folder.checkpoint.unlink(missing_ok=True)
        parts[0].save(self._folder.dataset, self._setup.robot, parts[1:])

    def _model(self, weights: Mapping[str, np.ndarray]) -> Model:
        return Model(self._setup.robot, self._setup.recipe.architecture, dict(weights))
