"""The search of joint space for the postures at which a reward of an arm's features is highest."""

import functools
from typing import NamedTuple

import numpy as np

from zs_robot.kinds.arm.constraint import ArmConstraint
from zs_robot.kinds.arm.features import ArmFeatures
from zs_robot.kinds.arm.geometry import Geometry
from zs_robot.kinds.arm.planning.ik import Work, joint_bounds
from zs_robot.kinds.arm.robot import Arm
from zs_robot.reaching.tasks.evolution import Evolution
from zs_robot.reaching.tasks.named_reward import NamedReward, Values, points_of, usual_range
from zs_robot.robots.features import AXIS, POSITION


class _Stage(NamedTuple):
    searches: int
    samples: int
    generations: int
    widening: float = 0.0
    """The deviation in radians that is added at its start."""
    exploring: bool = False
    """Whether every other search follows the reward's guide, and all lean towards the start."""


_STAGES = (
    _Stage(16, 32, 5, exploring=True),
    _Stage(12, 40, 6, exploring=True),
    _Stage(8, 48, 7, 0.03),
    _Stage(5, 64, 9),
    _Stage(4, 64, 9),
)
_EXTRA_STAGE, _EXTRA_STAGES = _Stage(3, 96, 10, 0.003), 5  # for as long as the best still rises
_CONVERGED = 1e-3  # of the reward's range, gained in a stage
_LAST_STAGE = _Stage(3, 48, 8, 0.004)  # which backs away from steps in the reward
_SPREAD, _SPREADS_AT_START = 0.35, (0.1, 0.2, 0.5, 0.5)  # rad
_MARGINS = {"m": 0.003, "rad": 0.01, "1": 0.01}  # by unit: the room kept from a step in the reward
_POOL, _DRAWS = 4096, 100_000
_ERROR = 0.02  # rad of each joint: the reward that this costs is the scale of a tie
_TIE = 0.3  # of that reward


class Optimum(NamedTuple):
    """Postures (k, j) that tie for the best, the nearest first, and the least of their rewards."""

    postures: np.ndarray
    reward: float
    sensitivity: float
    """The reward that an error of about a degree in each joint costs. 0 on a plateau."""


