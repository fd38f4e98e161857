"""Setpoints for rewards of more than the tool's position, and for rewards under a constraint."""

import dataclasses
import functools
from typing import Any

import numpy as np

from zs_robot.arrays import NUMPY, norm
from zs_robot.errors import InputError
from zs_robot.kinds.arm.constraint import ArmConstraint
from zs_robot.kinds.arm.features import ArmFeatures
from zs_robot.kinds.arm.geometry import Geometry
from zs_robot.kinds.arm.observation import Observer
from zs_robot.kinds.arm.planning.ik import finish
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.arm.tasks.best_postures import posture_search
from zs_robot.reaching.model.backward import orientation_features
from zs_robot.reaching.tasks.inference import Inference, latent_at
from zs_robot.reaching.tasks.named_reward import NamedReward, Values, points_of, usual_range
from zs_robot.reaching.tasks.objective import Objective, Setpoint
from zs_robot.reaching.tasks.search import Reward
from zs_robot.robots.features import AXIS, POSITION, Feature, FeatureReward

_HORIZON = 0.08  # m within which shapes push a posture away from a collision
_TESTED = 2048  # postures of the pool on which the explained variance is measured
_DEEPEST = 3.0  # of the range: a deeper penalty counts as this much
_AT_REST = "the reward is higher in motion, but an arm's task ends at rest"


@dataclasses.dataclass(frozen=True, eq=False)
class PostureTask:
    """A reward of an arm's features that is 0 at its best `postures`, and typically −1."""

    reward: NamedReward
    features: ArmFeatures
    postures: np.ndarray
    """(k, j) the equally good postures, the nearest to `start` first."""
    start: np.ndarray | None
    """The joints for which they were chosen. None if they must be searched for again."""
    sensitivity: float
    """The reward that an error of about a degree in each joint costs."""

    def regret(self, joints: np.ndarray) -> float:
        """The reward that the arm forgoes by resting at `joints`."""
        return -float(self.reward(self.features(joints[None]))[0])

    def plus(self, extra: Reward) -> "PostureTask":
        """The task with a reward of the tool's position added."""
        own = self.reward
        position = tuple(
            Feature(name, "m", -np.inf, np.inf) for name in POSITION if name not in own.names
        )
        total = NamedReward(
            own.features + position,
            lambda values: own.function(values) + extra(points_of(values)),
            own.guide,
        )
        return dataclasses.replace(self, reward=total, start=None)


class PostureObjective(Objective):
    """A task whose best postures depend on where the arm is. It is known by its `fingerprint`."""

    def __init__(self, setpoint: Setpoint, fingerprint: np.ndarray, conditions: Any) -> None:
        super().__init__(setpoint)
        self._fingerprint, self._conditions = fingerprint, conditions

    def same_as(self, other: Objective) -> bool:
        """Whether both have the same reward, up to its scale, under the same constraint."""
        return (
            isinstance(other, PostureObjective)
            and self._conditions == other._conditions
            and np.allclose(self._fingerprint, other._fingerprint, rtol=0, atol=1e-9)
            and self._agrees_at_best(other)
        )

    def _agrees_at_best(self, other: "PostureObjective") -> bool:
        """Whether each likes the other's best posture. Narrow peaks leave no fingerprint."""
        ours, theirs = self.setpoint.posture, other.setpoint.posture
        return all(
            one.regret(two.postures[0]) < 0.1 for one, two in ((ours, theirs), (theirs, ours))
        )


@functools.lru_cache(maxsize=1)
def _basis_of(arm: Arm, inference: Inference) -> np.ndarray:
    """An orthonormal basis of the rewards that B can represent, at the tested postures."""
    state = Observer(arm, NUMPY)(posture_search(arm).pool[:_TESTED].astype(np.float32))
    features = np.hstack([inference.backward(state.tool), orientation_features(state.orientation)])
    return np.linalg.qr(features - features.mean(0))[0]


