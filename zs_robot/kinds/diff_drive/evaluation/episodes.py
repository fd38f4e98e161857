"""The kinds of episode on which a base is scored. Errors are by odometry unless called true."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from zs_robot.control.controller import Controller
from zs_robot.control.settings import Settings
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.evaluation.episodes import Outcome
from zs_robot.kinds.arm.evaluation.generators import Stream
from zs_robot.kinds.diff_drive.config import MobileLimits
from zs_robot.kinds.diff_drive.control import PolicyFactory, policy_of_mode
from zs_robot.kinds.diff_drive.evaluation.rollout import MobileRollout
from zs_robot.kinds.diff_drive.evaluation.rooms import draw_room
from zs_robot.kinds.diff_drive.poses import point_at, wrapped
from zs_robot.reaching.tasks.paths import Polyline
from zs_robot.reaching.tasks.search import Reward
from zs_robot.tasks.types import Goal, Path, RewardSamples

KINDS = ("goal", "room", "forbidden", "nearer", "larger", "path", "feedback")
NEAR, FACING = 0.05, math.radians(5)  # m, rad
_SUCCESS = 0.9  # of the best gain over the mean reward
_FAR_OUT = 1000.0  # m from the odometry's origin, within which episodes start
_ROOM_TIME, _REWARD_TIME, _SEARCH_TIME = 120.0, 60.0, 180.0  # s
_FEEDBACK_PERIOD = 0.2  # s

Played = tuple[Outcome, MobileRollout]


@dataclass(frozen=True)
class MobileEpisodes:
    """Numbered episodes. Each depends only on the stream, the seed, its kind and its number."""

    model: Model
    settings: Settings
    stream: Stream = Stream.REPORT
    seed: int = 0
    samples: int = 1000
    even: bool = True
    make_guide: PolicyFactory = policy_of_mode

    def play(self, kind: str, number: int) -> Played:
        """Run one episode."""
        seed = np.random.SeedSequence(self.seed, spawn_key=(self.stream, KINDS.index(kind), number))
        outcome, trial = getattr(self, f"_{kind}")(np.random.default_rng(seed), number)
        return outcome | trial.conduct(), trial

    def outcome(self, kind: str, number: int) -> Outcome:
        """The figures of one episode."""
        return self.play(kind, number)[0]

    def _goal(self, rng: np.random.Generator, _: int) -> Played:
        """A pose 0.2 to 20 m away on an open floor, evenly in the logarithm of that."""
        trial, here = self._open_floor(rng)
        start, heading = trial.simulation.odometry, rng.uniform(-np.pi, np.pi)
        goal = here + 0.2 * 100 ** rng.random() * _direction(rng)
        yardstick = turn_drive_turn(start, goal, heading, self.model.base.description.limits)
        allowed = 1.3 * yardstick / self.settings.speed_scale + 2
        trial.controller.set_task(Goal(goal, Rotation.from_euler("z", heading).as_quat()))
        poses, true = trial.finish(allowed + 10), trial.simulation.pose
        errors, angles = (
            np.linalg.norm(point_at(poses) - goal, axis=1),
            np.abs(wrapped(poses[:, 2] - heading)),
        )
        there = (errors <= NEAR) & (angles <= FACING)
        time = self._time_to_stay(there)
        return {
            "error": errors[-1],
            "angle": angles[-1],
            "arrived": there[-1],
            "success": there[-1] and time <= allowed,
            "time_ratio": time / yardstick,
            "true_error": math.dist(point_at(true), goal),
            "true_angle": abs(wrapped(true[2] - heading)),
        }, trial

    def _room(self, rng: np.random.Generator, number: int) -> Played:
        room = draw_room(rng, trap=number % 2 == 1)
        trial = MobileRollout(self._controller(), room.start, room.obstacles)
        trial.controller.set_task(Goal(room.goal))
        errors = np.linalg.norm(point_at(trial.finish(_ROOM_TIME)) - room.goal, axis=1)
        success = errors[-1] <= NEAR and not trial.simulation.touched
        time = self._time_to_stay(errors <= NEAR) if success else _ROOM_TIME
        return {"error": errors[-1], "success": success, "time": time, "trap": number % 2}, trial

    def _forbidden(self, rng: np.random.Generator, _: int) -> Played:
        """A hill, and across the straight way a disc of reward −1 that must not be entered."""
        trial, here = self._open_floor(rng)
        way, radius = rng.uniform(2, 3.5) * _direction(rng), rng.uniform(0.3, 0.6)
        centre = here + rng.uniform(0.4, 0.6) * way + rng.uniform(0, radius / 2) * _direction(rng)
        hill = _hill(rng, here + way)

        def is_inside(points: np.ndarray) -> np.ndarray:
            return np.linalg.norm(points - centre, axis=1) < radius

        gain = self._maximise(trial, rng, lambda p: hill(p) - is_inside(p), [here + way])
        return {"success": gain >= _SUCCESS and not is_inside(trial.tools).any()}, trial

    def _nearer(self, rng: np.random.Generator, _: int) -> Played:
        """Two equal hills, of which one is 1.25 to 2 times as far."""
        trial, here = self._open_floor(rng)
        near, far = _two_places(rng, here, (1.0, 2.0), (1.25, 2.0))
        hills = _hill(rng, near), _hill(rng, far)
        gain = self._maximise(trial, rng, lambda p: np.maximum(*(h(p) for h in hills)), [near, far])
        chose_near = math.dist(trial.tools[-1], near) < math.dist(trial.tools[-1], far)
        return {"success": gain >= _SUCCESS and chose_near}, trial

    def _larger(self, rng: np.random.Generator, _: int) -> Played:
        """A near hill of height 0.2 to 0.6, and one of 1 that is 3 to 5 times as far."""
        trial, here = self._open_floor(rng)
        near, far = _two_places(rng, here, (0.5, 0.9), (3.0, 5.0))
        height, small, large = rng.uniform(0.2, 0.6), _hill(rng, near), _hill(rng, far)
        gain = self._maximise(trial, rng, lambda p: height * small(p) + large(p), [far, near])
        return {"success": gain >= _SUCCESS}, trial

    def _path(self, rng: np.random.Generator, _: int) -> Played:
        """4 m of smooth curves from the base, with radii down to 0.4 m, as a planner gives them."""
        trial, here = self._open_floor(rng)
        curvatures = np.interp(np.linspace(0, 4, 80), range(5), rng.uniform(-2.5, 2.5, 5))
        places = (
            0.05 * np.exp(1j * (rng.uniform(0, 2 * np.pi) + 0.05 * curvatures.cumsum()))
        ).cumsum()
        points = here + np.column_stack([places.real, places.imag, 0 * curvatures])
        trial.controller.set_task(Path(points, self.model.base.description.limits.speed))
        tools = point_at(trial.finish(_REWARD_TIME))
        line = Polyline(points).at(np.linspace(0, 4, 2000))
        # From the path to the trail, so that what is left out counts too.
        misses = KDTree(Polyline(tools).at(np.linspace(0, 8, 4000))).query(line)[0]
        return {"rms": math.sqrt(np.mean(misses**2))}, trial

    def _feedback(self, rng: np.random.Generator, _: int) -> Played:
        """A hill within a metre, known only from the scores of where the base has been."""
        trial, here = self._open_floor(rng)
        hill = _hill(rng, here + rng.random() ** 0.5 * _direction(rng))
        for _ in range(round(_SEARCH_TIME / _FEEDBACK_PERIOD)):
            reward = float(hill(point_at(trial.run(_FEEDBACK_PERIOD)))[-1])
            trial.controller.give_feedback(reward)
        return {"success": reward >= _SUCCESS}, trial

    def _open_floor(self, rng: np.random.Generator) -> tuple[MobileRollout, np.ndarray]:
        start = rng.uniform(-1, 1, 3) * [_FAR_OUT, _FAR_OUT, np.pi]
        return MobileRollout(self._controller(), start), point_at(start)

    def _maximise(
        self,
        trial: MobileRollout,
        rng: np.random.Generator,
        reward: Reward,
        peaks: list[np.ndarray],
    ) -> float:
        """Send samples from a metre around all that matters. Gives the share of the gain won."""
        places = np.array([point_at(trial.simulation.odometry), *peaks])
        points = point_at(rng.uniform(places.min(0) - 1, places.max(0) + 1, (self.samples, 3)))
        mean = reward(points).mean()
        if not self.even:
            points[::2] = point_at(rng.normal(points[0], 0.3, points[::2].shape))
        trial.controller.set_task(RewardSamples(points, reward(points)))
        end = point_at(trial.finish(_REWARD_TIME)[-1:])
        return float((reward(end)[0] - mean) / (reward(places).max() - mean))

    def _time_to_stay(self, there: np.ndarray) -> float:
        return float(np.flatnonzero(~there).max(initial=-1) + 2) / self.settings.rate

    def _controller(self) -> Controller:
        return Controller(self.model, self.settings, self.make_guide)


def turn_drive_turn(
    start: np.ndarray, goal: np.ndarray, heading: float, limits: MobileLimits
) -> float:
    """The seconds that those three moves take, each from rest to rest and as quick as allowed."""

    def seconds(distance: float, speed: float, acceleration: float) -> float:
        top = min(speed, math.sqrt(distance * acceleration))
        return distance / top + top / acceleration if distance else 0.0

    x, y, _ = goal - point_at(start)
    turns = np.abs(wrapped(np.diff([start[2], math.atan2(y, x), heading])))
    turning = sum(seconds(turn, limits.turn_speed, limits.turn_acceleration) for turn in turns)
    return turning + seconds(math.hypot(x, y), limits.speed, limits.acceleration)


def _direction(rng: np.random.Generator) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([math.cos(angle), math.sin(angle), 0])


def _hill(rng: np.random.Generator, centre: np.ndarray) -> Reward:
    """A Gaussian bump of height 1, with σ of 15 to 35 cm."""
    width = rng.uniform(0.15, 0.35)
    return lambda points: np.exp(-0.5 * ((points - centre) ** 2).sum(1) / width**2)


def _two_places(
    rng: np.random.Generator,
    here: np.ndarray,
    distances: tuple[float, float],
    ratios: tuple[float, float],
) -> tuple[np.ndarray, np.ndarray]:
    """A near one and a far one, at least 1.2 m apart."""
    while True:
        distance = rng.uniform(*distances)
        near, far = distance * _direction(rng), distance * rng.uniform(*ratios) * _direction(rng)
        if math.dist(near, far) >= 1.2:
            return here + near, here + far
