"""Episodes for pretraining. Exploration favours contact with the object, but knows no task."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from zs_robot.arrays import norm
from zs_robot.kinds.tabletop.backward import Backward, Tasks, nearest_turn
from zs_robot.kinds.tabletop.batch import BatchSimulation, Contacts
from zs_robot.kinds.tabletop.observation import ACTIONS, GRASPABLE, Shapes, ToolState, observe
from zs_robot.kinds.tabletop.policy import commands
from zs_robot.kinds.tabletop.training_tasks import TrainingTasks

Actor = Callable[[np.ndarray], np.ndarray]

_TOPPLED = 0.5  # rad
_IN_HAND_SHARE, _IN_AIR_SHARE, _REGION_SHARE = 0.15, 0.45, 0.36
_ALMOST_SHARE, _ALMOST = 0.35, np.array([0.009, 0.009, 0.009, 0.12])  # m and rad from the object
_ORDERS, _ORDER_CHANCES = (0, 1, 2, 4), (0.2, 0.15, 0.1, 0.55)
_BOUT = 16  # periods of exploring, or of following the actor
_CANDIDATES = 10  # regions, of which one across the way is preferred
# The cost of style in each period: of straying from the object, pressing down, tilting the object,
# opening in the air, touching it on the table, rubbing down it, keeping the fingers closed,
# and effort.
_STYLE_WEIGHTS = np.array([1.5, 0.3, 1.0, 1.0, 0.04, 0.08, 0.02, 0.02])


class Episodes(NamedTuple):
    """n episodes of t periods."""

    states: np.ndarray
    """(n, t + 1, 11) the parts of each `ToolState`, side by side."""
    actions: np.ndarray
    """(n, t + 1, 5) the action that led to each state, in the base frame."""
    poses: np.ndarray
    """(n, t + 1, 4) the object's true pose."""
    style_costs: np.ndarray
    """(n, t + 1) of reaching each state."""
    lengths: np.ndarray
    """(n,) the periods until the object toppled, or else t + 1."""
    shapes: np.ndarray
    """(n, 6) the parts of `Shapes`, side by side."""
    goals: np.ndarray
    orders: np.ndarray
    regions: np.ndarray
    """The task that the actor was given."""


