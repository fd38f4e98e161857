"""Episodes for pretraining. Exploration favours contact with the object, but knows no task."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from zs_robot.arrays import Array, norm
from zs_robot.kinds.tabletop.backward import Backward, Tasks, nearest_turn
from zs_robot.kinds.tabletop.batch import BatchSimulation, Contacts
from zs_robot.kinds.tabletop.observation import ACTIONS, Shapes, ToolState, observe
from zs_robot.kinds.tabletop.policy import commands
from zs_robot.kinds.tabletop.robot import GRASPABLE
from zs_robot.kinds.tabletop.training_tasks import TrainingTasks
from zs_robot.namespaces import Namespace, namespace_of

Actor = Callable[[Array], Array]

_TOPPLED = 0.5  # rad
_IN_HAND_SHARE, _IN_AIR_SHARE, _REGION_SHARE = 0.15, 0.45, 0.36
_ALMOST_SHARE, _ALMOST = 0.35, np.array([0.009, 0.009, 0.009, 0.12])  # m and rad from the object
_ORDERS, _ORDER_CHANCES = (0, 1, 2, 4), (0.2, 0.15, 0.1, 0.55)
_BOUT = 16  # periods of exploring, or of following the actor
_CANDIDATES = 10  # regions, of which one across the way is preferred
_LINE = np.linspace(0, 1, 9)[:, None]  # shares of the way at which a region is looked for
_RAISING = np.array([0, 0, 0.6, 0])  # the mean action of a tool that waves the object about
# The cost of style in each period: of straying from the object, pressing down, tilting the object,
# opening in the air, touching it on the table, rubbing down it, keeping the fingers closed,
# and effort.
_STYLE_WEIGHTS = np.array([1.5, 0.3, 1.0, 1.0, 0.04, 0.08, 0.02, 0.02])


class Episodes(NamedTuple):
    """n episodes of t periods."""

    states: Array
    """(n, t + 1, 11) the parts of each `ToolState`, side by side."""
    actions: Array
    """(n, t + 1, 5) the action that led to each state, in the base frame."""
    poses: Array
    """(n, t + 1, 4) the object's true pose."""
    style_costs: Array
    """(n, t + 1) of reaching each state."""
    lengths: Array
    """(n,) the periods until the object toppled, or else t + 1."""
    shapes: Array
    """(n, 6) the parts of `Shapes`, side by side."""
    goals: Array
    orders: Array
    regions: Array
    """The task that the actor was given."""


