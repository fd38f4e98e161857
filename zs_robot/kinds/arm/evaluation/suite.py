"""The tasks on which an arm is scored, and their figures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.control.controller import Controller
from zs_robot.errors import InputError
from zs_robot.evaluation.statistics import Figures, bootstrapped, rms, share
from zs_robot.evaluation.suite import Columns, Outcome
from zs_robot.kinds.arm.evaluation.generators import Generator
from zs_robot.kinds.arm.evaluation.rewards import ALL_FAMILIES, BASIC_FAMILIES, hill
from zs_robot.kinds.arm.evaluation.rollout import Rollout
from zs_robot.kinds.arm.evaluation.specialist import RoutePolicy, Specialist
from zs_robot.kinds.arm.geometry import Scene
from zs_robot.reaching.control.policy import Policy
from zs_robot.reaching.evaluation.suite import SUCCESS_GAIN, ReachingSuite, Viewpoint
from zs_robot.reaching.tasks.search import Reward, ascend
from zs_robot.robots.obstacles import Obstacle
from zs_robot.robots.poses import Polyline, turn_between
from zs_robot.tasks.types import Goal, Path, RewardFunction, RewardSamples

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from zs_robot.evaluation.video import Clip

_SHORT, _LONG, _SEARCH = 10.0, 15.0, 60.0  # s: the lengths of episodes
_PATH_SPEED = 0.1  # m/s
_FEEDBACK_PERIOD = 0.1  # s
_STILL = 5e-4  # m of motion in the last half second
_WORKSPACE_POINTS = 200_000

Episode = tuple[Outcome, Rollout]


@dataclass(frozen=True)
class ArmSuite(ReachingSuite[Rollout]):
    """An arm's suite. Each `return` episode has a `reference` episode, by the specialist."""

    TASKS: ClassVar = {
        "goal": 1, "reward": 1, "pose": 1, "obstacle": 2, "path": 5, "return": 3, "feedback": 6,
    }  # fmt: skip
    VALIDATION_TASKS: ClassVar = ("goal", "pose", "reward")

    def plan(self, count: int, tasks: Sequence[str] = ()) -> dict[str, int]:
        """The number of episodes of each task. Every family of rewards has as many returns."""
        counts = super().plan(count, tasks)
        if "return" in counts:
            rounds = math.ceil(counts["return"] / len(ALL_FAMILIES))
            counts["return"] = counts["reference"] = rounds * len(ALL_FAMILIES)
        return counts

    def outcome(self, task: str, number: int) -> Outcome:
        """The measurements of one episode."""
        return self._reference(number) if task == "reference" else super().outcome(task, number)

    def score(self, measured: dict[str, Columns]) -> dict[str, Any]:
        """The result that `zs-robot eval --json` prints. Returns are scored under `reward`."""
        others = {task: measured[task] for task in measured if task not in ("return", "reference")}
        result = super().score(others)
        if "reward" in result:
            result["reward"] |= {"samples": self.samples, "even": self.even}
        if columns := measured.get("return"):
            counts = {f"score_{name}": n for name, n in super().figures("return", columns).items()}
            scores = _return_figures(columns["return"], measured["reference"])
            result["reward"] = result.get("reward", {}) | scores | counts
        return result

    def figures(self, task: str, columns: Columns) -> Figures:
        """The scores of one task."""
        return _FIGURES[task](columns) | super().figures(task, columns)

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
        azimuth = math.degrees(math.atan2(y, x)) + (155 if task == "path" else 125)
        lookat = centre + np.array([0, 0, 0.25 * reach])
        view = Viewpoint(centre, reach, lookat, 2.25 * reach, azimuth, -24)

        def is_reachable(tiles: np.ndarray) -> np.ndarray:
            return workspace.contains(tiles, 0.03 * reach)

        return make_clip(task, rollout, points, targets, view, is_reachable, task == "path")

    def return_task(self, number: int) -> tuple[np.ndarray, Reward]:
        """The start and the reward of a `return` episode. The families take turns."""
        draw = Generator(self.model.arm, self.rng("return", number))
        return draw.start(), ALL_FAMILIES[number % len(ALL_FAMILIES)](draw)

    def return_of(self, specialist: Policy, number: int) -> float:
        """The mean reward of a policy that was made for the reward of that `return` episode."""
        start, reward = self.return_task(number)
        rollout = Rollout(Controller(self.model, self.settings, lambda _: specialist), start)
        rollout.controller.set_task(Goal(self._workspace_points[0]))  # any task starts the policy
        return float(reward(rollout.run(_SHORT)).mean())

    def _goal(self, rng: np.random.Generator, _: int) -> Episode:
        draw = Generator(self.model.arm, rng)
        rollout = self._rollout(draw.start())
        return _reach(rollout, draw.goal(), None, _SHORT), rollout

    def _pose(self, rng: np.random.Generator, _: int) -> Episode:
        draw = Generator(self.model.arm, rng)
        rollout = self._rollout(draw.start())
        return _reach(rollout, *draw.pose(), _LONG), rollout

    def _obstacle(self, rng: np.random.Generator, _: int) -> Episode:
        start, goal, obstacles = Generator(self.model.arm, rng).obstacle_course()
        rollout = self._rollout(start, obstacles)
        return _reach(rollout, goal, None, _LONG), rollout

    def _path(self, rng: np.random.Generator, number: int) -> Episode:
        """The error is from a point that leaves the path's start with the tool, and never waits.

        A path that is refused before the arm moves has no error, and is counted apart.
        """
        start, points = Generator(self.model.arm, rng).closed_path(("circle", "square")[number % 2])
        rollout = self._rollout(start)
        rollout.controller.set_task(Path(points, _PATH_SPEED))
        rollout.run(_LONG, until=lambda status: status.detail == "following the path")
        if rollout.statuses[-1].rejected:
            return {"rms": np.nan, "refused": 1.0}, rollout
        line = Polyline(points)
        tools = rollout.run(line.length / _PATH_SPEED)
        due = line.at(_PATH_SPEED * (1 + np.arange(len(tools))) / self.settings.rate)
        return {"rms": float(np.sqrt(((tools - due) ** 2).sum(1).mean())), "refused": 0.0}, rollout

    def _reward(self, rng: np.random.Generator, number: int) -> Episode:
        draw = Generator(self.model.arm, rng)
        rollout = self._rollout(draw.start())
        reward = BASIC_FAMILIES[number % len(BASIC_FAMILIES)](draw)
        positions = draw.sample_positions(self.samples, self.even)
        try:
            rollout.controller.set_task(RewardSamples(positions, reward(positions)))
        except InputError:  # no sample fell in the box, which counts as a failure
            return {"gain": 0.0}, rollout
        return {"gain": self._gain(reward, rollout.run(_SHORT)[-1])}, rollout

    def _return(self, _: np.random.Generator, number: int) -> Episode:
        start, reward = self.return_task(number)
        rollout = self._rollout(start)
        rollout.controller.set_task(RewardFunction(reward))
        return {"return": float(reward(rollout.run(_SHORT)).mean())}, rollout

    def _reference(self, number: int) -> Outcome:
        """The returns of standing still and of the specialist, and the range of the reward."""
        (start, reward), scene = self.return_task(number), Scene(self.model.arm)
        tool = scene.bare.place(start).tool()
        routes = Specialist(scene, reward, start, _SHORT).routes()
        return {
            "still": float(reward(tool)),
            "specialist": max(self.return_of(RoutePolicy(route), number) for route in routes),
            "range": np.ptp(reward(self._workspace_points)),
        }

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
    rollout.controller.set_task(Goal(goal, quaternion))
    tools, rate = rollout.run(seconds), rollout.controller.settings.rate
    errors = np.linalg.norm(tools - goal, axis=1)
    turn = np.zeros(3) if axes is None else turn_between(rollout.simulation.orientation, axes)
    return {
        "error": float(errors[-1]),
        "angle": math.hypot(*turn),
        "motion": math.hypot(*np.ptp(tools[-round(rate / 2) :], axis=0)),
        "time": float(np.flatnonzero(errors > 0.01).max(initial=-1) + 1) / rate,
    }


