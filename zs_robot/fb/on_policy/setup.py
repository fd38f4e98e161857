"""Pretraining in a Gymnasium environment by the on-policy learner: the method `fb-ppo`."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import gymnasium
import numpy as np
import torch

from zs_robot.arrays import NUMPY
from zs_robot.environments.spaces import Spaces
from zs_robot.errors import InputError
from zs_robot.fb import processes
from zs_robot.fb.checkpoint import Checkpoint, Run
from zs_robot.fb.job import ON_POLICY, Job, Report
from zs_robot.fb.learner import Learner
from zs_robot.fb.model_folder import Manifest
from zs_robot.fb.model_free.agent import Agent
from zs_robot.fb.model_free.collector import Environment, Source, copies_of
from zs_robot.fb.on_policy.agent import (
    MAX_FEATURES,
    BoxFeature,
    BoxNetworks,
    OnPolicyAgent,
    initial_weights,
)
from zs_robot.fb.on_policy.collector import BoxRecipe, EnvironmentCollector
from zs_robot.fb.on_policy.learner import OnPolicyLearner
from zs_robot.fb.run_folder import RunFolder
from zs_robot.fb.setup import TrainingSetup
from zs_robot.schema import load_yaml, validate

_WARM_UP = 40  # steps at random, whose states set the standardisation


class OnPolicySetup(TrainingSetup):
    """Pretraining in copies of an environment. `changes` replace the job's recipe file."""

    def __init__(self, job: Job, source: Source, changes: Mapping[str, Any] | None = None) -> None:
        if processes.count() > 1:
            raise InputError("an environment trains in one process: start it without torchrun")
        if job.data or job.mix:
            raise InputError(f"{ON_POLICY} learns only from its own steps, and takes no --data")
        if isinstance(source, gymnasium.Env):
            raise InputError(f"{ON_POLICY} needs many copies: give an ID, or a function")
        self._job, self._source, self._changed = job, source, bool(changes or job.recipe)
        values = changes or (job.recipe and load_yaml(job.recipe)) or {}
        self._recipe = validate(BoxRecipe, values, job.recipe or "recipe")
        with copies_of(source, 1)[0] as environment:
            self._spaces = spaces = Spaces.of(environment)
            parts = (*spaces.state.parts, *spaces.outcome.parts)
            if spaces.actions.discrete or any(part.kind != "vector" for part in parts):
                raise InputError(f"{ON_POLICY} needs continuous actions and observations: use fb")
            self._bounded = _bounded_features(environment, spaces)

    def settings(self) -> dict[str, Any]:
        """The spaces and the recipe."""
        self._recipe = self._with_features(self._recipe)
        parts = {"spaces": self._spaces, "recipe": self._recipe}
        return {name: part.model_dump(mode="json") for name, part in parts.items()}

    def resume(self, run: Run) -> None:
        """Resume, if the environment has the same name and spaces."""
        self._job.require_method(run.method)
        self._adopt(validate(Spaces, run.setup["spaces"], self._job.out), run.setup["recipe"])

    def check_finished(self, manifest: Manifest) -> None:
        """Refuse a finished model that is damaged, or of another environment, method or recipe."""
        self._job.require_method(manifest.training["method"])
        self._adopt(Agent.load(self._job.out).spaces, manifest.training["recipe"])

    def begin(
        self, run: Run, checkpoint: Checkpoint | None, device: torch.device, report: Report
    ) -> Learner:
        """Make the copies and the learner."""
        source, spaces, recipe = self._source, self._spaces, self._recipe
        self._copies = copies = (
            gymnasium.make_vec(source, recipe.copies)
            if isinstance(source, str)
            else gymnasium.vector.SyncVectorEnv(recipe.copies * [lambda: copies_of(source, 1)[0]])
        )
        if recipe.coarse_timestep and not hasattr(copies, "set_timestep"):
            raise InputError(f"coarse_timestep needs `set_timestep`, which '{spaces.name}' lacks")
        rng = np.random.default_rng([run.seed, run.updates])
        weights = checkpoint.weights if checkpoint else self._first_weights(rng)
        make = partial(BoxNetworks, spaces, recipe.architecture)
        networks = make({name: weight.copy() for name, weight in weights.items()}, NUMPY)
        collector = EnvironmentCollector(copies, spaces, recipe, networks, rng)
        return OnPolicyLearner(recipe, weights, device, make, [collector])

    def finish(
        self, learner: Learner, run: Run, training: dict[str, Any], advance: Callable[[], None]
    ) -> None:
        """Write the model folder. No steps are kept."""
        recipe, out = self._recipe, self._job.out
        steps = run.updates * recipe.copies * recipe.rollout_length
        architecture: Any = recipe.architecture
        agent = OnPolicyAgent(self._spaces, architecture, learner.export())
        agent.save(out, training | {"transitions": steps})
        RunFolder(out).dataset.unlink(missing_ok=True)  # any are those of the replaced run
        self._copies.close()

    def _first_weights(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        spaces, copies = self._spaces, self._copies
        seen = [copies.reset(seed=int(rng.integers(2**31)))[0]]
        for _ in range(_WARM_UP):
            actions = spaces.actions.random(copies.num_envs, rng)
            seen.append(copies.step(spaces.actions.decode(actions))[0])
        states = np.concatenate([spaces.state.encode_batch(batch) for batch in seen])
        return initial_weights(spaces, self._recipe.architecture, states, rng)

    def _with_features(self, recipe: BoxRecipe) -> BoxRecipe:
        """The recipe with checked features: its own, or else all that the space bounds."""
        features, size = recipe.architecture.features or self._bounded, self._spaces.outcome.size
        if not 0 < len(features) <= MAX_FEATURES or max(features) >= size:
            raise InputError(
                f"{ON_POLICY} needs the ranges of 1 to {MAX_FEATURES} of the {size} numbers that "
                "rewards depend on: give them in a recipe, as "
                "`architecture: {features: {0: {range: [-1, 1]}}}`"
            )
        architecture = recipe.architecture.model_copy(update={"features": features})
        return recipe.model_copy(update={"architecture": architecture})

    def _adopt(self, spaces: Spaces, recipe: object) -> None:
        """Go on with the recipe of a stored run, unless the job asks for something else."""
        out, ours = self._job.out, self._spaces
        if spaces != ours:
            raise InputError(f"the run in {out} began in an environment other than '{ours.name}'")
        stored = validate(BoxRecipe, recipe, out)
        if self._changed and stored != self._with_features(self._recipe):
            raise InputError(f"the run in {out} began with another recipe")
        self._recipe = stored


def _bounded_features(environment: Environment, spaces: Spaces) -> dict[int, BoxFeature]:
    """The numbers of the outcome to which the observation space gives a finite range."""
    boxes = [part.select(environment.observation_space) for part in spaces.outcome.parts]
    lower, upper = (
        np.concatenate(
            [np.broadcast_to(getattr(box, end, bit), box.shape).ravel() for box in boxes]
        )
        for bit, end in enumerate(("low", "high"))  # a MultiBinary has neither
    )
    limit = np.finfo(np.float32).max  # which some spaces give for no bound
    bounded = np.flatnonzero((-limit < lower) & (lower < upper) & (upper < limit)).tolist()
    return {
        index: BoxFeature(range=(float(lower[index]), float(upper[index]))) for index in bounded
    }