class Collector:
    """Runs the actor on made-up tasks, with noise and bouts of exploration.

    It runs where its simulation does, and reads nothing back from a device.
    """

    def __init__(
        self,
        backward: Backward,
        tasks: TrainingTasks,
        simulation: BatchSimulation,
        rng: np.random.Generator,
    ) -> None:
        self._backward, self._tasks, self._simulation = backward, tasks, simulation
        self._robot, self._xp, self._rng = (
            backward.robot,
            simulation.xp,
            simulation.xp.generator(rng),
        )

    def collect(
        self, actor: Actor, count: int, length: int, noise: float, bouts: float
    ) -> Episodes:
        """Episodes with action noise up to `noise`, and a share `bouts` of exploration."""
        xp, simulation, rng = self._xp, self._simulation, self._rng
        simulation.randomise(count)
        shapes = simulation.shapes
        state = simulation.reset(*self._starts(shapes))
        tasks = self._draw_tasks(state.object, shapes)
        actions, drift = xp.zeros((2, count, ACTIONS))
        steps = [(xp.column_stack(state), actions, state.object, xp.zeros(count))]
        lengths, spreads = xp.full((count,), length + 1), noise * rng.random((count, 1)) ** 1.5
        grasping = shapes.graspable(self._robot) & (rng.random(count) < 0.8)
        for time in range(length):
            if time % _BOUT == 0:
                exploring = rng.random(count) < bouts * (~grasping | (time == 0))
            drift = 0.7 * drift + 0.7 * rng.standard_normal(drift.shape)
            inputs, frames = observe(self._backward, state, shapes, actions, tasks)
            actions = frames.to_base(actor(inputs)) + spreads * drift
            if xp.any_possible(exploring):
                seeking = self._seek(state, shapes, grasping, drift)
                actions = xp.where(exploring[:, None], seeking, actions)
            actions = frames.to_base(frames.to_local(actions).clip(-1, 1))
            state, contacts = simulation.step(commands(self._robot, actions))
            costs = self._style_costs(state, shapes, actions, contacts)
            steps.append((xp.column_stack(state), actions, contacts.poses, costs))
            lengths = xp.where(contacts.tilts > _TOPPLED, lengths.clip(max=time + 1), lengths)
        columns = [xp.single(xp.stack(part, 1)) for part in zip(*steps, strict=True)]
        task = tasks.peaks, tasks.orders, tasks.rows
        return Episodes._make([*columns, lengths, xp.column_stack(shapes), *task])

    def _starts(self, shapes: Shapes) -> tuple[Array, Array, Array]:
        """Tools, openings and objects. The tool is above the object, beside it, or holding it."""
        robot, backward, rng, sizes = self._robot, self._backward, self._rng, shapes[0]
        xp, count, scale = self._xp, len(sizes), robot.scale
        poses = _anywhere(backward, xp, count, rng)
        poses[:, 2] = xp.constant(backward.lower)[2]
        centres = poses + self._simulation.excess
        beside = rng.random(count) < 0.4
        clear = xp.hypot(*sizes[:, :2].T) + 0.7 * robot.max_width
        distances = beside * clear + scale * rng.exponential(xp.where(beside, 0.01, 0.08))
        bearings = 2 * np.pi * rng.random(count)
        heights = ~beside * 2 * sizes[:, 2] + scale * (
            0.005 + rng.exponential(0.01 + 0.05 * ~beside)
        )
        offsets = distances * xp.cos(bearings), distances * xp.sin(bearings), heights - sizes[:, 2]
        tools = xp.column_stack([*offsets, rng.uniform(-np.pi, np.pi, count)]) + centres
        widths = robot.max_width * rng.uniform(0, 2, count).clip(max=1)

        held = (sizes[:, 1] < GRASPABLE * robot.max_width) & (rng.random(count) < _IN_HAND_SHARE)
        tools = xp.where(held[:, None], centres, tools)
        tools[:, 2] -= held * rng.uniform(0, 0.7, count) * sizes[:, 2]
        return tools, xp.where(held, 2.06 * sizes[:, 1], widths), poses

    def _draw_tasks(self, poses: Array, shapes: Shapes) -> Tasks:
        """Goals at all distances. Some are in the air, and some lie beyond a penalised region."""
        xp, rng, count, backward = self._xp, self._rng, len(poses), self._backward
        goals, orders = draw_goals(backward, poses, shapes, rng)
        far = _anywhere(backward, xp, count, rng)
        hindered = rng.random(count) < _REGION_SHARE
        goals[:, :2] = xp.where(hindered[:, None], far, goals)[:, :2]
        line = poses[:, None, :2] + xp.constant(_LINE) * (goals - poses)[:, None, :2]
        regions = self._tasks.random_regions(_CANDIDATES * count, rng)
        depths = self._tasks.depths(line[xp.arange(len(regions)) // _CANDIDATES], regions)
        merits = (xp.amax(depths, 1) - depths[:, 0] - 2 * depths[:, -1]).reshape(count, -1)
        regions = regions.reshape(count, -1)[xp.arange(count), merits.argmax(1)]
        return self._tasks.tasks(goals, orders, regions * hindered)

    def _seek(self, state: ToolState, shapes: Shapes, grasping: Array, drift: Array) -> Array:
        """Actions that shove the object, or close on it and wave it about."""
        xp, robot, sizes = self._xp, self._robot, shapes.object_half_size
        offsets = (state.object + self._simulation.excess - state.tool)[:, :3] / robot.scale
        offsets[:, 2] -= 0.4 * sizes[:, 2] / robot.scale
        shoves = xp.column_stack([15 * offsets[:, :2], 40 * offsets[:, 2], 0 * drift[:, 3:]])
        there = norm(offsets)[:, 0] < 0.012
        offsets[:, 2] += 0.06 * (norm(offsets[:, :2])[:, 0] > 0.012)
        twists = nearest_turn((state.object - state.tool)[:, 3], 4)
        grasps = xp.column_stack([40 * offsets, 5 * twists, xp.where(there, -1.5, 1.5)]).clip(-1, 1)
        holding = there & (state.width < 2.05 * xp.amax(sizes[:, :2], 1))
        waves = 0.4 * drift[:, :4] + xp.constant(_RAISING)
        grasps[:, :4] = xp.where(holding[:, None], waves, grasps[:, :4])
        return xp.where(grasping[:, None], grasps + 0.12 * drift, shoves + 0.5 * drift)

    def _style_costs(
        self, state: ToolState, shapes: Shapes, actions: Array, contacts: Contacts
    ) -> Array:
        """The task-free cost (n,) of the period that has just passed."""
        xp, robot, sizes = self._xp, self._robot, shapes.object_half_size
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
        return xp.constant(_STYLE_WEIGHTS) @ xp.stack(terms)


def draw_goals(
    backward: Backward, poses: Array, shapes: Shapes, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Goals (n, 4) near and far from poses, and the orders (n,) of their yaws' symmetry."""
    xp, count, robot = namespace_of(poses), len(poses), backward.robot
    anywhere = _anywhere(backward, xp, count, rng)
    goals = poses + (anywhere - poses) * rng.random((count, 1)) ** rng.uniform(0, 2, (count, 4))
    almost = rng.random((count, 1)) < _ALMOST_SHARE
    spreads = xp.constant(_ALMOST * [*[robot.scale] * 3, 1])
    goals = xp.where(almost, rng.normal(poses, spreads), goals)
    lifted = shapes.graspable(robot) & (rng.random(count) < _IN_AIR_SHARE)
    goals[:, 2] = xp.where(lifted, goals[:, 2], backward.lower[2])
    return goals, rng.choice(_ORDERS, count, p=_ORDER_CHANCES) * (rng.random(count) > 0.4 * lifted)


def _anywhere(backward: Backward, xp: Namespace, count: int, rng: np.random.Generator) -> Array:
    """Poses (count, 4) all over the features' ranges."""
    return rng.uniform(xp.constant(backward.lower), xp.constant(backward.upper), (count, 4))
