"""The tasks on which an arm is scored."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.control.controller import Controller
from zs_robot.errors import InputError
from zs_robot.evaluation.statistics import Figures, rms
from zs_robot.evaluation.suite import Columns, Outcome
from zs_robot.kinds.arm.evaluation.figures import FIGURES, STILL
from zs_robot.kinds.arm.evaluation.formulas import FORMULA_FAMILIES, FormulaTask
from zs_robot.kinds.arm.evaluation.generators import Generator
from zs_robot.kinds.arm.evaluation.motions import (
    MAX_TILT,
    draw_ball,
    draw_cup,
    moving_target,
    path_near_limit,
)
from zs_robot.kinds.arm.evaluation.rewards import ALL_FAMILIES, BASIC_FAMILIES, hill
from zs_robot.kinds.arm.evaluation.rollout import Rollout
from zs_robot.kinds.arm.evaluation.specialist import RoutePolicy, Specialist
from zs_robot.kinds.arm.evaluation.zones import draw_zone
from zs_robot.kinds.arm.geometry import Scene
from zs_robot.reaching.control.policy import Policy
from zs_robot.reaching.evaluation.suite import ReachingSuite, Viewpoint
from zs_robot.reaching.tasks.search import Reward, ascend
from zs_robot.robots.obstacles import Obstacle
from zs_robot.robots.poses import Polyline
from zs_robot.robots.rotation_vector import turn_between
from zs_robot.tasks.types import Goal, Path, RewardFunction, RewardSamples

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from zs_robot.evaluation.video import Clip

_SHORT, LONG, _SEARCH = 10.0, 15.0, 60.0  # s: the lengths of episodes
_PATH_SPEED = 0.1  # m/s
_FEEDBACK_PERIOD = 0.1  # s
_WARM_UP, _TRACKING_TIME = 1.0, 5.0  # s of a moving target that do not count, and that do
_MESSAGE_RATE = 30.0  # Hz, of a moving target or obstacle
_ZONE_TOLERANCES = {"assisted": 0.01, "policy": 0.05}  # m
_FOLLOWING = "following the path"
_TRACES = ("path", "limits", "tracking")
_WORKSPACE_POINTS = 200_000

Episode = tuple[Outcome, Rollout]


@dataclass(frozen=True)
class ArmSuite(ReachingSuite[Rollout]):
    """An arm's suite."""

    TASKS: ClassVar = {
        "goal": 1, "reward": 1, "pose": 1, "obstacle": 2, "path": 5, "return": 3, "feedback": 6,
        "zone": 2, "formula": 2, "cup": 4, "tracking": 10, "ball": 4, "limits": 5,
    }  # fmt: skip
    VALIDATION_TASKS: ClassVar = ("goal", "pose", "reward")
    RETURN_FAMILIES: ClassVar = tuple(family.__name__ for family in ALL_FAMILIES)

    def figures(self, task: str, columns: Columns) -> Figures:
        """The scores of one task."""
        figures = FIGURES[task](columns) | super().figures(task, columns)
        return figures | ({"samples": self.samples, "even": self.even} if task == "reward" else {})

    def draw_report(self, figure: "Figure", measured: dict[str, Columns]) -> None:
        """Draw errors, rewards beside what the model makes of them, and trails."""
        from zs_robot.kinds.arm.evaluation.report import draw_report

        draw_report(self, figure, measured)

    def clip(self, task: str, rollout: Rollout) -> "Clip":
        """The clip of one episode, seen a little askew from the side on which it ends."""
        from zs_robot.reaching.evaluation.clip import chosen_targets, make_clip

        workspace, reach = self.model.arm.description.workspace, self.model.arm.reach
        points, centre = np.array(rollout.tools), np.array(workspace.centre)
        targets = chosen_targets(task, rollout, points)
        x, y, _ = targets[-1] - centre
        azimuth = math.degrees(math.atan2(y, x)) + (155 if task in _TRACES else 125)
        lookat = centre + np.array([0, 0, 0.25 * reach])
        view = Viewpoint(centre, reach, lookat, 2.25 * reach, azimuth, -24)

        def is_reachable(tiles: np.ndarray) -> np.ndarray:
            return workspace.contains(tiles, 0.03 * reach)

        return make_clip(task, rollout, points, targets, view, is_reachable, task in _TRACES)

    def return_task(self, number: int) -> tuple[np.ndarray, Reward]:
        """The start and the reward of a `return` episode. The families take turns."""
        draw = Generator(self.model.arm, self.rng("return", number))
        return draw.start(), ALL_FAMILIES[number % len(ALL_FAMILIES)](draw)

    def return_episode(self, number: int, given: int) -> Episode:
        """The mean reward of a `return` episode whose task is the reward of episode `given`."""
        start, reward = self.return_task(number)
        rollout = self._rollout(start)
        rollout.controller.set_task(RewardFunction(self.return_task(given)[1]))
        return {"return": float(reward(rollout.finish(_SHORT)).mean())}, rollout

    def reference(self, number: int) -> Outcome:
        """The returns of standing still and of the specialist, and the range of the reward."""
        (start, reward), scene = self.return_task(number), Scene(self.model.arm)
        tool = scene.bare.place(start).tool()
        specialist = Specialist(scene, lambda state: reward(state.tool), start, _SHORT)
        routes = specialist.routes(specialist.ends_for(reward))
        return {
            "still": float(reward(tool)),
            "specialist": max(self.return_of(RoutePolicy(route), number) for route in routes),
            "range": np.ptp(reward(self._workspace_points)),
        }

    def return_of(self, specialist: Policy, number: int) -> float:
        """The mean reward of a policy that was made for the reward of that `return` episode."""
        start, reward = self.return_task(number)
        return float(reward(np.array(self.drive(specialist, start, _SHORT).tools)).mean())

    def drive(self, specialist: Policy, start: np.ndarray, seconds: float) -> Rollout:
        """The rollout of a policy that needs no task, and has finished once it stands still."""
        rollout = Rollout(Controller(self.model, self.settings, lambda _: specialist), start)
        rollout.controller.set_task(Goal(self._workspace_points[0]))  # any task starts the policy
        rollout.finish(seconds, lambda _: len(rollout.tools) > self.settings.rate / 2)
        return rollout

    def _goal(self, rng: np.random.Generator, _: int) -> Episode:
        return self._open_space(Generator(self.model.arm, rng), posed=False)

    def _pose(self, rng: np.random.Generator, _: int) -> Episode:
        return self._open_space(Generator(self.model.arm, rng), posed=True)

    def _open_space(self, draw: Generator, posed: bool) -> Episode:
        """A goal from any start. It is `reachable` if the arm or else a long search gets there."""
        start, (goal, axes) = draw.start(), draw.pose()
        rollout, turn = self._rollout(start), axes if posed else None
        outcome = _reach(rollout, goal, turn, LONG if posed else _SHORT)
        near = outcome["error"] <= 0.01 and outcome["angle"] <= math.radians(5)
        reachable = near or draw.has_route(start, draw.postures(start, goal, turn))
        return outcome | {"reachable": reachable}, rollout

    def _obstacle(self, rng: np.random.Generator, _: int) -> Episode:
        start, goal, obstacles = Generator(self.model.arm, rng).obstacle_course()
        rollout = self._rollout(start, obstacles)
        return _reach(rollout, goal, None, LONG), rollout

    def _path(self, rng: np.random.Generator, number: int) -> Episode:
        shape = ("circle", "square")[number % 2]
        return self._follow(*Generator(self.model.arm, rng).closed_path(shape))

    def _limits(self, rng: np.random.Generator, _: int) -> Episode:
        return self._follow(*path_near_limit(Generator(self.model.arm, rng), _PATH_SPEED))

    def _follow(self, start: np.ndarray, points: np.ndarray) -> Episode:
        """The error is from a point that leaves the path's start with the tool, and never waits.

        A path that is refused before the arm moves has no error, and is counted apart.
        """
        rollout = self._rollout(start)
        rollout.start(Path(points, _PATH_SPEED))
        way = rollout.run(LONG, lambda status: status.detail == _FOLLOWING or bool(status.rejected))
        if rollout.statuses[-1].rejected and np.ptp(way, axis=0).max() <= STILL:
            return {"rms": np.nan, "refused": 1.0}, rollout
        line = Polyline(points)
        tools = rollout.finish(line.length / _PATH_SPEED)
        due = line.at(_PATH_SPEED * (1 + np.arange(len(tools))) / self.settings.rate)
        return {"rms": rms(np.linalg.norm(tools - due, axis=1)), "refused": 0.0}, rollout

    def _zone(self, rng: np.random.Generator, number: int) -> Episode:
        """Slabs and balls take turns, and so do functions and formulas."""
        zone = draw_zone(Generator(self.model.arm, rng), is_ball=number % 2 == 1)
        rollout = self._rollout(zone.start)
        rollout.start(zone.formula if number // 2 % 2 else RewardFunction(zone.reward))
        tools = rollout.finish(LONG)
        error, entered = math.dist(tools[-1], zone.goal), bool(zone.contains(tools).any())
        return {
            "error": error,
            "entered": entered,
            "success": error <= _ZONE_TOLERANCES[self.settings.mode] and not entered,
            "return": zone.earned(tools),
        }, rollout

    def _formula(self, rng: np.random.Generator, number: int) -> Episode:
        task = FormulaTask(Generator(self.model.arm, rng), number)
        rollout = self._rollout(task.start)
        rollout.start(task.formula)
        rollout.finish(LONG)
        gains = task.gains(rollout.features())
        return {
            "gain": gains[-1],
            "near_best": task.is_near_best(rollout.states[-1]),
            "return": gains.mean(),
            "family": number % len(FORMULA_FAMILIES),
        }, rollout

    def _cup(self, rng: np.random.Generator, _: int) -> Episode:
        cup = draw_cup(Generator(self.model.arm, rng))
        rollout = self._rollout(cup.start, cup.obstacles)
        rollout.controller.set_constraint(f"tilt < {MAX_TILT} and z > {cup.min_height}")
        outcome, values = _reach(rollout, *cup.goal, 2 * _SHORT), rollout.features()
        kept = (values["tilt"] < MAX_TILT) & (values["z"] > cup.min_height)
        return outcome | {"broken": not kept.all()}, rollout

    def _tracking(self, rng: np.random.Generator, _: int) -> Episode:
        """The error is from where the target is now, and not from its last message."""
        start, target = moving_target(Generator(self.model.arm, rng))
        rollout, errors = self._rollout(start), []
        for now, sent in self._messages(_WARM_UP + _TRACKING_TIME):
            if sent is not None:
                rollout.start(Goal(target(sent)))
            errors.append(math.dist(rollout.run(self._period)[0], target(now + self._period)))
        return {"rms": rms(np.array(errors[round(_WARM_UP / self._period) :]))}, rollout

    def _ball(self, rng: np.random.Generator, _: int) -> Episode:
        """The arm's task is to stay where it is. It has 5 s to return once the ball has passed."""
        draw = Generator(self.model.arm, rng)
        start, ball = draw_ball(draw)
        rollout, goal = self._rollout(start, [ball.at(0.0)]), draw.pose(start).position
        rollout.start(Goal(goal))
        for now, sent in self._messages(ball.seconds):
            if sent is not None:
                rollout.controller.set_obstacles([ball.at(sent)])
            rollout.simulation.move_obstacle(0, ball.centre(now))
            rollout.geom_positions.append(rollout.simulation.model.geom_pos.copy())
            rollout.run(self._period)
        rollout.controller.set_obstacles([])
        rollout.simulation.move_obstacle(0, ball.centre(100 * ball.seconds))
        return {"error": math.dist(rollout.finish(_SHORT / 2)[-1], goal)}, rollout

    def _messages(self, seconds: float) -> Iterator[tuple[float, float | None]]:
        """Each tick's time, with that of the message that was sent since the last tick, if any."""
        times = self._period * np.arange(round(seconds / self._period))
        counts = np.floor(_MESSAGE_RATE * times + 1e-9)
        for now, count, new in zip(times, counts, np.diff(counts, prepend=-1), strict=True):
            yield now, count / _MESSAGE_RATE if new else None

    @property
    def _period(self) -> float:
        return 1 / self.settings.rate

    def _reward(self, rng: np.random.Generator, number: int) -> Episode:
        draw = Generator(self.model.arm, rng)
        rollout = self._rollout(draw.start())
        reward = BASIC_FAMILIES[number % len(BASIC_FAMILIES)](draw)
        positions = draw.sample_positions(self.samples, self.even)
        try:
            rollout.controller.set_task(RewardSamples(positions, reward(positions)))
        except InputError:  # no sample fell in the box, which counts as a failure
            return {"gain": 0.0}, rollout
        return {"gain": self._gain(reward, rollout.finish(_SHORT)[-1])}, rollout

    def _feedback(self, rng: np.random.Generator, _: int) -> Episode:
        draw = Generator(self.model.arm, rng)
        rollout, reward = self._rollout(draw.start()), hill(draw)
        for _ in range(round(_SEARCH / _FEEDBACK_PERIOD)):
            tool = rollout.run(_FEEDBACK_PERIOD)[-1]
            rollout.controller.give_feedback(float(reward(tool)))
        return {"gain": self._gain(reward, tool)}, rollout

    def _rollout(self, start: np.ndarray, obstacles: Sequence[Obstacle] = ()) -> Rollout:
        controller = Controller(self.model, self.settings, self.policy)
        return Rollout(controller, start, obstacles)

    def _gain(self, reward: Reward, tool: np.ndarray) -> float:
        """The reward at `tool`, from the workspace's mean (0) to the best reachable point (1)."""
        points, workspace = self._workspace_points, self.model.arm.description.workspace
        rewards = reward(points)
        _, best = ascend(reward, points[rewards.argmax()], workspace)
        return float((reward(tool) - rewards.mean()) / (best - rewards.mean()))

    @cached_property
    def _workspace_points(self) -> np.ndarray:
        workspace = self.model.arm.description.workspace
        return workspace.sample(_WORKSPACE_POINTS, np.random.default_rng(0))


def _reach(rollout: Rollout, goal: np.ndarray, axes: np.ndarray | None, seconds: float) -> Outcome:
    """The errors at the end, the tool's motion in the last half second, and the time to 1 cm."""
    quaternion = None if axes is None else Rotation.from_matrix(axes).as_quat()
    rollout.start(Goal(goal, quaternion))
    tools, rate = rollout.finish(seconds), rollout.controller.settings.rate
    errors = np.linalg.norm(tools - goal, axis=1)
    turn = np.zeros(3) if axes is None else turn_between(rollout.simulation.orientation, axes)
    return {
        "error": float(errors[-1]),
        "angle": math.hypot(*turn),
        "motion": math.hypot(*np.ptp(tools[-round(rate / 2) :], axis=0)),
        "time": float(np.flatnonzero(errors > 0.01).max(initial=-1) + 1) / rate,
    }
