"""Model-based pretraining: transitions first, then learning, then scores in MuJoCo."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, get_args

import numpy as np
import torch

from zs_robot.control.settings import Mode
from zs_robot.evaluation.suite import validation_scores
from zs_robot.fb import processes
from zs_robot.fb.checkpoint import Checkpoint, Run
from zs_robot.fb.job import Job, Metric, Report
from zs_robot.fb.learner import Learner
from zs_robot.fb.methods import find_method
from zs_robot.fb.model_folder import Model, read_manifest
from zs_robot.fb.run_folder import RunFolder
from zs_robot.fb.setup import RobotSetup, Start
from zs_robot.reaching.learning.collection import collect, data_source
from zs_robot.reaching.learning.feature_learner import FeatureLearner
from zs_robot.reaching.learning.initial_weights import initial_weights, rho_sample
from zs_robot.reaching.learning.learner import CAPACITY, ModelBasedLearner
from zs_robot.reaching.learning.recipe import Recipe
from zs_robot.reaching.learning.transitions import Transitions
from zs_robot.reaching.robot import ReachingRobot


class ReachingSetup(RobotSetup[ReachingRobot, Recipe]):
    """Pretraining for an arm or a base. With `scored` off, no validation episode is run."""

    recipe_schema = Recipe
    refused_options = ()

    def __init__(self, job: Job, robot: ReachingRobot, scored: bool = True) -> None:
        find_method(job.method)
        super().__init__(job, robot)
        self._scored, self._folder = scored, RunFolder(job.out)

    def begin(
        self, run: Run, checkpoint: Checkpoint | None, device: torch.device, report: Report
    ) -> Learner:
        """Collect the transitions, and send each of the other processes a sample of them."""
        robot, recipe, rng = self.robot, self.recipe, np.random.default_rng(run.seed)
        if not checkpoint:
            first, *others = collect(self.job, run, robot, recipe, report)
            self._folder.checkpoint.unlink(missing_ok=True)
            first.save(self._folder.dataset, robot, others)
            del first, others
        data = self._data
        rho_data = rho_sample(robot, data, rng)
        weights = (
            checkpoint.weights if checkpoint else initial_weights(robot, rho_data, recipe, rng)
        )
        make = partial(_make_learner, run, robot, recipe, rho_data, weights)
        processes.send_to_each(
            lambda: Start(run, checkpoint, partial(make, data.sample(CAPACITY, rng)))
        )
        return make(data, device)

    def validate(self, weights: Mapping[str, np.ndarray]) -> tuple[Metric, ...]:
        """The median goal error of the actor alone."""
        return _goal_metrics(median_goal_error(self.model(weights))) if self._scored else ()

    def scores(self, model: Model, episodes: int, advance: Callable[[], None]) -> dict[str, Any]:
        """The scores in both modes."""
        modes = get_args(Mode) if self._scored else ()
        return {mode: validation_scores(model, mode, episodes, advance) for mode in modes}

    def finish(
        self, learner: Learner, run: Run, training: dict[str, Any], advance: Callable[[], None]
    ) -> tuple[Metric, ...]:
        """Write the model folder, and return the goal error of its `policy` scores."""
        super().finish(learner, run, training | {"transitions": len(self._data)}, advance)
        scores = read_manifest(self.job.out).scores
        return _goal_metrics(scores["policy"]["goal"]["median_error_m"]) if scores else ()

    @cached_property
    def _data(self) -> Transitions:
        return Transitions.load(self._folder.dataset, self.robot)


def median_goal_error(model: Model) -> float:
    """The actor's median error on fixed validation goals, in metres, at the training period."""
    return float(np.median(data_source(model.robot).goal_errors(model)))


def _make_learner(
    run: Run,
    robot: ReachingRobot,
    recipe: Recipe,
    rho_data: Transitions,
    weights: dict[str, np.ndarray],
    data: Transitions,
    device: torch.device,
) -> Learner:
    shared = robot, data, rho_data, recipe, weights, device
    if run.method == "fb":
        return ModelBasedLearner(*shared)
    return FeatureLearner(*shared, find_method(run.method), run.seed)


def _goal_metrics(error: float) -> tuple[Metric, ...]:
    return (
        Metric("goal_error_m", "goal/median_error_m", error, f"goal error {100 * error:.2f} cm"),
    )
