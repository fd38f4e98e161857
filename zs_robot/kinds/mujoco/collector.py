"""Experience for pretraining: a batch of simulated robots, each under a made-up task."""

import numpy as np

from zs_robot.arrays import NUMPY, Array
from zs_robot.fb.on_policy.cosines import MIXING
from zs_robot.fb.on_policy.experience import Inputs, Outcome, PooledTasks, Tasks
from zs_robot.kinds.mujoco.backward import Backward, FeatureSpace
from zs_robot.kinds.mujoco.batch import BatchSimulation
from zs_robot.kinds.mujoco.learner import Recipe
from zs_robot.kinds.mujoco.observation import ACTION_SCALE, Observer, frame_size
from zs_robot.kinds.mujoco.physics import Physics
from zs_robot.kinds.mujoco.randomisation import NOISE, noisy
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.kinds.mujoco.style import StyleCost, foot_actions
from zs_robot.kinds.mujoco.training_tasks import draw_tasks
from zs_robot.namespaces import HOST

_TASK_TIME, _PUSH_TIME = 3.0, 4.0  # s between new tasks and between pushes, on average
_PUSH = 0.7  # m/s along each axis at most, on a Go2
_FIRST_STYLE = 0.15  # the share of the cost of style that is charged at the start
_MAX_HINT, _RAISED = 2.5, 0.02  # of an action; m


class Collector:
    """The learner's `Experience` of a robot, with B's present `mixing`. Falls reset a robot.

    It runs where its physics does. On a device, `step` passes nothing to or from the host.
    """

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
        self._xp = xp = self.simulation.xp
        self._random = xp.generator(rng)
        self._observer, self._style = Observer(robot, count, xp), StyleCost(robot)
        self._lifting, self._leaning = foot_actions(robot)
        heights = [f"{foot}_height" for foot in robot.description.feet]
        self._feet = np.array(
            [[name == height for height in heights] for name in robot.feature_names], float
        )
        self._tasks = Tasks(self._draw, count) if xp is HOST else PooledTasks(self._draw, count, xp)
        self._readings = self.simulation.read()
        self.inputs = self._observe()

    def prepare(self, progress: float) -> None:
        """Follow the schedules of the time step and of style, and draw new dynamics and tasks."""
        recipe, fine = self._recipe, self._robot.model.opt.timestep
        coarse = progress < recipe.coarse_share
        self.simulation.set_timestep(recipe.coarse_timestep if coarse else fine)
        self.simulation.randomise_one()
        self._tasks.prepare()
        share = min(1, _FIRST_STYLE + progress / recipe.style_ramp)
        self._style_weight = recipe.style_weight * share

    def step(self, actions: Array) -> Outcome:
        """Take actions (n, joints) for one control period."""
        xp, robot, simulation, count = self._xp, self._robot, self.simulation, len(actions)
        if robot.floating:
            pushed = self._random.random((count, 1)) < robot.period / _PUSH_TIME
            top = _PUSH * robot.size**0.5
            simulation.push(pushed * self._random.uniform(-top, top, (count, 2)))
        before, previous = self._readings, simulation.targets
        wanted = xp.constant(robot.home) + ACTION_SCALE * xp.place(actions)
        after = self._readings = simulation.step(wanted)
        costs = self._style_weight * self._style(
            before, after, simulation.base_heights, wanted, previous, self._observer
        )

        fallen, draws = simulation.fallen(after), self._random.random(count)
        chance = robot.period / _TASK_TIME
        quantiles = self.backward.space.quantiles(after.features)
        outcome = Outcome(quantiles, costs, fallen, fallen | (draws < chance))
        self._tasks.replace(outcome.ended)
        if xp.any_possible(restarted := fallen | (draws < chance * self.restart_chance)):
            simulation.reset(restarted)
            self._observer.reset(restarted)
            self._readings = simulation.read()
        self.inputs = self._observe()
        return outcome

    def _observe(self) -> Inputs:
        xp, readings, space = self._xp, self._readings, self.backward.space
        task_vectors, peaks, task = self._tasks.columns
        senses = {name: noisy(name, getattr(readings, name), self._random) for name in NOISE}
        self._observer.set_peaks(peaks)
        observations = self._observer(**senses, targets=self.simulation.targets)
        gains = 6 / (space.upper - space.lower)
        features = (readings.features - xp.constant(space.neutral)) * xp.constant(gains)
        errors = (readings.features - peaks) * xp.constant(2 * gains * space.has_neutral)
        errors = xp.tanh(xp.single(errors))
        frame, clock = observations[:, : frame_size(self._robot)], observations[:, -2:]
        raised = peaks @ xp.constant(self._feet)
        heights = xp.maximum(self._style.swing_heights(self._observer), raised)
        leaning = xp.asarray(raised > _RAISED * self._robot.size, dtype=xp.float_type)
        hints = heights @ xp.constant(self._lifting) + leaning @ xp.constant(self._leaning)
        return Inputs(
            xp.columns([observations, task]),
            xp.columns([frame, clock, task, features, errors, readings.climb[:, None]]),
            xp.copy(task_vectors),
            xp.columns([features, hints.clip(-_MAX_HINT, _MAX_HINT)]),
        )

    def _draw(self, count: int) -> list[np.ndarray]:
        """Task vectors, their peaks, and the networks' inputs for them."""
        task_vectors = draw_tasks(self.backward, count, self._rng)
        return [task_vectors, *self.backward.describe(task_vectors)]