class PostureSearch:
    """Evolution strategies in joint space, which start from the best of a fixed pool of postures.

    A posture must be free of collision, hold any constraint, and have the tool in the workspace.
    """

    def __init__(self, arm: Arm) -> None:
        self.arm, self.features = arm, ArmFeatures(arm)
        self._workspace, self._bounds = arm.description.workspace, joint_bounds(arm)
        self._margins = _MARGINS | {"m": _MARGINS["m"] * self._workspace.scale}
        rng = np.random.default_rng(0)
        drawn = rng.uniform(*self._bounds, (_DRAWS // 8, len(arm.lower)))
        while len(drawn) < _DRAWS and self._inside(self.features(drawn)).sum() < _POOL:
            drawn = np.vstack([drawn, rng.uniform(*self._bounds, drawn.shape)])
        inside = self._inside(self.features(drawn))
        self.pool = (drawn[inside] if inside.sum() >= _STAGES[0].searches else drawn)[:_POOL]
        """Postures (n, j) all over the workspace."""
        self.pool_values = self.features(self.pool)
        moved = self.features(self.pool[0] + np.vstack([0 * arm.scales, np.diag(arm.scales)]))
        changes = np.array([moved[name][1:] - moved[name][0] for name in POSITION + AXIS])
        self.moves_tool = np.abs(changes).max(0) > 1e-4
        """Whether each joint moves the tool's point or its z axis."""
        self._errors = _ERROR * arm.scales * rng.normal(size=(64, len(arm.lower)))

    def run(
        self,
        reward: NamedReward,
        start: np.ndarray,
        geometry: Geometry,
        constraint: ArmConstraint | None,
        known: np.ndarray | None = None,
        reach: float = np.inf,
    ) -> Work[Optimum | None]:
        """The best postures within `reach` radians of `start`, or None if none is allowed.

        It also tries the `known` ones (k, j).
        """
        seeds, spreads = self._seeds(reward, start, constraint, known)
        bounds = [(start + side * reach * self.arm.scales).clip(*self._bounds) for side in (-1, 1)]
        evolution = Evolution(seeds.clip(*bounds), spreads[:, None] * self.arm.scales, *bounds)
        order, best, pooled = np.arange(len(seeds)), -np.inf, reward(self.pool_values)
        for stage in (*_STAGES, *[_EXTRA_STAGE] * _EXTRA_STAGES):
            evolution.keep(order[: stage.searches], stage.widening)
            limits = yield from self._evolve(evolution, stage, reward, start, geometry, constraint)
            order = self._survivors(reward, evolution.best, start, limits)
            before, best = best, reward(self.features(evolution.best[order[:1]]))[0]
            last = stage in (_STAGES[-1], _EXTRA_STAGE)
            if last and best <= before + _CONVERGED * usual_range(best, pooled):
                break
        evolution.keep(order[: _LAST_STAGE.searches], _LAST_STAGE.widening)
        yield from self._evolve(evolution, _LAST_STAGE, reward, start, geometry, constraint)
        yield
        postures = np.vstack([start, evolution.best, *([] if known is None else [known])])
        return self._optimum(reward, postures, start, geometry, constraint)

    def _evolve(
        self,
        evolution: Evolution,
        stage: _Stage,
        reward: NamedReward,
        start: np.ndarray,
        geometry: Geometry,
        constraint: ArmConstraint | None,
    ) -> Work["_Limits"]:
        """Run one stage, and return the limits as they were last linearised."""
        nearest = self._travel(evolution.best, start).argmin()
        for generation in range(stage.generations):
            if generation % 5 == 0:
                yield
                limits = _Limits(evolution.best, geometry, constraint)
            yield
            samples = evolution.ask(stage.samples)
            values, shape = self.features(samples.reshape(-1, len(start))), samples.shape[:2]
            if stage is _LAST_STAGE:
                rewards = reward.cautious(values, self._margins).reshape(shape)
            else:
                rewards = reward(values).reshape(shape)
                guided = rewards.min(1) == rewards.max(1)  # only the guide leads off a plateau
                guided[nearest] = False
                guided[::2] |= stage.exploring
                if reward.guide and guided.any():
                    rewards[guided] = reward.guided(values).reshape(shape)[guided]
            travel = self._travel(samples, start) if stage.exploring else None
            evolution.tell(rewards, limits.excesses(samples, values), travel)
        return limits

    def around(self, posture: np.ndarray) -> np.ndarray:
        """Postures (n, j) at up to about half a radian from `posture`."""
        spread = np.linspace(2, 25, len(self._errors))[:, None] * self._errors
        return (posture + np.vstack([spread, -spread])).clip(*self._bounds)

    def nearest_turns(self, postures: np.ndarray, start: np.ndarray) -> np.ndarray:
        """Postures (n, j) with each hinge turned by whole turns towards `start`, within range."""
        turned = postures - 2 * np.pi * np.rint((postures - start) / (2 * np.pi))
        allowed = ~self.arm.prismatic & (self._bounds[0] <= turned) & (turned <= self._bounds[1])
        return np.where(allowed, turned, postures)

    def _seeds(
        self,
        reward: NamedReward,
        start: np.ndarray,
        constraint: ArmConstraint | None,
        known: np.ndarray | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The first means and deviations: the start, and the best of the pool, near and far."""
        named = np.isin(
            self.arm.joint_features, [*reward.names, *(constraint.names if constraint else ())]
        )
        pool = np.where(named, self.pool, self.nearest_turns(self.pool, start))
        travel, count = self._travel(pool, start), _STAGES[0].searches
        true, guided = reward(self.pool_values), reward.guided(self.pool_values)
        near = travel < np.partition(travel, len(travel) // 5)[len(travel) // 5]
        if constraint:  # the pool may hold few postures that keep it, so the nearest ones count too
            margins = constraint.margins(self.pool_values).min(1)
            barred = margins < min(0.0, np.quantile(margins, 0.95))
            true, guided = np.where(barred, -np.inf, [true, guided])
        scores = [guided, true, np.where(near, guided, -np.inf), np.where(near, true, -np.inf)]
        rows = np.array([np.argpartition(-one, range(count // 4))[: count // 4] for one in scores])
        seeds = np.vstack([[start] * len(_SPREADS_AT_START), pool[rows.T.ravel()]])[:count]
        spreads = np.array([*_SPREADS_AT_START, *[_SPREAD] * count][:count])
        if known is not None:
            seeds[-1], spreads[-1] = (
                np.where(named, known, self.nearest_turns(known, start))[0],
                0.1,
            )
        return seeds, spreads

    def _survivors(
        self, reward: NamedReward, best: np.ndarray, start: np.ndarray, limits: "_Limits"
    ) -> np.ndarray:
        """The searches in order of merit. The nearest that is not poor comes early."""
        values, travel = self.features(best), self._travel(best, start)
        excesses = limits.excesses(best[:, None], values)[:, 0]
        order = np.lexsort((travel, -reward.guided(values), -reward(values), excesses > 0))
        nearest = travel[order[: 1 + 3 * len(order) // 4]].argmin()
        return np.insert(np.delete(order, nearest), min(int(nearest), 2), order[nearest])

    def _optimum(
        self,
        reward: NamedReward,
        postures: np.ndarray,
        start: np.ndarray,
        geometry: Geometry,
        constraint: ArmConstraint | None,
    ) -> Optimum | None:
        """The ties among `postures`, and among their variants that move fewer joints."""
        errors = self.features(postures[1] + self._errors)
        drops = reward(self.features(postures[1:2])) - reward(errors)
        sensitivity = max(0.0, float(np.quantile(np.abs(drops), 0.3)))
        matters = self.moves_tool | np.isin(self.arm.joint_features, [*reward.names])
        direct = np.where(matters, postures[1:], start)
        postures = np.vstack([start, direct, postures[1:], self._lazier(reward, direct, start)])
        values, least = self.features(postures), self.arm.description.limits.standoff
        allowed = self._inside(values) & (constraint.allows(postures) if constraint else True)
        allowed &= [geometry.place(posture).clearance() > 0.9 * least for posture in postures]
        if not allowed.any():
            return None
        rewards = np.where(allowed, reward.cautious(values, self._margins), -np.inf)
        tied = np.flatnonzero(rewards >= rewards.max() - _TIE * sensitivity)
        tied = tied[self._travel(postures[tied], start).argsort(kind="stable")]
        return Optimum(postures[tied], float(reward(values)[tied].min()), sensitivity)

    def _lazier(self, reward: NamedReward, postures: np.ndarray, start: np.ndarray) -> np.ndarray:
        """The postures, with every joint at or a whole turn nearer its start where that is free."""
        for nearer in (self.nearest_turns(postures, start), start[None]):
            changes = np.vstack([0 * start, np.eye(len(start))])[:, None] * (nearer - postures)
            trials = self.features((postures + changes).reshape(-1, len(start)))
            rewards = reward(trials).reshape(len(changes), -1)
            free = np.isclose(rewards[1:], rewards[0], rtol=1e-9, atol=1e-12)
            postures = np.where(free.T, nearer, postures)
        return postures

    def _travel(self, postures: np.ndarray, start: np.ndarray) -> np.ndarray:
        offsets = (postures - start) / self.arm.scales
        return np.einsum("...j,...j", offsets, offsets)

    def _inside(self, values: Values) -> np.ndarray:
        return self._workspace.contains(points_of(values))


@functools.lru_cache(maxsize=4)
def posture_search(arm: Arm) -> PostureSearch:
    """The arm's search, which is built once."""
    return PostureSearch(arm)


class _Limits:
    """The workspace, the constraint, and the gaps between shapes linearised at postures (k, j)."""

    def __init__(
        self, postures: np.ndarray, geometry: Geometry, constraint: ArmConstraint | None
    ) -> None:
        self._postures, self._constraint = postures, constraint
        description = geometry.arm.description
        self._workspace = description.workspace
        pairs = [geometry.place(posture).gaps() for posture in postures]
        most = max(1, *(len(gaps) for gaps, _ in pairs))
        self._lacks = np.full((len(postures), most, 1), -1.0)
        self._rates = np.zeros((len(postures), most, postures.shape[1]))
        for row, (gaps, rates) in enumerate(pairs):
            self._lacks[row, : len(gaps), 0] = 1.2 * description.limits.standoff - gaps
            self._rates[row, : len(gaps)] = rates
        if constraint:
            self._slopes = constraint.linearise(postures)[2][:, None]

    def excesses(self, samples: np.ndarray, values: Values) -> np.ndarray:
        """How far each of samples (k, n, j) is from being allowed, as (k, n). 0 if it is."""
        moves = (samples - self._postures[:, None]).swapaxes(1, 2)
        excesses = (self._lacks - self._rates @ moves).max(1, initial=0)
        excesses += np.maximum(self._workspace.excess(points_of(values)), 0).reshape(excesses.shape)
        if constraint := self._constraint:
            margins = constraint.margins(values).reshape(*excesses.shape, -1)
            excesses += (2 * constraint.standoff - margins / self._slopes).clip(0, np.pi).sum(-1)
        return excesses
