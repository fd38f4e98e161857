"""A base's objectives for rewards of its heading and twist as well as its position."""

import functools
import itertools
import math

import numpy as np

from zs_robot.control.constraint import Constraint
from zs_robot.errors import InputError
from zs_robot.kinds.diff_drive.robot import MobileBase
from zs_robot.kinds.diff_drive.tasks.objectives import Destination, DriveObjective
from zs_robot.kinds.diff_drive.tasks.rewards import NEAR, NO_PEAK, penalties_between
from zs_robot.reaching.tasks.evolution import Evolution
from zs_robot.reaching.tasks.feedback import IsFree
from zs_robot.reaching.tasks.named_reward import NamedReward, usual_range
from zs_robot.robots.poses import moved, point_at, wrapped

_NAMES = ("x", "y", "yaw", "vx", "wz")
_POOL = 6000
_FARTHEST = 100.0  # m: a reward that still rises there has no peak
_SEARCHES, _SAMPLES, _GENERATIONS = 5, 32, (10, 18, 8)  # guided, true, and cautious
_SPREADS = np.array([0.7, 0.7, 0.7, 0.05, 0.4])
_MARGINS = {"m": 0.04, "rad": 0.06, "m/s": 0.012, "rad/s": 0.03}  # kept from a step in the reward
_TIE = 0.002  # of `_SPREADS`: states tie if so small a change of the best costs more
_KEPT = [*itertools.product([False, True], repeat=5)]
_CONSTRAINT_MARGIN = 0.04  # in the unit of each comparison
_WORTH_MOVING = 0.02  # of the range: what a twist must add to the best reward at rest
_HURRY = 0.1  # regret that is added everywhere, so that even a flat reward is not dawdled over
_SHARES = np.geomspace(1, 0.1, 20)[:, None]  # of a twist, which are tried for its pace
_HEADINGS = np.linspace(-np.pi, np.pi, 6, endpoint=False)

_STEP, _STEPS = 0.3, 8  # s, and so many, of the look-ahead
_GRID = np.stack(np.meshgrid(np.linspace(-1, 1, 7), np.linspace(-1, 1, 9)), -1).reshape(-1, 2)
_OBSTRUCTION = 2.0  # of the range, for each step that something is in the way
_EFFORT = 0.002  # of the range, for a twist that is one limit away from the best one
_LEAD = 0.6  # m along its arc, at which the place lies that z_R leads to


def values_of(states: np.ndarray) -> dict[str, np.ndarray]:
    """A base's features, for states (..., 5): a pose and then a twist."""
    values = dict(zip(_NAMES, states.reshape(-1, 5).T, strict=True))
    return values | {"yaw": wrapped(values["yaw"])}


class NamedObjective(DriveObjective):
    """A reward of a base's features. `best` (5,) is its best state, and `span` its usual range."""

    def __init__(
        self, destination: Destination, reward: NamedReward, best: np.ndarray, span: float
    ) -> None:
        super().__init__(destination)
        self._reward, self._best, self._span = reward, best, span
        self._top = reward(values_of(best))[0]
        self.fingerprint = np.empty(0)
        """The regrets at fixed states, by which a repeat of the task is known."""
        self.twist_share = 0.0
        """The share of the reward's variance that is due to the twist, which B does not hold."""

    def regrets(self, states: np.ndarray) -> np.ndarray:
        """The reward forgone (...) at states (..., 5), in units of the range, up to 100."""
        with np.errstate(over="ignore"):
            regrets = (self._top - self._reward(values_of(states))) / self._span
        return regrets.clip(-100, 100).reshape(states.shape[:-1])

    def paced(self, pose: np.ndarray, twist: np.ndarray) -> np.ndarray:
        """The twist, slowed along its arc to where a metre of that costs the least reward."""
        if not self._reward.names & {"vx", "wz"}:
            return twist
        twists = _SHARES * twist
        states = np.hstack([np.tile(pose, (len(twists), 1)), 1.05 * twists])
        return twists[((self.regrets(states).clip(min=0) + _HURRY) / _SHARES[:, 0]).argmin()]

    def same_as(self, other: DriveObjective) -> bool:
        """Whether both have the same reward, up to its scale."""
        return (
            isinstance(other, NamedObjective)
            and type(self) is type(other)
            and np.allclose(self.fingerprint, other.fingerprint, rtol=0, atol=1e-9)
            and bool(abs(self.regrets(other._best)) < 0.1)
        )


