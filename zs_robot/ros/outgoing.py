"""Tasks and obstacles, as the messages that carry them."""

import array
from collections.abc import Iterable
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, PointStamped, Pose, PoseStamped, Quaternion, Vector3
from nav_msgs.msg import Path as PathMessage
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import ColorRGBA, Header, String
from visualization_msgs.msg import Marker, MarkerArray

from zs_robot.robots.obstacles import Obstacle
from zs_robot.ros import topics
from zs_robot.ros.messages.task_messages import FIELDS
from zs_robot.tasks.formula import Formula
from zs_robot.tasks.task_file import Sendable
from zs_robot.tasks.types import Goal, Imitate, Overlay, Path, RewardSamples, Samples

_MARKER_TYPES = {"box": Marker.CUBE, "sphere": Marker.SPHERE, "cylinder": Marker.CYLINDER}


def task_message(task: Sendable | Samples) -> tuple[str, Any]:
    """The topic of a task or an overlay, and its message."""
    if isinstance(task, Formula):
        return topics.REWARD_FORMULA, String(data=task.text)
    if isinstance(task, Imitate):
        return topics.IMITATE, String(data=task.name)
    if isinstance(task, Path):
        return topics.PATH, path_message(task)
    if isinstance(task, Samples):
        topic = topics.REWARD_OVERLAY if isinstance(task, Overlay) else topics.REWARD_SAMPLES
        return topic, cloud_message(task)
    pose, of_tool = _pose(task.position, task.orientation), isinstance(task, Goal)
    if task.orientation is None:
        topic = topics.GOAL_POINT if of_tool else topics.OBJECT_GOAL_POINT
        return topic, PointStamped(point=pose.position)
    return topics.GOAL_POSE if of_tool else topics.OBJECT_GOAL, PoseStamped(pose=pose)


def path_message(path: Path) -> PathMessage:
    """A path, as a nav_msgs/Path. Its speed is a parameter of the runtime."""
    header, turns = Header(), [Quaternion()] * len(path.positions)  # shared, which is quicker
    if path.orientations is not None:
        turns = [Quaternion(x=x, y=y, z=z, w=w) for x, y, z, w in path.orientations.tolist()]
    poses = [
        PoseStamped(header=header, pose=Pose(position=Point(x=x, y=y, z=z), orientation=turn))
        for (x, y, z), turn in zip(path.positions.tolist(), turns, strict=True)
    ]
    return PathMessage(poses=poses)


def cloud_message(samples: Samples, dtype: type[np.floating] = np.float64) -> PointCloud2:
    """Samples as a message. Single precision would lose small differences of large rewards."""
    names: tuple[str, ...]
    if isinstance(samples, RewardSamples):
        names, columns = (*samples.features, "reward"), list(samples.features.values())
    else:
        names, columns = FIELDS, [samples.positions]
    table = np.column_stack([*columns, samples.rewards]).astype(dtype)
    datatype = {4: PointField.FLOAT32, 8: PointField.FLOAT64}[table.itemsize]
    fields = [
        PointField(name=name, offset=table.itemsize * index, datatype=datatype, count=1)
        for index, name in enumerate(names)
    ]
    return PointCloud2(
        height=1,
        width=len(table),
        fields=fields,
        point_step=table.itemsize * len(names),
        row_step=table.nbytes,
        data=array.array("B", table.tobytes()),
    )


def obstacle_marker(obstacle: Obstacle, frame: str, action: int = Marker.ADD) -> Marker:
    """An obstacle as a Marker. Its name must have the form `ns/id`."""
    namespace, _, number = obstacle.name.rpartition("/")
    return Marker(
        header=Header(frame_id=frame),
        ns=namespace,
        id=int(number),
        type=_MARKER_TYPES[obstacle.shape],
        action=action,
        pose=_pose(obstacle.position, obstacle.orientation),
        scale=Vector3(**dict(zip("xyz", obstacle.size, strict=True))),
        color=ColorRGBA(r=0.95, g=0.6, b=0.25, a=0.8),
    )


def held_obstacles(obstacles: Iterable[Obstacle], frame: str) -> MarkerArray:
    """A MarkerArray that replaces all earlier markers with these obstacles."""
    markers = [obstacle_marker(obstacle, frame) for obstacle in obstacles]
    return MarkerArray(markers=[Marker(action=Marker.DELETEALL), *markers])


def assign(vector: Any, values: Iterable[float]) -> None:
    """Set the x, y and z of a Point or a Vector3, or the x, y, z and w of a Quaternion."""
    for axis, value in zip("xyzw", values, strict=False):
        setattr(vector, axis, float(value))


def _pose(position: Iterable[float], orientation: Iterable[float] | None = None) -> Pose:
    pose = Pose()
    assign(pose.position, position)
    assign(pose.orientation, () if orientation is None else orientation)
    return pose
