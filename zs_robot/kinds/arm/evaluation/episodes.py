"""The kinds of episode on which a model is scored."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.control.controller import Controller
from zs_robot.control.settings import Settings
from zs_robot.errors import InputError
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.control import PolicyFactory, policy_of_mode
from zs_robot.kinds.arm.evaluation.generators import Generator, NoTaskError, Stream
from zs_robot.kinds.arm.evaluation.rollout import Rollout
from zs_robot.kinds.arm.evaluation.specialist import RoutePolicy, Specialist
from zs_robot.kinds.arm.scene import Scene
from zs_robot.reaching.control.policy import Policy
from zs_robot.reaching.evaluation import reward_families as rewards
from zs_robot.reaching.tasks.paths import Polyline
from zs_robot.reaching.tasks.search import Reward, ascend
from zs_robot.robots.rotations import turn_between
from zs_robot.tasks.types import Goal, Path, RewardFunction, RewardSamples

KINDS = ("goal", "reward", "pose", "obstacle", "path", "return", "feedback")
SHORT, LONG, SEARCH = 10.0, 15.0, 60.0  # s
_PATH_SPEED = 0.1  # m/s
_FEEDBACK_PERIOD = 0.1  # s
_SURVEY_POINTS = 200_000

Outcome = dict[str, float]


@dataclass(frozen=True)
class Episodes:
    """Numbered episodes. Each depends only on the stream, the seed, its kind and its number."""

    model: Model
    settings: Settings
    stream: Stream = Stream.REPORT
    seed: int = 0
    samples: int = 1000
    even: bool = True
    make_guide: PolicyFactory = policy_of_mode

    def play(self, kind: str, number: int) -> tuple[Outcome, Rollout]:
        """Run one episode."""
        outcome, trial = getattr(self, f"_{kind}")(self.generator(kind, number), number)
        return outcome | trial.conduct(), trial

    def outcome(self, kind: str, number: int) -> Outcome:
        """The figures of one episode, or none if no such task fits the arm.

        A `yardstick` has those by which a return is judged.
        """
        try:
            return self._yardstick(number) if kind == "yardstick" else self.play(kind, number)[0]
        except NoTaskError:
            return {}

    def generator(self, kind: str, number: int) -> Generator:
        """The source of all that is random in an episode."""
        seed = np.random.SeedSequence(self.seed, spawn_key=(self.stream, KINDS.index(kind), number))
        return Generator(self.model.arm, np.random.default_rng(seed))

    def return_task(self, number: int) -> tuple[np.ndarray, Reward]:
        """The start and the reward of a `return` episode. The families take turns."""
        draw, families = self.generator("return", number), rewards.ALL_FAMILIES
        return draw.start(), families[number % len(families)](draw)

    def _goal(self, draw: Generator, _: int) -> tuple[Outcome, Rollout]:
        trial = Rollout(self._controller(), draw.start())
        return _reach(trial, draw.goal(), None, SHORT), trial

    def _pose(self, draw: Generator, _: int) -> tuple[Outcome, Rollout]:
        trial = Rollout(self._controller(), draw.start())
        return _reach(trial, *draw.pose(), LONG), trial

    def _obstacle(self, draw: Generator, _: int) -> tuple[Outcome, Rollout]:
        start, goal, obstacles = draw.obstacle_course()
        trial = Rollout(self._controller(), start, obstacles)
        return _reach(trial, goal, None, LONG), trial

    def _path(self, draw: Generator, number: int) -> tuple[Outcome, Rollout]:
        """The error is from a point that leaves the path's start with the tool, and never waits.

        A path that is refused before the arm moves has none, and is counted apart.
        """
        start, points = draw.closed_path(("circle", "square")[number % 2])
        trial = Rollout(self._controller(), start)
        trial.controller.set_task(Path(points, _PATH_SPEED))
        trial.run(LONG, until=lambda status: status.detail == "following the path")
        if trial.statuses[-1].rejected:
            return {"rms": np.nan, "refused": 1.0}, trial
        line = Polyline(points)
        tools = trial.run(line.length / _PATH_SPEED)
        due = line.at(_PATH_SPEED * (1 + np.arange(len(tools))) / self.settings.rate)
        return {"rms": float(np.sqrt(((tools - due) ** 2).sum(1).mean())), "refused": 0.0}, trial

    def _reward(self, draw: Generator, number: int) -> tuple[Outcome, Rollout]:
        trial = Rollout(self._controller(), draw.start())
        reward = rewards.BASIC_FAMILIES[number % len(rewards.BASIC_FAMILIES)](draw)
        positions = draw.sample_positions(self.samples, self.even)
        try:
            trial.controller.set_task(RewardSamples(positions, reward(positions)))
        except InputError:  # no sample fell in the box, which counts as a failure
            return {"gain": 0.0}, trial
        return {"gain": self._gain(reward, trial.run(SHORT)[-1])}, trial

    def _return(self, _: Generator, number: int) -> tuple[Outcome, Rollout]:
        start, reward = self.return_task(number)
        trial = Rollout(self._controller(), start)
        trial.controller.set_task(RewardFunction(reward))
        return {"return": float(reward(trial.run(SHORT)).mean())}, trial

    def _yardstick(self, number: int) -> Outcome:
        (start, reward), scene = self.return_task(number), Scene(self.model.arm)
        tool = scene.bare.place(start).tool()
        routes = Specialist(scene, reward, start, SHORT).routes()
        best = max(self.return_of(RoutePolicy(route), number) for route in routes)
        return {
            "still": float(reward(tool)),
            "specialist": best,
            "range": np.ptp(reward(self._survey)),
        }

    def return_of(self, guide: Policy, number: int) -> float:
        """The return of a guide that knows the reward of that episode by itself."""
        start, reward = self.return_task(number)
        trial = Rollout(Controller(self.model, self.settings, lambda _: guide), start)
        trial.controller.set_task(Goal(self._survey[0]))  # any task sets the guide going
        return float(reward(trial.run(SHORT)).mean())

    def _feedback(self, draw: Generator, _: int) -> tuple[Outcome, Rollout]:
        trial, reward = Rollout(self._controller(), draw.start()), rewards.hill(draw)
        for _ in range(round(SEARCH / _FEEDBACK_PERIOD)):
            tool = trial.run(_FEEDBACK_PERIOD)[-1]
            trial.controller.give_feedback(float(reward(tool)))
        return {"gain": self._gain(reward, tool)}, trial

    def _controller(self) -> Controller:
        return Controller(self.model, self.settings, self.make_guide)

    def _gain(self, reward: Reward, tool: np.ndarray) -> float:
        """The share won of the best reachable gain over the workspace's mean."""
        survey, workspace = reward(self._survey), self.model.arm.description.workspace
        _, best = ascend(reward, self._survey[survey.argmax()], workspace)
        return float((reward(tool) - survey.mean()) / (best - survey.mean()))

    @cached_property
    def _survey(self) -> np.ndarray:
        return self.model.arm.description.workspace.sample(_SURVEY_POINTS, np.random.default_rng(0))


def _reach(trial: Rollout, goal: np.ndarray, turn: np.ndarray | None, seconds: float) -> Outcome:
    """The error at the end, the tool's motion in the last half second, and the time to 1 cm."""
    quaternion = None if turn is None else Rotation.from_matrix(turn).as_quat()
    trial.controller.set_task(Goal(goal, quaternion))
    tools, rate = trial.run(seconds), trial.controller.settings.rate
    errors = np.linalg.norm(tools - goal, axis=1)
    twist = np.zeros(3) if turn is None else turn_between(trial.simulation.orientation, turn)
    return {
        "error": float(errors[-1]),
        "angle": math.hypot(*twist),
        "motion": math.hypot(*np.ptp(tools[-round(rate / 2) :], axis=0)),
        "time": float(np.flatnonzero(errors > 0.01).max(initial=-1) + 1) / rate,
    }