class CruiseObjective(NamedObjective):
    """A reward that is highest in motion. It has no end, but for the base's `travel_time`."""

    def __init__(
        self, base: MobileBase, reward: NamedReward, best: np.ndarray, span: float
    ) -> None:
        super().__init__(
            Destination(point_at(best[None, :3]), activity="driving", endless=True),
            reward,
            best,
            span,
        )
        self._base, self.twist = base, best[3:]
        """The first twist of the look-ahead's best plan."""
        self.seconds = 0.0
        """The time since the task was last given."""

    def advance(self, pose: np.ndarray, is_free: IsFree, period: float) -> None:
        """Choose the plan of highest return: a twist for a while, and then the best state's own."""
        base, own = self._base, self._best[3:]
        self.seconds += period
        first = np.vstack([own, self.twist + base.speeds * _GRID / 12, base.speeds * _GRID])
        first = base.feasible(first)
        twists = np.tile(first, (_STEPS, 2, 1))
        twists[2:, len(first) :] = own
        turns = (_STEP * twists[..., 1]).cumsum(0)
        starts = np.stack([0 * turns, 0 * turns, pose[2] + turns - _STEP * twists[..., 1]], -1)
        poses = moved(starts, _STEP * twists)
        poses[..., :2] = pose[:2] + poses[..., :2].cumsum(0)
        free = is_free(point_at(np.vstack([pose, poses.reshape(-1, 3)])))
        obstructed = ~free[1:].reshape(_STEPS, -1)
        if free[0]:  # else the base may only be leaving what is near it
            obstructed = np.maximum.accumulate(obstructed)
        costs = self.regrets(np.concatenate([poses, twists], -1)) + _OBSTRUCTION * obstructed
        costs += _EFFORT * np.linalg.norm((twists - own) / base.speeds, axis=2)
        self.twist = twists[0, costs.sum(0).argmin()]
        seconds = 1 / max(abs(self.twist[0]) / _LEAD, abs(self.twist[1]), 0.1)
        ahead = moved(pose, seconds * self.twist)
        self.destination = Destination(
            point_at(ahead[None]),
            heading=ahead[2],
            activity="driving",
            endless=True,
            speed=max(abs(self.twist[0]), 1e-3),
        )


def named_objective(
    reward: NamedReward,
    base: MobileBase,
    pose: np.ndarray,
    constraint: Constraint | None,
    known: Destination | None = None,
) -> NamedObjective:
    """The objective for a base at `pose`: a pose to stop at, unless motion is worth more.

    `known` is the destination of a reward of the position alone, if that is what `reward` is.
    """
    used, start = np.isin(_NAMES, [*reward.names]), np.append(pose, [0, 0])
    pool = _pool(base, pose)
    rewards = reward.checked(values_of(pool))
    seeds = pool if known is None else np.vstack([np.pad(known.points, [(0, 0), (0, 2)]), pool])
    resting, moving = _best_states(reward, base, start, seeds, constraint)
    *at_rest, in_motion = reward(values_of(np.array([resting, moving * [1, 1, 1, 0, 0], moving])))
    if not (span := usual_range(max(*at_rest, in_motion), rewards)):
        raise InputError("the rewards are equal everywhere on the floor")
    cruises = in_motion > max(at_rest) + (_WORTH_MOVING * span if used[:3].any() else 0)
    best = moving if cruises else resting
    objective = (
        CruiseObjective(base, reward, best, span)
        if cruises
        else NamedObjective(_destination(reward, pose, best, known), reward, best, span)
    )
    halves = reward(values_of(_pool(base, np.zeros(3))[::10])) / 2
    objective.fingerprint = (halves - halves.max()) / (np.ptp(halves) or 1)
    if used[3:].any():
        poses_only = np.column_stack([pool[:, :3], np.tile(best[3:], (len(pool), 1))])
        whole, held = objective.regrets(np.array([pool, poses_only]))
        objective.twist_share = 1 - np.corrcoef(whole, held)[0, 1] ** 2 if np.ptp(held) else 1.0
    return objective


