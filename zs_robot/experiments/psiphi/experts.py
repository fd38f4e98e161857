"""The scripted demonstrators of each robot, and their recordings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from zs_robot.experiments.experiment import Experiment
from zs_robot.fb.model_folder import Model
from zs_robot.imitation import scripted_experts as scripts
from zs_robot.imitation.demonstrations import read_tracks
from zs_robot.imitation.learning.untrained_model import blank_model
from zs_robot.imitation.scripted_experts import Script
from zs_robot.robots.kinds import Robot, load_robot

_DEMONSTRATIONS = 30
_NEAR = 2 / 3  # σ


@dataclass(frozen=True)
class ScriptedExperts:
    """Of the three `useful` scripts, the first two together make a task that none of them does."""

    name: str
    useful: Mapping[str, Script]
    opposed: Mapping[str, Script]
    """These go far from where that task pays."""
    seconds: float
    """Of an episode."""

    @cached_property
    def model(self) -> Model:
        """One with nothing learned."""
        return blank_model(load_robot(self.name))

    @property
    def robot(self) -> Robot:
        """The robot itself."""
        return self.model.robot

    def new_reward(self, kind: str, points: np.ndarray) -> np.ndarray:
        """The `dense` one is the mean of theirs. The `sparse` one is 1 near both, and else 0."""
        first, second, _ = self.useful.values()
        if kind == "dense":
            return (first.reward(self.robot, points) + second.reward(self.robot, points)) / 2
        return np.hypot(first.miss(self.robot, points), second.miss(self.robot, points)) < _NEAR

    def datasets(self, experiment: Experiment, kind: str, seed: int) -> dict[str, Path]:
        """Those of the `useful`, `opposed` or `random` demonstrators, as `record` makes them."""
        rng, paths = np.random.default_rng([seed, len(kind)]), {}
        choosers: dict[str, Callable[[], Script]] = (
            {f"random{number}": partial(self._anywhere, rng) for number in range(3)}
            if kind == "random"
            else {name: partial(lambda one: one, one) for name, one in getattr(self, kind).items()}
        )
        for name, choose in choosers.items():
            path = paths[name] = experiment.work / f"{self.name}-{name}-{seed}.safetensors"
            if not path.exists():
                count = experiment.pick(3, _DEMONSTRATIONS)
                scripts.record(self.model, choose, count, rng).save(path, self.robot)
        return paths

    def tracks(self, experiment: Experiment, kind: str, seed: int) -> dict[str, list[np.ndarray]]:
        """Those, as `zs-robot learn-demos` reads them."""
        period, datasets = self.model.architecture.period, self.datasets(experiment, kind, seed)
        return {n: read_tracks(n, [path], self.robot, period) for n, path in datasets.items()}

    def _anywhere(self, rng: np.random.Generator) -> Script:
        if self.model.places.mobile:
            return Script(*rng.uniform(-scripts.ARENA, scripts.ARENA, 2))
        return Script(*self.model.arm.description.workspace.sample(1, rng)[0])


CASTS = (
    ScriptedExperts(
        "ur5e",
        {"front": Script(x=0.45), "high": Script(z=0.6), "bin": Script(-0.2, -0.5, 0.2)},
        {"back": Script(x=-0.5), "low": Script(z=0.1), "corner": Script(-0.5, 0.4, 0.1)},
        seconds=5.0,
    ),
    ScriptedExperts(
        "turtlebot3",
        {"lane": Script(y=1.0), "aisle": Script(x=-0.8), "dock": Script(1.2, -1.0)},
        {"south": Script(y=-1.6), "east": Script(x=1.6), "corner": Script(1.6, -1.6)},
        seconds=30.0,
    ),
)
