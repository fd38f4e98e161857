"""The tasks on which a tabletop robot is scored, and their figures.

Every measurement is of the simulation's true state. The controller sees only the tracker.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from zs_robot.control.controller import Controller
from zs_robot.control.pipeline import PolicyFactory
from zs_robot.control.status import Status
from zs_robot.evaluation.specialists import reward_figures
from zs_robot.evaluation.statistics import Figures, bootstrapped, share
from zs_robot.evaluation.suite import Columns, Outcome, Stream, Suite
from zs_robot.kinds.tabletop.evaluation import generators
from zs_robot.kinds.tabletop.evaluation.rollout import Rollout
from zs_robot.kinds.tabletop.robot import FEATURES, TabletopRobot
from zs_robot.reaching.evaluation.suite import Viewpoint
from zs_robot.tasks.formula import Formula

if TYPE_CHECKING:
    from zs_robot.evaluation.video import Clip

TIME_LIMIT, REWARD_TIME = 30.0, 12.0
"""The seconds allowed for a goal, and those over which a formula's reward is averaged."""
TOLERANCE = 0.01, math.radians(5)
"""The errors of a success, in m and rad."""
_SETTLING = 0.5  # s from a task's end to the measurement
_KNOCK_DELAY = 1.0  # s after the first touch, at most

Episode = tuple[Outcome, Rollout]