def _destination(
    reward: NamedReward, pose: np.ndarray, best: np.ndarray, known: Destination | None
) -> Destination:
    """The best pose, and the penalties that no heading avoids on the way there."""
    point, heading = point_at(best[:3]), float(best[2]) if "yaw" in reward.names else None
    shortfall = (
        NO_PEAK if np.abs(best - np.append(pose, [0, 0]))[:2].max() > 0.99 * _FARTHEST else ""
    )
    if shortfall:
        point = point_at(pose + (point - pose) * NEAR / math.dist(point[:2], pose[:2]))
    penalties = known.penalties if known else None
    if reward.names & {"x", "y"} and not known:

        def over_headings(points: np.ndarray) -> np.ndarray:
            headings = [0.0] if heading is None else heading + _HEADINGS
            states = np.zeros((len(headings), len(points), 5))
            states[..., :2], states[..., 2] = points[:, :2], np.array(headings)[:, None]
            return reward(values_of(states)).reshape(len(headings), -1).max(0)

        penalties = penalties_between(over_headings, point_at(pose), point)
    return Destination(point[None], heading=heading, penalties=penalties, shortfall=shortfall)


def _pool(base: MobileBase, pose: np.ndarray) -> np.ndarray:
    """States (n, 5) round `pose`, more of them near it. Half are at rest."""
    pool = _unit_pool() * [NEAR, NEAR, np.pi, *base.speeds]
    pool[:, :2] += pose[:2].round()
    pool[:, 3:] = base.feasible(pool[:, 3:])
    return pool


@functools.cache
def _unit_pool() -> np.ndarray:
    pool = np.random.default_rng(0).uniform(-1, 1, (_POOL, 5))
    pool[:, :2] *= np.linspace(0.1, 1, _POOL)[:, None]
    pool[::2, 3:] = 0
    return pool


def _best_states(
    reward: NamedReward,
    base: MobileBase,
    start: np.ndarray,
    pool: np.ndarray,
    constraint: Constraint | None,
) -> np.ndarray:
    """The best state at rest and the best of all, as (2, 5). Of ties, the nearest to `start`."""
    free = np.isin(_NAMES, [*reward.names, *(constraint.names if constraint else ())])
    reach = free * np.array([_FARTHEST, _FARTHEST, 2 * np.pi, *base.speeds])
    reach = np.repeat([reach * [1, 1, 1, 0, 0], reach], _SEARCHES, 0)

    def excesses(states: np.ndarray) -> np.ndarray:
        twists = states[..., 3:]
        excess = np.abs(twists - base.feasible(twists)).sum(-1)
        if constraint:
            margins = constraint.margins(values_of(states)).reshape(*excess.shape, -1)
            excess += (_CONSTRAINT_MARGIN - margins).clip(0, 1e6).sum(-1)
        return excess

    def travel(states: np.ndarray) -> np.ndarray:
        return np.linalg.norm((states - start) / _SPREADS, axis=-1)

    seeds = []
    for states in (pool[~pool[:, 3:].any(1)], pool):
        scores = [reward.guided(values_of(states)), reward(values_of(states))]
        rows = np.array([np.argpartition(-one, range(_SEARCHES))[:_SEARCHES] for one in scores])
        seeds += [start, start, *states[rows.T.ravel()[: _SEARCHES - 2]]]
    means = np.array(seeds)
    means[:, 2] = start[2] + wrapped(means[:, 2] - start[2])
    lower, upper = start - reach, start + reach
    evolution = Evolution(
        means.clip(lower, upper), _SPREADS * (reach > 0), lower[:, None], upper[:, None]
    )
    for stage in np.repeat(range(3), _GENERATIONS):
        states = evolution.ask(_SAMPLES)
        values = values_of(states)
        rewards = reward.cautious(values, _MARGINS) if stage == 2 else reward(values)
        rewards = rewards.reshape(states.shape[:2])
        if stage == 0 and reward.guide:
            rewards[::2] = reward.guided(values).reshape(rewards.shape)[::2]
        evolution.tell(rewards, excesses(states), travel(states) if stage == 0 else None)
    # A coordinate that makes no difference stays as it is.
    lazier = [np.where(kept, start, evolution.best) for kept in _KEPT]
    states = np.concatenate([one.reshape(2, _SEARCHES, 5) for one in lazier], 1)
    rewards = reward.cautious(values_of(states), _MARGINS).reshape(2, -1)
    rewards[excesses(states) > _CONSTRAINT_MARGIN / 2] = -np.inf
    if np.isinf(rewards[0]).all():
        raise InputError("no pose was found that keeps the constraint")
    best = states[0, rewards[0].argmax()]
    nudged = reward(values_of(best + _TIE * np.vstack([0 * start, np.diag(_SPREADS)[:3]])))
    tied = rewards >= rewards.max(1, keepdims=True) - np.ptp(nudged)
    return states[[0, 1], np.where(tied, travel(states), np.inf).argmin(1)]
