"""Messages to tasks in the base frame. `placement` is that of the message's own frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zs_robot.errors import InputError
from zs_robot.robots.features import OBJECT_POSITION, POSITION
from zs_robot.ros.messages.frames import UNMOVED, Placement
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.types import Goal, ObjectGoal, Overlay, RewardSamples, check_sample_count
from zs_robot.values import as_vector

FIELDS = (*POSITION, "reward")
_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), 1))  # of PointField
_AXIS, _YAWS = ("axis_x", "axis_y", "axis_z"), ("yaw", "object_yaw")
_LEVEL = 0.9999  # the least cosine between the z axes of two frames that count as level


def goal_from_point(message: Any, placement: Placement) -> Goal:
    """The goal in a PointStamped."""
    return Goal(position_of(message.point, placement, "the goal"))


def goal_from_pose(message: Any, placement: Placement) -> Goal:
    """The goal in a PoseStamped."""
    position = position_of(message.pose.position, placement, "the goal")
    return Goal(position, placement.quaternion(message.pose.orientation, "the goal"))


def object_goal_from_point(message: Any, placement: Placement) -> ObjectGoal:
    """The object's goal in a PointStamped, which leaves its orientation free."""
    return ObjectGoal(position_of(message.point, placement, "the object's goal"))


def object_goal_from_pose(message: Any, placement: Placement) -> ObjectGoal:
    """The object's goal in a PoseStamped."""
    pose, what = message.pose, "the object's goal"
    position = position_of(pose.position, placement, what)
    return ObjectGoal(position, placement.quaternion(pose.orientation, what))


def formula_from_string(message: Any, _: Placement) -> Formula:
    """The formula in a String."""
    return Formula(message.data)


def samples_from_cloud(
    message: Any, placement: Placement, features: Sequence[str] = POSITION
) -> RewardSamples:
    """The samples in a PointCloud2, whose fields are `reward` and any of the robot's `features`.

    A cloud with the robot's whole position may have more fields, such as a sensor's `intensity`.
    In any other an unknown field is refused, since it may be a mistyped feature.
    """
    present = [field.name for field in message.fields]
    names = [name for name in features if name in present]
    position = [axis for axis in POSITION if axis in features]
    if "z" in (*features, *present) and position and position in (names, list(features)):
        table = read_cloud(message)
        return RewardSamples(placement.points(table[:, :3]), table[:, 3])
    *columns, rewards = read_cloud(message, (*names, "reward")).T
    if not len(rewards):
        raise InputError("the samples are empty")
    unknown = [name for name in present if name not in (*features, *FIELDS)]
    if not names or (unknown and not (position and set(position) <= set(names))):
        cause = f"field '{unknown[0]}' is no feature" if unknown else "fields name no feature"
        raise InputError(f"the cloud's {cause}: the robot has {', '.join(features)}")
    values = dict(zip(names, columns, strict=True))
    if placement.differs_from(UNMOVED):
        values |= _transformed(values, placement, features)
    return RewardSamples(values, rewards)


def overlay_from_cloud(message: Any, placement: Placement) -> Overlay:
    """The overlay in a PointCloud2, which may be empty."""
    table = read_cloud(message)
    return Overlay(placement.points(table[:, :3]), table[:, 3])


def position_of(point: Any, placement: Placement, what: str) -> np.ndarray:
    """A Point message, in the base frame."""
    return placement.points(as_vector([point.x, point.y, point.z], what))


def read_cloud(cloud: Any, names: Sequence[str] = FIELDS) -> np.ndarray:
    """The named fields (n, len(names)) of a PointCloud2, whatever the cloud's layout and types."""
    check_sample_count(cloud.width * cloud.height)
    if cloud.width * cloud.height == 0:
        return np.empty((0, len(names)))
    fields = {field.name: field for field in cloud.fields}
    for name in names:
        if name not in fields:
            present = ", ".join(fields) or "none"
            raise InputError(f"the cloud has no field '{name}' (its fields: {present})")
    return np.stack([_column(cloud, fields[name]).ravel() for name in names], axis=1, dtype=float)


def _transformed(
    values: dict[str, np.ndarray], placement: Placement, features: Sequence[str]
) -> dict[str, np.ndarray]:
    """Those of the sampled features that depend on their frame, in the base frame."""
    moved: dict[str, np.ndarray] = {}
    turn = placement._replace(origin=np.zeros(3))
    for names, frame in ((POSITION, placement), (OBJECT_POSITION, placement), (_AXIS, turn)):
        if given := [name for name in names if name in values]:
            if missing := [name for name in names if name in features and name not in given]:
                raise InputError(f"a cloud in another frame needs the field '{missing[0]}' too")
            zeros = np.zeros_like(values[given[0]])
            table = frame.points(np.column_stack([values.get(name, zeros) for name in names]))
            moved |= {name: table[:, names.index(name)] for name in given}
    for name in values.keys() & {*_YAWS, "tilt"}:
        if placement.rotation[2, 2] < _LEVEL:
            raise InputError(f"a cloud with the field '{name}' needs a frame whose z axis is up")
        if name in _YAWS:
            moved[name] = np.angle(np.exp(1j * values[name]) * complex(*placement.rotation[:2, 0]))
    return moved


def _column(cloud: Any, field: Any) -> np.ndarray:
    if field.datatype not in _TYPES:
        raise InputError(f"the cloud's field '{field.name}' has the unknown type {field.datatype}")
    dtype = np.dtype((">" if cloud.is_bigendian else "<") + _TYPES[field.datatype])
    row = cloud.width * cloud.point_step
    row_step = max(row, cloud.row_step)
    if field.offset + dtype.itemsize > cloud.point_step:
        raise InputError(f"the cloud's field '{field.name}' does not fit in its point_step")
    if len(cloud.data) < (cloud.height - 1) * row_step + row:
        raise InputError("the cloud's data is shorter than its width, height and point_step say")
    shape, strides = (cloud.height, cloud.width), (row_step, cloud.point_step)
    return np.ndarray(shape, dtype, cloud.data, field.offset, strides)
