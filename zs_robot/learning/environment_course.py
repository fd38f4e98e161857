"""Pretraining in a Gymnasium environment, where playing and learning take turns."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch

from zs_robot.arrays import norm
from zs_robot.data.replay import read_steps, write_steps
from zs_robot.environments.registry import make_environment
from zs_robot.environments.spaces import Spaces
from zs_robot.errors import InputError
from zs_robot.learning import processes
from zs_robot.learning.agent_learner import AgentLearner
from zs_robot.learning.agent_recipe import AgentRecipe, compose_recipe
from zs_robot.learning.checkpoint import Checkpoint, Run
from zs_robot.learning.experience import Environment, Experience
from zs_robot.learning.job import Job, Progress, Report
from zs_robot.learning.learner import Learner
from zs_robot.learning.methods import find_method
from zs_robot.learning.run_folder import RunFolder
from zs_robot.model.agent import Agent
from zs_robot.schema import Schema, validate

Source = str | Environment | Callable[[], Environment]
"""An environment, its ID, or a function that makes one. Only the last two can be copied."""


def copies_of(source: Source, count: int) -> list[Environment]:
    """That many, or the one that there is."""
    if isinstance(source, gymnasium.Env):
        return [source]
    return [make_environment(source) if isinstance(source, str) else source() for _ in range(count)]


class _Setup(Schema):
    spaces: Spaces
    recipe: AgentRecipe
    online: bool


class EnvironmentCourse:
    """A `Course`. `changes` to the method's recipe stand in for the job's recipe file."""

    def __init__(
        self,
        job: Job,
        source: Source,
        changes: Mapping[str, Any] | None = None,
        learner: Callable[..., Learner] = AgentLearner,
    ) -> None:
        if processes.count() > 1:
            raise InputError("an environment trains in one process: start it without torchrun")
        self._job, self._source, self._learner = job, source, learner
        self._changes = changes or job.recipe
        recipe = compose_recipe(find_method(job.method).defaults, self._changes or {})
        self._environments = copies_of(source, 1)
        spaces, online = Spaces.of(self._environments[0]), job.mix or not job.data
        self._setup = _Setup(spaces=spaces, recipe=recipe, online=online)

    def setup(self) -> dict[str, Any]:
        """The spaces and the recipe."""
        return self._setup.model_dump(mode="json")

    def recall(self, run: Run) -> None:
        """Go on, if the environment has the same name and spaces."""
        out, spaces = self._job.out, self._setup.spaces
        stored = validate(_Setup, run.setup, out) if "spaces" in run.setup else None
        if not stored or stored.spaces != spaces:
            raise InputError(f"the run in {out} began in an environment other than '{spaces.name}'")
        defaults = find_method(run.method).defaults
        if self._changes and stored.recipe != compose_recipe(defaults, self._changes):
            raise InputError(f"the run in {out} began with another recipe")
        self._setup = stored

    def begin(
        self, run: Run, checkpoint: Checkpoint | None, device: torch.device, report: Report
    ) -> Learner:
        """Read the job's data, and make the learner, which plays if the run is online."""
        setup, method = self._setup, find_method(run.method)
        report(Progress("collecting", run.seconds, run.total_seconds, run.updates))
        if setup.online and not isinstance(self._source, gymnasium.Env):
            self._environments += copies_of(self._source, setup.recipe.episodes - 1)
        players, rng = (
            self._environments * setup.online,
            np.random.default_rng([run.seed, run.updates]),
        )
        self._experience = Experience(setup.spaces, players, setup.recipe, rng, device)
        if not checkpoint:
            for path in self._job.data:
                self._experience.replay.extend(self._read(path, method.skills))
        stored = checkpoint.weights if checkpoint else None
        return self._learner(self._experience, method, setup.recipe, device, stored)

    def goal_error(self, weights: Mapping[str, np.ndarray]) -> None:
        """An environment has no validation goals."""

    def finish(
        self, learner: Learner, run: Run, training: dict[str, Any], advance: Callable[[], None]
    ) -> None:
        """Write the steps that were played, and the model folder."""
        setup, replay, out = self._setup, self._experience.replay, self._job.out
        if setup.online:
            write_steps(RunFolder(out).dataset, replay.export(), setup.spaces)
        agent = Agent(setup.spaces, setup.recipe.architecture, learner.export())
        agent.save(out, training | {"transitions": int(np.count_nonzero(replay["left"]))})
        if not isinstance(self._source, gymnasium.Env):
            for environment in self._environments:
                environment.close()

    def _read(self, path: Path, skills: bool) -> dict[str, np.ndarray]:
        steps = read_steps(RunFolder(path).dataset if path.is_dir() else path, self._setup.spaces)
        d = self._setup.recipe.architecture.dimension
        if not skills:  # another model's z means nothing to this one
            vectors = self._experience.rng.standard_normal((len(steps["left"]), d), np.float32)
            steps["skill"] = vectors / norm(vectors)
        elif "skill" not in steps or steps["skill"].shape[1] != d:
            raise InputError(
                f"{path} does not say which z of {d} numbers led to each state, "
                f"and {self._job.method} needs that"
            )
        return steps