@dataclass(frozen=True)
class TabletopSuite(Suite):
    """A tabletop robot's suite. Its task `name` is its method `_name(rng, number)`."""

    policy: PolicyFactory | None = None
    """The factory of a baseline that runs in place of the actor."""

    TASKS: ClassVar = {"place": 1, "push": 2, "knocked": 4, "reward": 3}
    VALIDATION_TASKS: ClassVar = ("place", "push")

    @cached_property
    def robot(self) -> TabletopRobot:
        """The model's robot."""
        return self.model.robot_as(TabletopRobot)

    @cached_property
    def formulas(self) -> dict[str, str]:
        """The rewards of the task `reward`, by name. They take turns."""
        return generators.reward_suite(self.robot)

    @property
    def tasks(self) -> tuple[str, ...]:
        """Validation has no fixed rewards, and an object that cannot be grasped is only pushed."""
        applies = {
            "place": 2 * self.robot.object_half_size[:2].min() < self.robot.max_width,
            "reward": self.stream is Stream.TEST,
        }
        return tuple(task for task in self.TASKS if applies.get(task, True))

    def plan(self, count: int, tasks: Sequence[str] = ()) -> dict[str, int]:
        """The number of episodes of each task. Every formula has as many."""
        counts = super().plan(count, tasks)
        if "reward" in counts:
            counts["reward"] += -counts["reward"] % len(self.formulas)
        return counts

    def play(self, task: str, number: int) -> Episode:
        """Run one episode."""
        outcome, rollout = getattr(self, f"_{task}")(self.rng(task, number), number)
        return outcome | {"contact": float(rollout.simulation.touched)}, rollout

    def outcome(self, task: str, number: int) -> Outcome:
        """The measurements of one episode."""
        return self.play(task, number)[0]

    def figures(self, task: str, columns: Columns) -> Figures:
        """The scores of one task. `contacts` counts the episodes with a forbidden contact."""
        counts = {"episodes": len(columns["contact"]), "contacts": int(columns["contact"].sum())}
        if task == "reward":
            return self._reward_figures(columns) | counts
        figures: Figures = {}
        for name in ("success", "success_other_z", "reached"):
            figures |= share(name, columns[name])
        on_table = columns["in_air"] == 0
        if not on_table.all():
            figures |= share("success_in_air", columns["success"][~on_table])
        for name, values in (
            ("error_m", columns["error_m"]),
            ("error_rad", columns["error_rad"][on_table]),
            ("time_s", columns["time_s"]),
        ):
            figures |= bootstrapped(f"median_{name}", np.median, values)
        return figures | counts

    def clips(self, tasks: Sequence[str]) -> Iterator["Clip"]:
        """The first episode of each task."""
        from zs_robot.reaching.evaluation.clip import chosen_targets, make_clip

        lower, upper = generators.square(self.robot)
        centre = np.append((lower + upper) / 2, self.robot.table_height)
        radius = 0.6 * self.robot.arm.reach
        lookat = centre * [0.8, 1, 1] + [0, 0, 0.25 * radius]
        view = Viewpoint(centre, radius, lookat, 2.1 * radius, 155, -25)
        for task in tasks:
            rollout = self.play(task, 0)[1]
            points = np.array(rollout.poses)[:, :3]
            yield make_clip(task, rollout, points, chosen_targets(task, rollout, points), view)

    def rollout(self, robot: TabletopRobot, start: np.ndarray, rng: np.random.Generator) -> Rollout:
        """A new controller and a new simulation, with the object at the pose `start`."""
        model = dataclasses.replace(self.model, robot=robot)
        controller = Controller(model, self.settings, self.policy)
        return Rollout(controller, start, int(rng.integers(2**32)))

    def _place(self, rng: np.random.Generator, number: int) -> Episode:
        """The robot's own object. Every other goal is in the air."""
        return self._bring(self.robot, rng, in_air=number % 2 == 1)

    def _push(self, rng: np.random.Generator, _: int) -> Episode:
        """A box that is too wide to grasp."""
        return self._bring(self._pusher, rng)

    def _knocked(self, rng: np.random.Generator, number: int) -> Episode:
        """As `place`, but soon after the first touch the object lands somewhere else."""
        return self._bring(self.robot, rng, "place" in self.tasks and number % 2 == 1, knock=True)

    def _bring(
        self,
        robot: TabletopRobot,
        rng: np.random.Generator,
        in_air: bool = False,
        knock: bool = False,
    ) -> Episode:
        """An episode with a goal. It is scored against another goal too, whose z it had not."""
        start = generators.draw_pose(robot, rng)
        goal, other = (generators.draw_pose(robot, rng, in_air) for _ in range(2))
        rollout = self.rollout(robot, start, rng)
        rollout.start(generators.goal_at(goal))
        if knock:
            _knock(rollout, robot, rng)
        rollout.run(TIME_LIMIT - len(rollout.poses) / self.settings.rate, _has_ended)
        seconds, ending = len(rollout.poses) / self.settings.rate, rollout.statuses[-1].message
        pose = rollout.run(_SETTLING)[-1]
        errors, other_errors = (_errors(pose, one, robot.symmetry) for one in (goal, other))
        return {
            "success": float(rollout.world.at_rest and (errors <= TOLERANCE).all()),
            "success_other_z": float(rollout.world.at_rest and (other_errors <= TOLERANCE).all()),
            "reached": float(ending == "reached"),
            "in_air": float(in_air),
            "error_m": errors[0],
            "error_rad": errors[1],
            "time_s": seconds,
        }, rollout

    def _reward(self, rng: np.random.Generator, number: int) -> Episode:
        """One formula's z from a fixed start, and the mean of every formula along the way."""
        starts, (turn, index) = self._starts, divmod(number, len(self.formulas))
        rollout = self.rollout(self.robot, starts[turn % len(starts)], rng)
        rollout.start(Formula([*self.formulas.values()][index]))
        means = self._rewards(rollout.finish(REWARD_TIME)).mean(0)
        return dict(zip(self.formulas, means.tolist(), strict=True)), rollout

    def _reward_figures(self, columns: Columns) -> Figures:
        """Scores from leaving the object where it is (0) to the specialist (1).

        A formula's return with another z is its mean under the z of each of the other formulas.
        """
        count = len(self.formulas)
        means = np.column_stack([columns[name] for name in self.formulas]).reshape(-1, count, count)
        own, turns = np.diagonal(means, axis1=1, axis2=2), np.arange(len(means))
        returns = {
            "reward": own,
            "standing": self._rewards(self._starts)[turns % len(self._starts)],
            "other_z": (means.sum(1) - own) / (count - 1),
        }
        return reward_figures(self.robot, self.formulas, returns)

    def _rewards(self, poses: np.ndarray) -> np.ndarray:
        """Every formula's reward (n, formulas) at poses (n, 4)."""
        values = dict(zip(FEATURES, poses.T, strict=True))
        formulas = (Formula(text).bind(FEATURES) for text in self.formulas.values())
        return np.column_stack([formula(values) for formula in formulas])

    @cached_property
    def _starts(self) -> np.ndarray:
        return generators.formula_starts(self.robot)

    @cached_property
    def _pusher(self) -> TabletopRobot:
        return generators.with_wide_box(self.robot)


def _has_ended(status: Status) -> bool:
    return status.message != "running"


def _knock(rollout: Rollout, robot: TabletopRobot, rng: np.random.Generator) -> None:
    """Run until soon after the first touch, and then put the object down away from the tool."""
    world = rollout.world
    rollout.run(TIME_LIMIT / 2, lambda status: world.touching or _has_ended(status))
    rollout.run(rng.uniform(0, _KNOCK_DELAY), _has_ended)
    x, y, _, yaw = generators.draw_apart(robot, rng, world.tool, rollout.poses[-1])
    world.place(x, y, yaw)
    rollout.run(_SETTLING)  # for the tracker to show it


def _errors(pose: np.ndarray, goal: np.ndarray, symmetry: int) -> np.ndarray:
    """The distance to a goal, and the angle up to the symmetry. That is 0 if no yaw counts."""
    counts = symmetry and not math.isnan(goal[3])
    angle = math.remainder(pose[3] - goal[3], math.tau / symmetry) if counts else 0.0
    return np.array([math.dist(pose[:3], goal[:3]), abs(angle)])
