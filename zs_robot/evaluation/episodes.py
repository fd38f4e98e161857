"""Single episodes in MuJoCo, under the controller that the robot runs."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from zs_robot.control.controller import Controller
from zs_robot.control.settings import Settings
from zs_robot.environments.simulation import Simulation
from zs_robot.errors import InputError
from zs_robot.evaluation.generators import REWARD_FAMILIES, Generator, Stream
from zs_robot.model.folder import Model
from zs_robot.tasks.kinds import Goal, RewardSamples, Task

SECONDS = 10.0
_SURVEY_POINTS = 200_000


class Outcome(NamedTuple):
    """How an episode ended."""

    figure: float
    """For a goal, the error in metres. For a reward, the share won of the best gain."""
    touched: bool


@dataclass(frozen=True)
class Episodes:
    """Numbered episodes. Each depends only on the stream, the seed and its number."""

    model: Model
    settings: Settings
    stream: Stream = Stream.REPORT
    seed: int = 0
    samples: int = 1000
    even: bool = True

    def goal(self, number: int) -> Outcome:
        """From a random start to a random goal."""
        generator = self._generator(0, number)
        start, goal = generator.start(), generator.goal()
        simulation = self._run(start, Goal(goal))
        return Outcome(float(np.linalg.norm(simulation.tool - goal)), simulation.touched)

    def reward(self, number: int) -> Outcome:
        """From a random start, given samples of a random reward. The families take turns."""
        generator = self._generator(1, number)
        start = generator.start()
        reward = generator.reward(REWARD_FAMILIES[number % len(REWARD_FAMILIES)])
        positions = generator.sample_positions(self.samples, self.even)
        try:
            simulation = self._run(start, RewardSamples(positions, reward(positions)))
        except InputError:  # no sample fell in the box, which counts as a failure
            return Outcome(0.0, touched=False)
        survey = reward(self._survey)
        gain = (reward(simulation.tool) - survey.mean()) / (survey.max() - survey.mean())
        return Outcome(float(gain), simulation.touched)

    @cached_property
    def _survey(self) -> np.ndarray:
        workspace = self.model.arm.description.workspace
        return workspace.sample(_SURVEY_POINTS, np.random.default_rng(0))

    def _generator(self, kind: int, number: int) -> Generator:
        seed = np.random.SeedSequence(self.seed, spawn_key=(self.stream, kind, number))
        return Generator(self.model.arm, np.random.default_rng(seed))

    def _run(self, start: np.ndarray, task: Task) -> Simulation:
        controller, simulation = (
            Controller(self.model, self.settings),
            Simulation(self.model.arm, start),
        )
        controller.set_task(task)
        for _ in range(round(SECONDS * self.settings.rate)):
            simulation.command(controller.step(simulation.positions))
            simulation.advance(1 / self.settings.rate)
        return simulation
