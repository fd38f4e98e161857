"""A tabletop robot's tasks: those about the object as z_R, and those for the tool as an arm's."""

import dataclasses
import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.control.constraint import Constraint
from zs_robot.control.pipeline import TaskEncoder
from zs_robot.errors import InputError
from zs_robot.fb.mlp import random_layers
from zs_robot.fb.model_folder import Model
from zs_robot.kinds.arm.robot import Arm
from zs_robot.kinds.arm.tasks.encoder import ArmTaskEncoder
from zs_robot.kinds.tabletop.constraint import features_near
from zs_robot.kinds.tabletop.free_space import FreeSpace
from zs_robot.kinds.tabletop.inference import InferredTask, RewardInference
from zs_robot.kinds.tabletop.robot import FEATURES, TabletopRobot
from zs_robot.kinds.tabletop.tracking import nearest_yaw, upright
from zs_robot.reaching.model.networks import Architecture, layer_sizes
from zs_robot.reaching.tasks.named_reward import NamedReward, Values, reward_of
from zs_robot.reaching.tasks.objective import Objective
from zs_robot.robots.features import POSITION, FeatureReward
from zs_robot.robots.obstacles import Obstacle
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.types import Goal, ObjectGoal, Path, RewardFunction, RewardSamples, not_a_task

_SLACK, _ON_TABLE = 1e-3, 0.005  # m outside the area; m above the resting height
_LEVEL = math.cos(math.radians(10))
_PROBES = np.vstack(
    [np.zeros(4), *(sign * np.diag([0.004, 0.004, 0.004, 0.04]) for sign in (1, -1))]
)
_NEARLY_BEST, _WORTHLESS = 0.25, 0.05  # of a reward's range
_RENAMED = dict(zip(POSITION, FEATURES, strict=False))


@dataclasses.dataclass(frozen=True, eq=False)
class ObjectTask:
    """A task about the object, with its z_R."""

    task_vector: np.ndarray
    explained_variance: float
    best: np.ndarray
    """(4,) the object's x, y, z and yaw at which the reward is highest."""
    asked: np.ndarray
    """(4,) whether the reward depends on each of those."""
    symmetry: int
    """The number of yaws that count as the same."""
    in_air: bool
    goal: Goal | None = None
    """The goal, if the task is one."""
    reward: NamedReward | None = None
    """Otherwise its reward, unless that may not be called during a tick."""
    levels: tuple[float, float] = (0.0, 0.0)
    """That reward's highest value, and the lowest that counts as near it."""
    provisional: bool = False
    """Whether the reward was encoded before the object had been seen."""

    @property
    def points(self) -> np.ndarray:
        """The best position, as (1, 3)."""
        return self.best[None, :3]

    def error(self, pose: np.ndarray) -> np.ndarray:
        """The way (4,) from a pose to the best one, in the features that matter."""
        error = self.best - pose
        error[3] = nearest_yaw(error[3], self.symmetry)
        return error * [*self.asked[:2], True, self.asked[3]]

    def is_done(self, pose: np.ndarray, tolerance: tuple[float, float]) -> bool:
        """Whether a pose is within metres and radians of the best, or well inside a level peak."""
        error = self.error(pose)
        near = math.hypot(*error[:3]) <= tolerance[0] and abs(error[3]) <= tolerance[1]
        if self.reward is None:
            return bool(near)
        rewards = self.reward(features_near(pose, _PROBES * [1, 1, self.in_air, 1]))
        highest, nearly = self.levels
        level = rewards.min() >= highest and (self.in_air or abs(error[2]) <= tolerance[0])
        return bool(level or (near and rewards[0] >= nearly))

    def obstruction(self, space: FreeSpace, pose: np.ndarray | None) -> str:
        """What keeps an object at `pose` from the best one, or ""."""
        return "" if self.provisional else space.obstruction(pose, self.best, not self.asked[3])

    def same_as(self, other: "ObjectTask") -> bool:
        """Whether both are the same reward, wherever the object was when each was encoded."""
        if self.reward is None or other.reward is None:
            return np.array_equal(self.task_vector, other.task_vector)
        poses = _spread(self.reward)
        return self.reward.names == other.reward.names and np.array_equal(
            self.reward(poses), other.reward(poses)
        )


class Context(NamedTuple):
    """What the encoding of a task depends on."""

    pose: np.ndarray | None = None
    """(4,) the object's pose."""
    conditions: tuple[Formula, ...] = ()
    """The clauses of the constraint that are about the object."""
    obstacles: tuple[Obstacle, ...] = ()
    """The obstacles that stand still."""


