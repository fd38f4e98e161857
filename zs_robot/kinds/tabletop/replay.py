"""The replay buffer. Each transition that it hands out is relabelled with a task of its own."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from zs_robot.arrays import Array
from zs_robot.kinds.tabletop.backward import Backward, Tasks
from zs_robot.kinds.tabletop.collector import Episodes, draw_goals
from zs_robot.kinds.tabletop.observation import Shapes, ToolState, observe
from zs_robot.kinds.tabletop.training_tasks import TrainingTasks
from zs_robot.namespaces import Namespace, on_host

_PREFIX = "replay."
_LATER_SHARE, _RANDOM_SHARE = 0.35, 0.15  # of the goals; the rest are the episodes' own
_OTHER_REGION_SHARE = 0.08
_FURTHEST = 40  # periods ahead, of a later pose that becomes the goal
_BLUR = np.array([0.02, 0.02, 0.02, 0.3])  # m and rad, at most, added to such a goal


class Batch(NamedTuple):
    """n transitions."""

    inputs: Array
    actions: Array
    costs: Array
    """(n, 2) the shortfall of B·z from its peak, and the cost of style."""
    toppled: Array
    next_inputs: Array
    poses: Array
    next_poses: Array
    """(n, 4) the object's true poses."""
    tasks: Tasks


class ReplayBuffer:
    """The latest episodes. They are kept and sampled in the namespace `xp`."""

    def __init__(
        self,
        backward: Backward,
        tasks: TrainingTasks,
        capacity: int,
        rng: np.random.Generator,
        xp: Namespace,
    ) -> None:
        self._backward, self._tasks, self._capacity = backward, tasks, capacity
        self._xp, self._rng = xp, xp.generator(rng)
        self._episodes: Episodes | None = None
        self._added = 0

    def add(self, episodes: Episodes) -> None:
        """Store episodes, in place of the oldest if it is full."""
        xp, episodes = self._xp, Episodes._make(map(self._xp.place, episodes))
        if self._episodes is None:
            empty = (xp.empty((self._capacity, *x.shape[1:]), dtype=x.dtype) for x in episodes)
            self._episodes = Episodes._make(empty)
        rows = (self._added + xp.arange(len(episodes.states))) % self._capacity
        for stored, part in zip(self._episodes, episodes, strict=True):
            stored[rows] = part
        self._added += len(rows)

    def memory(self) -> dict[str, np.ndarray]:
        """The episodes as arrays for a checkpoint, oldest first."""
        rows = self._xp.arange(max(0, self._added - self._capacity), self._added) % self._capacity
        parts = self._episodes._asdict() if self._episodes else {}
        return {_PREFIX + name: on_host(part[rows]) for name, part in parts.items()}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Take back any `memory` among the arrays, and return the others."""
        if _PREFIX + "states" in arrays:
            self.add(Episodes._make(arrays[_PREFIX + name] for name in Episodes._fields))
        return {name: array for name, array in arrays.items() if not name.startswith(_PREFIX)}

    def sample(self, count: int) -> Batch:
        """Transitions from anywhere in the episodes, but not from after a toppling."""
        xp, episodes, rng = self._xp, self._episodes, self._rng
        assert episodes
        rows = rng.integers(min(self._added, self._capacity), size=count)
        ends = episodes.lengths[rows].clip(max=episodes.states.shape[1] - 1)
        times = rng.integers(ends, size=count)
        before, after = (rows, times), (rows, times + 1)
        sizes = episodes.shapes[rows]
        shapes = Shapes(sizes[:, :3], sizes[:, 3], sizes[:, 4:])
        poses, next_poses = episodes.poses[before], episodes.poses[after]

        ahead = 1 + xp.asarray(_FURTHEST * rng.random(count) ** 2, dtype=xp.int64)
        later = episodes.poses[rows, (times + ahead).clip(max=ends)]
        tasks = self._relabel(episodes, rows, shapes, poses, later)
        (inputs, frames), (next_inputs, _) = (
            observe(
                self._backward, _state(episodes.states[at]), shapes, episodes.actions[at], tasks
            )
            for at in (before, after)
        )
        actions, toppled = (
            frames.to_local(episodes.actions[after]),
            times + 1 == episodes.lengths[rows],
        )
        shortfalls = self._tasks.shortfalls(tasks, next_poses)
        costs = xp.column_stack([shortfalls, episodes.style_costs[after]])
        return Batch(inputs, actions, costs, toppled, next_inputs, poses, next_poses, tasks)

    def _relabel(
        self,
        episodes: Episodes,
        rows: Array,
        shapes: Shapes,
        poses: Array,
        later: Array,
    ) -> Tasks:
        """The episode's own task, a goal near a pose that came later, or a random one."""
        xp, rng, count, robot = self._xp, self._rng, len(rows), self._backward.robot
        goals, orders = draw_goals(self._backward, poses, shapes, rng)
        resting = later[:, 2] - self._backward.lower[2] < 0.005 * robot.scale
        blur = xp.constant(_BLUR) * rng.standard_normal((count, 4)) * rng.random((count, 1))
        blur[:, :3] *= robot.scale
        blur[:, 2] *= ~resting
        draws = rng.random(count)
        own, reached = draws > _LATER_SHARE + _RANDOM_SHARE, draws < _LATER_SHARE
        goals = xp.where(reached[:, None], later + blur, goals)
        goals = xp.where(own[:, None], episodes.goals[rows], goals)
        orders = xp.where(own, episodes.orders[rows], orders)
        others = rng.random(count) < _OTHER_REGION_SHARE
        regions = xp.where(others, self._tasks.random_regions(count, rng), episodes.regions[rows])
        return self._tasks.tasks(goals, orders, regions)


def _state(states: Array) -> ToolState:
    return ToolState(states[:, :4], states[:, 4], states[:, 5:9], states[:, 9:])