def _goal_figures(columns: Columns) -> Figures:
    errors = columns["error"]
    return (
        bootstrapped("median_error_m", np.median, errors)
        | share("within_2mm", (errors <= 0.002) & (columns["motion"] <= _STILL))
        | share("within_3mm", errors <= 0.003)
        | share("within_5mm", errors <= 0.005)
        | share("within_1cm", errors <= 0.01)
        | share("within_15cm", errors <= 0.15)
        | bootstrapped("mean_time_s", np.mean, columns["time"])
    )


def _pose_figures(columns: Columns) -> Figures:
    errors, angles = columns["error"], columns["angle"]
    return (
        share("success", (errors <= 0.002) & (angles <= math.radians(1)))
        | bootstrapped("median_error_m", np.median, errors)
        | bootstrapped("median_error_rad", np.median, angles)
        | bootstrapped("mean_time_s", np.mean, columns["time"])
    )


def _obstacle_figures(columns: Columns) -> Figures:
    errors, untouched = columns["error"], columns["contact"] == 0
    return (
        share("success", (errors <= 0.002) & untouched)
        | share("within_1cm", (errors <= 0.01) & untouched)
        | bootstrapped("mean_time_s", np.mean, columns["time"])
    )


def _path_figures(columns: Columns) -> Figures:
    refused = columns["refused"] > 0
    figures, errors = share("refused", refused), columns["rms"][~refused]
    if len(errors):
        figures |= bootstrapped("rms_m", rms, errors)
        figures |= bootstrapped("median_rms_m", np.median, errors)
    return figures


def _reward_figures(columns: Columns) -> Figures:
    successes, step = columns["gain"] >= SUCCESS_GAIN, len(BASIC_FAMILIES)
    families = enumerate(BASIC_FAMILIES[: len(successes)])
    by_family = {family.__name__: successes[first::step].mean() for first, family in families}
    return share("success", successes) | {"success_by_family": by_family}


def _return_figures(returns: np.ndarray, reference: Columns) -> Figures:
    """The returns, from standing still (0) to the specialist (1), as the mean over the families.

    A family's score is a ratio of sums, as a single start may leave nothing to be gained.
    """
    gained, possible = (
        ((values - reference["still"]) / reference["range"]).reshape(-1, len(ALL_FAMILIES))
        for values in (returns, reference["specialist"])
    )

    def by_family(rounds: np.ndarray) -> np.ndarray:
        sums = gained[rounds].sum(0), possible[rounds].sum(0)
        return np.divide(*sums, out=np.ones(len(ALL_FAMILIES)), where=sums[1] > 1e-3)

    rounds, names = np.arange(len(gained)), [family.__name__ for family in ALL_FAMILIES]
    return bootstrapped("score", lambda rows: by_family(rows).mean(), rounds) | {
        "score_by_family": dict(zip(names, by_family(rounds).tolist(), strict=True))
    }


_FIGURES = {
    "goal": _goal_figures,
    "pose": _pose_figures,
    "obstacle": _obstacle_figures,
    "path": _path_figures,
    "reward": _reward_figures,
    "feedback": lambda columns: share("success", columns["gain"] >= SUCCESS_GAIN),
}