class TabletopTaskEncoder(TaskEncoder):
    """Encodes tasks for one model. Rewards are about the object, a `Goal` or `Path` the tool."""

    def __init__(self, model: Model) -> None:
        self._robot = model.robot_as(TabletopRobot)
        self.inference = RewardInference(model.networks().backward)
        self._arm = ArmTaskEncoder(arm_model(self._robot.arm))
        self._lower, self._upper = np.array([one[2:4] for one in self._robot.features]).T

    def encode(self, task: Any, context: Context | None = None) -> ObjectTask | Objective:
        """Infer z_R, and find the pose at which the task is done."""
        context = context or Context()
        if isinstance(task, ObjectTask):
            if task.provisional and task.reward and context.pose is not None:
                return self.encode_reward(task.reward, context)
            return task
        if isinstance(task, Goal | Path | Objective):
            return self._arm.encode(task)
        if isinstance(task, ObjectGoal):
            return self._encode_goal(task)
        if not isinstance(task, Formula | RewardFunction | RewardSamples):
            raise not_a_task(
                task, "Formula, ObjectGoal, RewardSamples, RewardFunction, Goal or Path"
            )
        reward = reward_of(_about_object(task), self._robot.features, 3, True)
        assert isinstance(reward, NamedReward)
        encoded = self.encode_reward(reward, context)
        only_now = isinstance(task, RewardFunction) and task.features is None
        return dataclasses.replace(encoded, reward=None) if only_now else encoded

    def _encode_goal(self, goal: ObjectGoal) -> ObjectTask:
        """A goal at or below the resting height, down to the table's top, is on the table."""
        robot, position, yaw = self._robot, goal.position.copy(), None
        lower = np.append(self._lower[:2], robot.table_height - _ON_TABLE)
        if (excess := np.maximum(lower - position, position - self._upper[:3])).max() > _SLACK:
            name, _, least, most, _ = robot.features[excess.argmax()]
            raise InputError(
                f"the object's goal is out of reach: {name} is {position[excess.argmax()]:.4g}, "
                f"and must be from {least:.4g} to {most:.4g} m"
            )
        if position[2] < self._lower[2] + _ON_TABLE:
            position[2] = self._lower[2]
        elif not robot.graspable:
            raise InputError("the object's goal is in the air, and the object is too wide to grasp")
        if goal.orientation is not None:
            yaw, standing = upright(goal.orientation, robot.object_half_size)
            ups = np.abs(Rotation.from_quat(goal.orientation).as_matrix()[2])
            if not standing or (ups.max() if robot.symmetry else ups[2]) < _LEVEL:
                raise InputError(
                    "the object's goal is tilted: it can only be turned about the vertical"
                )
        inferred = self.inference.goal(position, yaw)
        return self._task(inferred, robot.symmetry, goal=Goal(position, goal.orientation))

    def encode_reward(self, reward: NamedReward, context: Context) -> ObjectTask:
        """The task of a reward of the object's features, at a best pose that it can get to."""
        task = self._encode_within(reward, context, None)
        if context.pose is None or not (context.obstacles or context.conditions):
            return task
        constraint = Constraint(context.conditions, FEATURES) if context.conditions else None
        space = FreeSpace(self._robot, context.obstacles, constraint)
        if not (obstruction := task.obstruction(space, context.pose)):
            return task
        other, least = self._encode_within(reward, context, space), reward(_spread(reward)).min()
        if other.levels[0] - least <= _WORTHLESS * (task.levels[0] - least):
            raise InputError(obstruction)
        return other

    def _encode_within(
        self, reward: NamedReward, context: Context, space: FreeSpace | None
    ) -> ObjectTask:
        """The task whose best pose keeps the constraint, and has room in `space`."""
        start = (self._lower + self._upper) / 2 if context.pose is None else context.pose
        values = reward.checked(_spread(reward))
        span = values.max() / 2 - values.min() / 2
        bound = [condition.bind_condition(FEATURES) for condition in context.conditions]

        def faults(features: Values) -> Any:
            broken = sum(condition.margin(features) <= 0 for condition in bound)
            return broken + ~space.has_room(start, _position(features)) if space else broken

        def allowed(function: FeatureReward) -> FeatureReward:
            """The function, with a step down to where the object may not be."""
            return lambda features: function(features) - 8 * (span or 1) * faults(features)

        guide = allowed(reward.guided) if reward.guide or bound or space else None
        inferred = self.inference.infer(allowed(reward), reward.names, start, guide)
        highest = float(reward(features_near(inferred.best, _PROBES[:1]))[0])
        levels = highest, highest - _NEARLY_BEST * (highest - values.min())
        return self._task(
            inferred, 1, reward=reward, levels=levels, provisional=context.pose is None
        )

    def _task(self, inferred: InferredTask, symmetry: int, **rest: Any) -> ObjectTask:
        in_air = bool(inferred.best[2] > self._lower[2] + _SLACK)
        return ObjectTask(*inferred, symmetry, in_air, **rest)


def arm_model(arm: Arm) -> Model:
    """An arm's model with no training, whose B is enough to encode goals and paths for the tool."""
    rng, workspace, size = np.random.default_rng(0), arm.description.workspace, 32
    architecture = Architecture(
        dimension=size, hidden=(1,), step_hidden=(1,), period=0.2, discount=0.99
    )
    references = workspace.sample(8 * size, rng)
    weights = random_layers(layer_sizes(arm, architecture), rng) | {
        "references": references,
        "backward.centres": references[:size],
        "backward.width": np.array(workspace.max_radius / 2),
        "backward.mix": np.eye(size),
    }
    weights = {name: weight.astype(np.float32) for name, weight in weights.items()}
    return Model(arm, architecture, weights, pretrained=False)


def _about_object(
    task: Formula | RewardFunction | RewardSamples,
) -> Formula | RewardFunction | RewardSamples:
    """The task, with a plain position taken for the object's."""
    if isinstance(task, RewardSamples):
        columns = {_RENAMED.get(name, name): column for name, column in task.features.items()}
        return RewardSamples(columns, task.rewards)
    if isinstance(task, RewardFunction) and task.features is None:
        return RewardFunction(partial(_at_object, task), FEATURES[:3])
    return task


def _at_object(task: RewardFunction, features: Values) -> np.ndarray:
    return task.at(_position(features))


def _position(features: Values) -> np.ndarray:
    return np.column_stack([features[name] for name in FEATURES[:3]])


def _spread(reward: NamedReward) -> Values:
    """Fixed values all over the ranges of a reward's features."""
    shares = np.random.default_rng(0).random((len(reward.features), 2048))
    return {
        one.name: one.lower + share * (one.upper - one.lower)
        for one, share in zip(reward.features, shares, strict=True)
    }
