"""The tasks on which a base is scored, and their figures. Errors are by odometry unless `true`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from zs_robot.control.controller import Controller
from zs_robot.evaluation.statistics import Figures, bootstrapped, rms, share
from zs_robot.evaluation.suite import Columns, Outcome
from zs_robot.kinds.diff_drive.config import MobileLimits
from zs_robot.kinds.diff_drive.evaluation import rewards
from zs_robot.kinds.diff_drive.evaluation.rewards import FAMILIES, FloorReward, direction
from zs_robot.kinds.diff_drive.evaluation.rollout import MobileRollout
from zs_robot.kinds.diff_drive.evaluation.rooms import draw_room
from zs_robot.kinds.diff_drive.evaluation.specialist import WaypointPolicy, best_routes
from zs_robot.reaching.evaluation.suite import SUCCESS_GAIN, ReachingSuite, Viewpoint
from zs_robot.reaching.tasks.search import Reward
from zs_robot.robots.obstacles import Obstacle
from zs_robot.robots.poses import Polyline, point_at, wrapped
from zs_robot.tasks.types import Goal, Path, RewardFunction, RewardSamples

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from zs_robot.evaluation.video import Clip

_NEAR, _FACING = 0.05, math.radians(5)  # m, rad: the tolerances of a goal
_FAR_OUT = 1000.0  # m from the odometry's origin, within which episodes start
_ROOM_TIME, _REWARD_TIME, _SEARCH_TIME = 120.0, 60.0, 180.0  # s
_RETURN_TIME = 30.0  # s
_FEEDBACK_PERIOD = 0.2  # s

Episode = tuple[Outcome, MobileRollout]


@dataclass(frozen=True)
class MobileSuite(ReachingSuite[MobileRollout]):
    """A base's suite."""

    TASKS: ClassVar = {
        "goal": 1, "room": 3, "forbidden": 5, "nearer": 5, "larger": 5, "path": 10, "feedback": 15,
        "return": 10,
    }  # fmt: skip
    VALIDATION_TASKS: ClassVar = ("goal", "forbidden")
    RETURN_FAMILIES: ClassVar = tuple(family.__name__ for family in FAMILIES)

    def figures(self, task: str, columns: Columns) -> Figures:
        """The scores of one task."""
        return _FIGURES.get(task, _success_figures)(columns) | super().figures(task, columns)

    def draw_report(self, figure: "Figure", measured: dict[str, Columns]) -> None:
        """Draw each task's errors, and its first episodes from above."""
        from zs_robot.kinds.diff_drive.evaluation.report import draw_report

        draw_report(self, figure, {task: measured[task] for task in measured if task in self.tasks})

    def clip(self, task: str, rollout: MobileRollout) -> "Clip":
        """The clip of one episode, seen from above."""
        from zs_robot.reaching.evaluation.clip import chosen_targets, make_clip

        targets = chosen_targets(task, rollout, rollout.tools)
        points = np.concatenate([rollout.tools, targets])
        centre, radius = (points.min(0) + points.max(0)) / 2, np.ptp(points, axis=0).max() / 2 + 0.7
        view = Viewpoint(centre, radius, centre, 3 * radius, 90, -60)
        return make_clip(task, rollout, rollout.tools, targets, view)

    def return_episode(self, number: int, given: int) -> Episode:
        """The mean reward of a `return` episode whose task is the reward of episode `given`."""
        start, task = self._return_task(number)
        rollout = self._rollout(start)
        rollout.start(RewardFunction(self._return_task(given)[1].reward))
        rollout.finish(_RETURN_TIME)
        return {"return": self._mean_reward(rollout, task.reward)}, rollout

    def reference(self, number: int) -> Outcome:
        """The returns of standing still and of the specialist. Every reward has a range of 1."""
        start, task = self._return_task(number)

        def return_of(route: np.ndarray) -> float:
            controller = Controller(self.model, self.settings, lambda _: WaypointPolicy(route))
            rollout = MobileRollout(controller, start)
            rollout.start(Goal(route[-1]))
            rollout.finish(_RETURN_TIME)
            return self._mean_reward(rollout, task.reward)

        routes = best_routes(task, start, self.model.base.description.limits)
        still = float(task.reward(point_at(start[None]))[0])
        return {"still": still, "specialist": max(map(return_of, routes)), "range": 1.0}

    def _goal(self, rng: np.random.Generator, _: int) -> Episode:
        """A pose 0.2 to 20 m away on an open floor, at a log-uniform distance."""
        rollout, here = self._open_floor(rng)
        start, heading = rollout.simulation.odometry, rng.uniform(-np.pi, np.pi)
        goal = here + 0.2 * 100 ** rng.random() * direction(rng)
        reference = turn_drive_turn(start, goal, heading, self.model.base.description.limits)
        allowed = 1.3 * reference / self.settings.speed_scale + 2
        rollout.controller.set_task(Goal(goal, Rotation.from_euler("z", heading).as_quat()))
        poses, true = rollout.finish(allowed + 10), rollout.simulation.pose
        errors = np.linalg.norm(point_at(poses) - goal, axis=1)
        angles = np.abs(wrapped(poses[:, 2] - heading))
        arrived = (errors <= _NEAR) & (angles <= _FACING)
        time = self._time_to_stay(arrived)
        return {
            "error": errors[-1],
            "angle": angles[-1],
            "arrived": arrived[-1],
            "success": arrived[-1] and time <= allowed,
            "time_ratio": time / reference,
            "true_error": math.dist(point_at(true), goal),
            "true_angle": abs(wrapped(true[2] - heading)),
        }, rollout

    def _room(self, rng: np.random.Generator, number: int) -> Episode:
        room = draw_room(rng, trap=number % 2 == 1)
        rollout = self._rollout(room.start, room.obstacles)
        rollout.controller.set_task(Goal(room.goal))
        errors = np.linalg.norm(point_at(rollout.finish(_ROOM_TIME)) - room.goal, axis=1)
        success = errors[-1] <= _NEAR and not rollout.simulation.touched
        time = self._time_to_stay(errors <= _NEAR) if success else _ROOM_TIME
        return {"error": errors[-1], "success": success, "time": time, "trap": number % 2}, rollout

    def _forbidden(self, rng: np.random.Generator, _: int) -> Episode:
        rollout, here = self._open_floor(rng)
        task = rewards.forbidden(rng, here)
        gain = self._maximise(rollout, rng, task)
        entered = (task.reward(rollout.tools) < 0).any()
        return {"success": gain >= SUCCESS_GAIN and not entered}, rollout

    def _nearer(self, rng: np.random.Generator, _: int) -> Episode:
        rollout, here = self._open_floor(rng)
        task = rewards.nearer(rng, here)
        gain = self._maximise(rollout, rng, task)
        near, far = (math.dist(rollout.tools[-1], peak) for peak in task.peaks)
        return {"success": gain >= SUCCESS_GAIN and near < far}, rollout

    def _larger(self, rng: np.random.Generator, _: int) -> Episode:
        rollout, here = self._open_floor(rng)
        gain = self._maximise(rollout, rng, rewards.larger(rng, here))
        return {"success": gain >= SUCCESS_GAIN}, rollout

    def _path(self, rng: np.random.Generator, _: int) -> Episode:
        """4 m of smooth curves from the base, with radii down to 0.4 m, as a planner gives them."""
        rollout, here = self._open_floor(rng)
        curvatures = np.interp(np.linspace(0, 4, 80), range(5), rng.uniform(-2.5, 2.5, 5))
        places = (
            0.05 * np.exp(1j * (rng.uniform(0, 2 * np.pi) + 0.05 * curvatures.cumsum()))
        ).cumsum()
        points = here + np.column_stack([places.real, places.imag, 0 * curvatures])
        rollout.controller.set_task(Path(points, self.model.base.description.limits.speed))
        tools = point_at(rollout.finish(_REWARD_TIME))
        line = Polyline(points).at(np.linspace(0, 4, 2000))
        # From the path to the trail, so that what is left out counts too.
        misses = KDTree(Polyline(tools).at(np.linspace(0, 8, 4000))).query(line)[0]
        return {"rms": rms(misses)}, rollout

    def _feedback(self, rng: np.random.Generator, _: int) -> Episode:
        """A hill within a metre, known only from the scores of where the base has been."""
        rollout, here = self._open_floor(rng)
        hill = rewards.hill_at(rng, here + rng.random() ** 0.5 * direction(rng))
        for _ in range(round(_SEARCH_TIME / _FEEDBACK_PERIOD)):
            reward = float(hill(point_at(rollout.run(_FEEDBACK_PERIOD)))[-1])
            rollout.controller.give_feedback(reward)
        return {"success": reward >= SUCCESS_GAIN}, rollout

    def _open_floor(self, rng: np.random.Generator) -> tuple[MobileRollout, np.ndarray]:
        start = rng.uniform(-1, 1, 3) * [_FAR_OUT, _FAR_OUT, np.pi]
        return self._rollout(start), point_at(start)

    def _return_task(self, number: int) -> tuple[np.ndarray, FloorReward]:
        """The start and the reward of a `return` episode. All start at the origin."""
        rng, family = self.rng("return", number), FAMILIES[number % len(FAMILIES)]
        return np.array([0, 0, rng.uniform(-np.pi, np.pi)]), family(rng, np.zeros(3))

    def _mean_reward(self, rollout: MobileRollout, reward: Reward) -> float:
        """The return of a rollout that may have ended early, with the base at rest."""
        ticks = np.arange(round(_RETURN_TIME * self.settings.rate))
        return float(reward(rollout.tools).take(ticks, mode="clip").mean())

    def _maximise(
        self, rollout: MobileRollout, rng: np.random.Generator, task: FloorReward
    ) -> float:
        """Send samples from 1 m around the base and the peaks, and drive.

        Gives the reward at the end, from the samples' mean (0) to the best peak (1).
        """
        reward, places = task.reward, np.array([point_at(rollout.simulation.odometry), *task.peaks])
        points = point_at(rng.uniform(places.min(0) - 1, places.max(0) + 1, (self.samples, 3)))
        mean = reward(points).mean()
        if not self.even:
            points[::2] = point_at(rng.normal(points[0], 0.3, points[::2].shape))
        rollout.controller.set_task(RewardSamples(points, reward(points)))
        end = point_at(rollout.finish(_REWARD_TIME)[-1:])
        return float((reward(end)[0] - mean) / (reward(places).max() - mean))

    def _time_to_stay(self, arrived: np.ndarray) -> float:
        return float(np.flatnonzero(~arrived).max(initial=-1) + 2) / self.settings.rate

    def _rollout(self, start: np.ndarray, obstacles: Sequence[Obstacle] = ()) -> MobileRollout:
        controller = Controller(self.model, self.settings, self.policy)
        return MobileRollout(controller, start, obstacles)