class PostureEncoder:
    """Finds a reward's best postures, and infers the z_R that leads to the nearest of them."""

    def __init__(self, arm: Arm, inference: Inference) -> None:
        self._arm, self._inference = arm, inference
        self._search, self._geometry = posture_search(arm), Geometry(arm, _HORIZON)
        pool = self._search.pool[:_TESTED]
        rng = np.random.default_rng(0)
        self._in_motion = self._search.features(pool)
        self._in_motion["speed"] = rng.uniform(0, arm.description.limits.tool_speed, len(pool))
        self._basis = _basis_of(arm, inference)

    def encode(
        self,
        reward: NamedReward,
        start: np.ndarray,
        conditions: tuple[Any, ...],
        known: Setpoint | None = None,
    ) -> PostureObjective:
        """The objective for an arm at `start`. `known` is the setpoint of a reward of position."""
        search = self._search
        at_rest, in_motion = reward.checked(search.pool_values), reward.checked(self._in_motion)
        constraint = ArmConstraint(self._arm, conditions) if conditions else None
        optimum = finish(search.run(reward, start, self._geometry, constraint))
        if optimum is None:
            kept = " and keeps the constraint" if constraint else ""
            raise InputError(f"no posture was found that has the tool in the workspace{kept}")
        best, restless = optimum.reward, bool(in_motion.max() > max(optimum.reward, at_rest.max()))
        nearby = reward(search.features(search.around(optimum.postures[0])))
        span = usual_range(best, np.append(at_rest, nearby))
        if restless and not span:
            raise InputError(f"{_AT_REST}, and at rest it is equal everywhere")
        if not (span := span or usual_range(best, in_motion)):
            raise InputError("the rewards are equal everywhere that the tool can reach")
        scaled = dataclasses.replace(
            reward, function=functools.partial(_scaled, reward.function, best, span)
        )
        task = PostureTask(
            scaled, search.features, optimum.postures, start, optimum.sensitivity / span
        )
        setpoint = dataclasses.replace(
            self._setpoint(task, known),
            explained=self._explained(scaled(self._in_motion)),
            remark=_AT_REST * restless,
        )
        halves = np.append(at_rest, in_motion) / 2
        return PostureObjective(
            setpoint, (halves - halves.max()) / (np.ptp(halves) or 1), conditions
        )

    def _setpoint(self, task: PostureTask, known: Setpoint | None) -> Setpoint:
        inference, values = self._inference, task.features(task.postures)
        points, names = points_of(values), task.reward.names
        held = {name: column[0] for name, column in values.items()}
        reward = functools.partial(_at_positions, task.reward, held)
        rewards = reward(inference.references.astype(float))
        orientation = None
        if names & set(self._arm.joint_features):  # B has no joints, but a whole pose fixes most
            orientation = self._geometry.place(task.postures[0]).orientation()
        elif names & {*AXIS, "tilt"}:
            orientation = np.array([held[name] for name in AXIS])
        forbidden = known.zones[0].points if known and known.zones else None
        # With the axis held, a reward such as `look_at` says little about places.
        vector = inference.from_task(
            points[0], None if names & {*AXIS} else rewards, orientation, forbidden
        )
        return Setpoint(
            vector,
            latent_at(points[:1].astype(np.float32), vector / norm(vector), inference.backward),
            reward,
            rewards,
            points,
            keep_out=known.keep_out if known else None,
            zones=known.zones if known else (),
            posture=task,
        )

    def _explained(self, rewards: np.ndarray) -> float:
        """The share of a reward's variance that its regression on B accounts for."""
        rewards = rewards.clip(-_DEEPEST, _DEEPEST).astype(np.float32)
        rewards, (count, terms) = rewards - rewards.mean(), self._basis.shape
        if not rewards.any():
            return 0.0
        unexplained = 1 - np.sum((rewards @ self._basis) ** 2) / (rewards @ rewards)
        return float(np.clip(1 - unexplained * count / max(1, count - terms), 0, 1))


def _scaled(reward: FeatureReward, best: float, span: float, values: Values) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        return (reward(values) - best) / span


def _at_positions(reward: NamedReward, held: dict[str, float], points: np.ndarray) -> np.ndarray:
    """The reward, with 1 as its best, at tool positions (n, 3) with the other features `held`.

    As on a `RewardScale`, only deep penalties are negative.
    """
    values = {name: np.full(len(points), held[name]) for name in reward.names}
    rewards = reward(values | dict(zip(POSITION, points.T, strict=True)))
    return np.where(rewards < -_DEEPEST, -1.0, (1 + rewards / 2).clip(0, 2))