class Collector:
    """Runs the actor on made-up tasks, with noise and bouts of exploration."""

    def __init__(
        self,
        backward: Backward,
        tasks: TrainingTasks,
        simulation: BatchSimulation,
        rng: np.random.Generator,
    ) -> None:
        self._backward, self._tasks, self._simulation, self._rng = backward, tasks, simulation, rng
        self._robot = backward.robot

    def collect(
        self, actor: Actor, count: int, length: int, noise: float, bouts: float
    ) -> Episodes:
        """Episodes with action noise up to `noise`, and a share `bouts` of exploration."""
        simulation, rng = self._simulation, self._rng
        simulation.randomise(count)
        shapes = simulation.shapes
        state = simulation.reset(*self._starts(shapes))
        tasks = self._draw_tasks(state.object, shapes)
        actions, drift = np.zeros((2, count, ACTIONS))
        steps = [(np.column_stack(state), actions, state.object, np.zeros(count))]
        lengths, spreads = np.full(count, length + 1), noise * rng.random((count, 1)) ** 1.5
        grasping = shapes.graspable(self._robot) & (rng.random(count) < 0.8)
        for time in range(length):
            if time % _BOUT == 0:
                exploring = rng.random(count) < bouts * np.where(grasping, time == 0, 1)
            drift = 0.7 * drift + 0.7 * rng.normal(size=drift.shape)
            inputs, frames = observe(self._backward, state, shapes, actions, tasks)
            actions = frames.to_base(actor(inputs)) + spreads * drift
            if exploring.any():
                seeking = self._seek(state, shapes, grasping, drift)
                actions = np.where(exploring[:, None], seeking, actions)
            actions = frames.to_base(frames.to_local(actions).clip(-1, 1))
            state, contacts = simulation.step(commands(self._robot, actions))
            costs = self._style_costs(state, shapes, actions, contacts)
            steps.append((np.column_stack(state), actions, contacts.poses, costs))
            lengths = np.where(contacts.tilts > _TOPPLED, lengths.clip(max=time + 1), lengths)
        columns = [np.stack(part, 1, dtype="f") for part in zip(*steps, strict=True)]
        task = tasks.peaks, tasks.orders, tasks.rows
        return Episodes._make([*columns, lengths, np.column_stack(shapes), *task])

    def _starts(self, shapes: Shapes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Tools, openings and objects. The tool is above the object, beside it, or holding it."""
        robot, backward, rng, sizes = self._robot, self._backward, self._rng, shapes[0]
        count, scale = len(sizes), robot.scale
        poses = rng.uniform(backward.lower, backward.upper, (count, 4))
        poses[:, 2] = backward.lower[2]
        centres = poses + self._simulation.excess
        beside = rng.random(count) < 0.4
        clear = np.hypot(*sizes[:, :2].T) + 0.7 * robot.max_width
        distances = beside * clear + scale * rng.exponential(np.where(beside, 0.01, 0.08))
        offsets = distances * np.exp(2j * np.pi * rng.random(count))
        heights = ~beside * 2 * sizes[:, 2] + scale * (
            0.005 + rng.exponential(0.01 + 0.05 * ~beside)
        )
        yaws = rng.uniform(-np.pi, np.pi, count)
        tools = np.column_stack([offsets.real, offsets.imag, heights - sizes[:, 2], yaws]) + centres
        widths = robot.max_width * rng.uniform(0, 2, count).clip(max=1)

        held = (sizes[:, 1] < GRASPABLE * robot.max_width) & (rng.random(count) < _IN_HAND_SHARE)
        tools[held], widths[held] = centres[held], 2.06 * sizes[held, 1]
        tools[held, 2] -= (rng.uniform(0, 0.7, count) * sizes[:, 2])[held]
        return tools, widths, poses

    def _draw_tasks(self, poses: np.ndarray, shapes: Shapes) -> Tasks:
        """Goals at all distances. Some are in the air, and some lie beyond a penalised region."""
        rng, count, backward = self._rng, len(poses), self._backward
        goals, orders = draw_goals(backward, poses, shapes, rng)
        far = rng.uniform(backward.lower, backward.upper, (count, 4))
        hindered = rng.random(count) < _REGION_SHARE
        goals[hindered, :2] = far[hindered, :2]
        line = poses[:, None, :2] + np.linspace(0, 1, 9)[:, None] * (goals - poses)[:, None, :2]
        regions = self._tasks.random_regions(_CANDIDATES * count, rng)
        depths = self._tasks.depths(line.repeat(_CANDIDATES, 0), regions)
        merits = (depths.max(1) - depths[:, 0] - 2 * depths[:, -1]).reshape(count, -1)
        regions = regions.reshape(count, -1)[np.arange(count), merits.argmax(1)]
        return self._tasks.tasks(goals, orders, regions * hindered)

    def _seek(
        self, state: ToolState, shapes: Shapes, grasping: np.ndarray, drift: np.ndarray
    ) -> np.ndarray:
        """Actions that shove the object, or close on it and wave it about."""
        robot, sizes = self._robot, shapes.object_half_size
        offsets = (state.object + self._simulation.excess - state.tool)[:, :3] / robot.scale
        offsets[:, 2] -= 0.4 * sizes[:, 2] / robot.scale
        shoves = np.column_stack([15 * offsets[:, :2], 40 * offsets[:, 2], 0 * drift[:, 3:]])
        there = norm(offsets)[:, 0] < 0.012
        offsets[:, 2] += 0.06 * (norm(offsets[:, :2])[:, 0] > 0.012)
        twists = nearest_turn((state.object - state.tool)[:, 3], np.array(4))
        grasps = np.column_stack([40 * offsets, 5 * twists, np.where(there, -1.5, 1.5)]).clip(-1, 1)
        holding = there & (state.width < 2.05 * sizes[:, :2].max(1))
        grasps[holding, :4] = 0.4 * drift[holding, :4] + [0, 0, 0.6, 0]
        return np.where(grasping[:, None], grasps + 0.12 * drift, shoves + 0.5 * drift)

    def _style_costs(
        self, state: ToolState, shapes: Shapes, actions: np.ndarray, contacts: Contacts
    ) -> np.ndarray:
        """The task-free cost (n,) of the period that has just passed."""
        robot, sizes = self._robot, shapes.object_half_size
        offsets = (contacts.poses + self._simulation.excess - state.tool)[:, :3]
        distances = (norm(offsets) - norm(sizes))[:, 0]
        lifted = contacts.poses[:, 2] - self._backward.lower[2] > 0.008 * robot.scale
        squeezing = contacts.squeezing > 0.15 * robot.grip_force
        touching = ~lifted * (1.5 - contacts.gaps / (0.004 * robot.scale)).clip(0, 1)
        terms = [
            (distances / robot.scale - 0.025).clip(0, 0.4),
            (contacts.pressing / 15 - 0.1).clip(0, 1),
            (contacts.tilts / _TOPPLED - 0.05).clip(0, 1),
            lifted & ~squeezing,
            touching,
            touching * -actions[:, 2].clip(max=0),
            1 - state.width / robot.max_width,
            (actions[:, :4] ** 2).sum(1),
        ]
        return _STYLE_WEIGHTS @ np.array(terms)


def draw_goals(
    backward: Backward, poses: np.ndarray, shapes: Shapes, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Goals (n, 4) near and far from poses, and the orders (n,) of their yaws' symmetry."""
    count, robot = len(poses), backward.robot
    anywhere = rng.uniform(backward.lower, backward.upper, (count, 4))
    goals = poses + (anywhere - poses) * rng.random((count, 1)) ** rng.uniform(0, 2, (count, 4))
    almost = rng.random((count, 1)) < _ALMOST_SHARE
    goals = np.where(almost, rng.normal(poses, _ALMOST * [*[robot.scale] * 3, 1]), goals)
    lifted = shapes.graspable(robot) & (rng.random(count) < _IN_AIR_SHARE)
    goals[:, 2] = np.where(lifted, goals[:, 2], backward.lower[2])
    return goals, rng.choice(_ORDERS, count, p=_ORDER_CHANCES) * (rng.random(count) > 0.4 * lifted)