def turn_drive_turn(
    start: np.ndarray, goal: np.ndarray, heading: float, limits: MobileLimits
) -> float:
    """The time in seconds to turn to the goal, drive and turn again, each from rest to rest."""

    def seconds(distance: float, speed: float, acceleration: float) -> float:
        top = min(speed, math.sqrt(distance * acceleration))
        return distance / top + top / acceleration if distance else 0.0

    x, y, _ = goal - point_at(start)
    turns = np.abs(wrapped(np.diff([start[2], math.atan2(y, x), heading])))
    turning = sum(seconds(turn, limits.turn_speed, limits.turn_acceleration) for turn in turns)
    return turning + seconds(math.hypot(x, y), limits.speed, limits.acceleration)


def _success_figures(columns: Columns) -> Figures:
    return share("success", columns["success"])


def _goal_figures(columns: Columns) -> Figures:
    return (
        _success_figures(columns)
        | share("within_5cm_5deg", columns["arrived"])
        | bootstrapped("median_error_m", np.median, columns["error"])
        | bootstrapped("median_error_rad", np.median, columns["angle"])
        | bootstrapped("median_time_ratio", np.median, columns["time_ratio"])
        | bootstrapped("true_median_m", np.median, columns["true_error"])
        | bootstrapped(
            "true_p95_m", lambda errors: np.percentile(errors, 95), columns["true_error"]
        )
        | bootstrapped("true_median_rad", np.median, columns["true_angle"])
    )


def _room_figures(columns: Columns) -> Figures:
    traps = columns["success"][columns["trap"] == 1]
    figures = _success_figures(columns) | bootstrapped("mean_time_s", np.mean, columns["time"])
    return figures | (share("with_trap", traps) if len(traps) else {})


def _path_figures(columns: Columns) -> Figures:
    return bootstrapped("rms_m", rms, columns["rms"])


_FIGURES = {"goal": _goal_figures, "room": _room_figures, "path": _path_figures}
