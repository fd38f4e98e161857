"""Pretraining in a Gymnasium environment, where collection and learning alternate."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch

from zs_robot.arrays import norm
from zs_robot.environments.spaces import Spaces
from zs_robot.errors import InputError
from zs_robot.fb import processes
from zs_robot.fb.checkpoint import Checkpoint, Run
from zs_robot.fb.job import Job, Progress, Report
from zs_robot.fb.learner import Learner
from zs_robot.fb.methods import find_method
from zs_robot.fb.model_folder import Manifest
from zs_robot.fb.model_free.agent import Agent
from zs_robot.fb.model_free.collector import Collector, Source, copies_of
from zs_robot.fb.model_free.learner import ModelFreeLearner
from zs_robot.fb.model_free.recipe import AgentRecipe, compose_recipe
from zs_robot.fb.model_free.replay import read_steps, write_steps
from zs_robot.fb.run_folder import RunFolder
from zs_robot.fb.setup import TrainingSetup
from zs_robot.schema import Schema, validate


def _steps_in(path: Path) -> Path:
    return RunFolder(path).dataset if path.is_dir() else path


class _Setup(Schema):
    spaces: Spaces
    recipe: AgentRecipe
    online: bool
    reads_own_steps: bool = True
    """Whether the data includes the steps that the run before left in this folder."""


class EnvironmentSetup(TrainingSetup):
    """Pretraining in an environment. `changes` to the recipe replace the job's recipe file."""

    def __init__(
        self,
        job: Job,
        source: Source,
        changes: Mapping[str, Any] | None = None,
        learner: Callable[..., Learner] = ModelFreeLearner,
    ) -> None:
        if processes.count() > 1:
            raise InputError("an environment trains in one process: start it without torchrun")
        self._job, self._source, self._learner = job, source, learner
        self._changes = changes or job.recipe
        recipe = compose_recipe(find_method(job.method).defaults, self._changes or {})
        self._environments = copies_of(source, 1)
        spaces, online = Spaces.of(self._environments[0]), job.mix or not job.data
        own = RunFolder(job.out).dataset.resolve() in [_steps_in(p).resolve() for p in job.data]
        self._setup = _Setup(spaces=spaces, recipe=recipe, online=online, reads_own_steps=own)

    def settings(self) -> dict[str, Any]:
        """The spaces and the recipe."""
        return self._setup.model_dump(mode="json")

    def resume(self, run: Run) -> None:
        """Resume, if the environment has the same name and spaces."""
        spaces = run.setup.get("spaces") and validate(Spaces, run.setup["spaces"], self._job.out)
        self._require_same(spaces, run.method, run.setup["recipe"])
        self._setup = validate(_Setup, run.setup, self._job.out)

    def check_finished(self, manifest: Manifest) -> None:
        """Refuse a finished model that is damaged, or of another environment, method or recipe."""
        training = manifest.training
        self._job.require_method(training["method"])
        spaces = Agent.load(self._job.out).spaces if manifest.environment else None
        self._require_same(spaces, training["method"], training["recipe"])

    def begin(
        self, run: Run, checkpoint: Checkpoint | None, device: torch.device, report: Report
    ) -> Learner:
        """Read the job's data, and make the learner, which collects more if the run is online."""
        setup, method = self._setup, find_method(run.method)
        report(Progress("collecting", run.seconds, run.time_budget, run.updates))
        if setup.online and not isinstance(self._source, gymnasium.Env):
            self._environments += copies_of(self._source, setup.recipe.episodes - 1)
        environments = self._environments * setup.online
        rng = np.random.default_rng([run.seed, run.updates])
        self._collector = Collector(setup.spaces, environments, setup.recipe, rng, device)
        if not checkpoint:
            for path in self._job.data:
                self._collector.replay.extend(self._read(path, method.skills))
        stored = checkpoint.weights if checkpoint else None
        return self._learner(self._collector, method, setup.recipe, device, stored)

    def finish(
        self, learner: Learner, run: Run, training: dict[str, Any], advance: Callable[[], None]
    ) -> None:
        """Write the steps that were collected, and the model folder."""
        setup, replay, out = self._setup, self._collector.replay, self._job.out
        if setup.online:
            write_steps(RunFolder(out).dataset, replay.export(), setup.spaces)
        elif not setup.reads_own_steps:  # any steps there are those of the replaced run
            RunFolder(out).dataset.unlink(missing_ok=True)
        agent = Agent(setup.spaces, setup.recipe.architecture, learner.export())
        agent.save(out, training | {"transitions": int(np.count_nonzero(replay["left"]))})
        if not isinstance(self._source, gymnasium.Env):
            for environment in self._environments:
                environment.close()

    def _require_same(self, spaces: Spaces | None, method: str, recipe: object) -> None:
        out, ours = self._job.out, self._setup.spaces
        if spaces != ours:
            raise InputError(f"the run in {out} began in an environment other than '{ours.name}'")
        if self._changes:
            asked = compose_recipe(find_method(method).defaults, self._changes)
            if validate(AgentRecipe, recipe, out) != asked:
                raise InputError(f"the run in {out} began with another recipe")

    def _read(self, path: Path, skills: bool) -> dict[str, np.ndarray]:
        steps = read_steps(_steps_in(path), self._setup.spaces)
        d = self._setup.recipe.architecture.dimension
        if not skills:  # z of another model means nothing to this one
            vectors = self._collector.rng.standard_normal((len(steps["left"]), d), np.float32)
            steps["skill"] = vectors / norm(vectors)
        elif "skill" not in steps or steps["skill"].shape[1] != d:
            raise InputError(
                f"{path} does not say which z of {d} numbers led to each state, "
                f"and {self._job.method} needs that"
            )
        return steps
