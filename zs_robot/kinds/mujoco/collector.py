"""Experience for pretraining: a batch of simulated robots, each under a made-up task."""

import numpy as np

from zs_robot.arrays import NUMPY, Array
from zs_robot.fb.on_policy.cosines import MIXING
from zs_robot.fb.on_policy.experience import Inputs, Outcome, Tasks, on_host
from zs_robot.kinds.mujoco.backward import Backward, FeatureSpace
from zs_robot.kinds.mujoco.batch import BatchSimulation
from zs_robot.kinds.mujoco.learner import Recipe
from zs_robot.kinds.mujoco.observation import ACTION_SCALE, Observer, frame_size
from zs_robot.kinds.mujoco.physics import Physics
from zs_robot.kinds.mujoco.randomisation import noisy
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.kinds.mujoco.style import StyleCost, foot_actions
from zs_robot.kinds.mujoco.training_tasks import draw_tasks

_TASK_TIME, _PUSH_TIME = 3.0, 4.0  # s between new tasks and between pushes, on average
_PUSH = 0.7  # m/s along each axis at most, on a Go2
_FIRST_STYLE = 0.15  # the share of the cost of style that is charged at the start
_MAX_HINT, _RAISED = 2.5, 0.02  # of an action; m


class Collector:
    """The learner's `Experience` of a robot, with B's present `mixing`. Falls reset a robot."""

    restart_chance = 0.1
    """The chance that a new task also begins a new episode."""

    def __init__(
        self,
        robot: MujocoRobot,
        recipe: Recipe,
        mixing: np.ndarray,
        rng: np.random.Generator,
        physics: Physics | None = None,
    ) -> None:
        self._robot, self._recipe, self._rng, count = robot, recipe, rng, recipe.robots
        self.backward = Backward(FeatureSpace(robot), {MIXING: mixing.copy()}, NUMPY)
        self._style_weight = recipe.style_weight
        self.simulation = BatchSimulation(robot, count, rng, physics)
        self._observer, self._style = Observer(robot, count), StyleCost(robot)
        self._lifting, self._leaning = foot_actions(robot)
        heights = [f"{foot}_height" for foot in robot.description.feet]
        self._feet = np.array(
            [[name == height for height in heights] for name in robot.feature_names], float
        )
        self._tasks = Tasks(self._draw, count)
        self._readings = self.simulation.read()
        self.inputs = self._observe()

    def prepare(self, progress: float) -> None:
        """Follow the schedules of the time step and of style, and draw some new dynamics."""
        recipe, fine = self._recipe, self._robot.model.opt.timestep
        coarse = progress < recipe.coarse_share
        self.simulation.set_timestep(recipe.coarse_timestep if coarse else fine)
        self.simulation.randomise_one()
        share = min(1, _FIRST_STYLE + progress / recipe.style_ramp)
        self._style_weight = recipe.style_weight * share

    def step(self, actions: Array) -> Outcome:
        """Take actions (n, joints) for one control period."""
        robot, simulation, rng, count = self._robot, self.simulation, self._rng, len(actions)
        if robot.floating:
            pushed = np.flatnonzero(rng.random(count) < robot.period / _PUSH_TIME)
            simulation.push(pushed, _PUSH * robot.size**0.5 * rng.uniform(-1, 1, (len(pushed), 2)))
        before, previous = self._readings, simulation.targets
        wanted = robot.home + ACTION_SCALE * on_host(actions)
        after = self._readings = simulation.step(wanted)
        costs = self._style_weight * self._style(
            before, after, simulation.base_heights, wanted, previous, self._observer
        )

        fallen, draws, chance = (
            simulation.fallen(after),
            rng.random(count),
            robot.period / _TASK_TIME,
        )
        quantiles = self.backward.space.quantiles(after.features)
        outcome = Outcome(quantiles, costs, fallen, fallen | (draws < chance))
        self._tasks.replace(np.flatnonzero(outcome.ended))
        if len(restarted := np.flatnonzero(fallen | (draws < chance * self.restart_chance))):
            simulation.reset(restarted)
            self._observer.reset(restarted)
            self._readings = simulation.read()
        self.inputs = self._observe()
        return outcome

    def _observe(self) -> Inputs:
        readings, space = self._readings, self.backward.space
        task_vectors, peaks, task = self._tasks.columns
        positions, velocities, up, gyro = (
            noisy(name, getattr(readings, name), self._rng)
            for name in ("positions", "velocities", "up", "gyro")
        )
        self._observer.set_peaks(peaks)
        observations = self._observer(positions, velocities, up, gyro, self.simulation.targets)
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
            task_vectors.copy(),
            np.hstack([features, hints.clip(-_MAX_HINT, _MAX_HINT)], dtype=np.float32),
        )

    def _draw(self, count: int) -> list[np.ndarray]:
        """Task vectors, their peaks, and the networks' inputs for them."""
        task_vectors = draw_tasks(self.backward, count, self._rng)
        return [task_vectors, *self.backward.describe(task_vectors)]
