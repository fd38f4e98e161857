"""Experience for pretraining: a batch of simulated robots, each under a made-up task."""

from typing import NamedTuple

import numpy as np

from zs_robot.arrays import Array
from zs_robot.kinds.mujoco.backward import Backward
from zs_robot.kinds.mujoco.batch import BatchSimulation
from zs_robot.kinds.mujoco.observation import ACTION_SCALE, Observer, frame_size
from zs_robot.kinds.mujoco.randomisation import noisy
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.kinds.mujoco.style import StyleCost, foot_actions
from zs_robot.kinds.mujoco.training_tasks import draw_tasks

_TASK_TIME, _PUSH_TIME = 3.0, 4.0  # s between new tasks and between pushes, on average
_RESTART_CHANCE = 0.1  # that a new task also begins a new episode
_PUSH = 0.7  # m/s along each axis at most, on a Go2
_TASKS_AT_ONCE = 128
_MAX_HINT, _RAISED = 2.5, 0.02  # of an action; m


class Inputs(NamedTuple):
    """What the networks read of n robots."""

    actor: Array
    forward: Array
    features: Array
    """(n, features) the true ones, scaled as the actor estimates them."""
    task_vectors: Array
    hints: Array
    """(n, joints) actions that raise the feet that should be up."""


class Outcome(NamedTuple):
    """What came of one action of n robots."""

    quantiles: Array
    """(n, features) of the state that was reached."""
    style_costs: Array
    fallen: Array
    ended: Array
    """Whether the robot has fallen or its task has been replaced."""


class Collector:
    """`inputs` are always those of the present state. Falls reset a robot."""

    def __init__(
        self,
        robot: MujocoRobot,
        backward: Backward,
        count: int,
        rng: np.random.Generator,
        threads: int,
    ) -> None:
        self._robot, self._backward, self._rng = robot, backward, rng
        self.simulation = BatchSimulation(robot, count, rng, threads)
        self._observer, self._style = Observer(robot, count), StyleCost(robot)
        self._lifting, self._leaning = foot_actions(robot)
        heights = [f"{foot}_height" for foot in robot.description.feet]
        self._feet = np.array(
            [[name == height for height in heights] for name in robot.feature_names], float
        )
        self._tasks = self._draw(count)
        self._spare = [part[:0] for part in self._tasks]
        self._readings = self.simulation.read()
        self.inputs = self._observe()

    def step(self, actions: np.ndarray) -> Outcome:
        """Take actions (n, joints) for one control period."""
        robot, simulation, rng, count = self._robot, self.simulation, self._rng, len(actions)
        if robot.floating:
            pushed = np.flatnonzero(rng.random(count) < robot.period / _PUSH_TIME)
            simulation.push(pushed, _PUSH * robot.size**0.5 * rng.uniform(-1, 1, (len(pushed), 2)))
        before, previous = self._readings, simulation.targets
        wanted = robot.home + ACTION_SCALE * actions
        after = self._readings = simulation.step(wanted)
        costs = self._style(
            before, after, simulation.base_heights, wanted, previous, self._observer
        )

        fallen, draws, chance = (
            simulation.fallen(after),
            rng.random(count),
            robot.period / _TASK_TIME,
        )
        outcome = Outcome(
            self._backward.space.quantiles(after.features), costs, fallen, fallen | (draws < chance)
        )
        self._replace_tasks(np.flatnonzero(outcome.ended))
        if len(restarted := np.flatnonzero(fallen | (draws < chance * _RESTART_CHANCE))):
            simulation.reset(restarted)
            self._observer.reset(restarted)
            self._readings = simulation.read()
        self.inputs = self._observe()
        return outcome

    def _observe(self) -> Inputs:
        readings, space, (task_vectors, peaks, task) = (
            self._readings,
            self._backward.space,
            self._tasks,
        )
        positions, velocities, up, gyro = (
            noisy(name, getattr(readings, name), self._rng)
            for name in ("positions", "velocities", "up", "gyro")
        )
        observations = self._observer(
            positions, velocities, up, gyro, self.simulation.targets, peaks
        )
        scale = (space.upper - space.lower) / 6
        features = ((readings.features - space.neutral) / scale).astype(np.float32)
        errors = np.tanh(2 * (readings.features - peaks) / scale) * space.has_neutral
        frame, clock = observations[:, : frame_size(self._robot)], observations[:, -2:]
        privileged = [frame, clock, task, features, errors, readings.climb[:, None]]
        raised = peaks @ self._feet
        hints = np.maximum(self._style.swing_heights(self._observer), raised) @ self._lifting
        hints += (raised > _RAISED * self._robot.size) @ self._leaning
        return Inputs(
            np.hstack([observations, task]),
            np.hstack(privileged, dtype=np.float32),
            features,
            task_vectors.copy(),
            hints.clip(-_MAX_HINT, _MAX_HINT),
        )

    def _replace_tasks(self, rows: np.ndarray) -> None:
        if len(self._spare[0]) < len(rows):
            self._spare = self._draw(max(len(rows), _TASKS_AT_ONCE))
        for part, spare in zip(self._tasks, self._spare, strict=True):
            part[rows] = spare[: len(rows)]
        self._spare = [spare[len(rows) :] for spare in self._spare]

    def _draw(self, count: int) -> list[np.ndarray]:
        """Task vectors, their peaks, and the networks' inputs for them."""
        task_vectors = draw_tasks(self._backward, count, self._rng)
        return [task_vectors, *self._backward.describe(task_vectors)]
