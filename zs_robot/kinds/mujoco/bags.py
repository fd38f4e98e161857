"""A MuJoCo robot's features in a rosbag2 recording of `joint_states` and `imu`."""

from pathlib import Path

import mujoco
import numpy as np
from scipy import ndimage

from zs_robot.errors import InputError
from zs_robot.kinds.mujoco.robot import MujocoRobot
from zs_robot.robots import recordings as bag
from zs_robot.robots.joint_recordings import recorded_joints
from zs_robot.robots.recordings import Recorded, Series

_IMU = "sensor_msgs/msg/Imu"
_INTERVAL = 0.04  # s over which a velocity is measured
_SMOOTHING = 11  # states, 20 ms apart: their median hides the feet's landings and the flights
_BEYOND = 0.15  # of a feature's range: a robot that is so far outside it is lying, or has fallen
_LEAST_STATES = 50


def read_features(path: Path, robot: MujocoRobot, state_topic: str | None = None) -> np.ndarray:
    """The features (n, features) of the recorded states that lie in the robot's ranges.

    A floating base's height and velocity are those for which its lowest foot stands on the floor.
    """
    if robot.floating and not robot.description.feet:
        raise InputError("a recording cannot tell the motion of a floating base that has no feet")
    extents = np.maximum(-robot.lower, robot.upper)
    joints = recorded_joints(path, robot.joint_names, extents, state_topic)
    series = joints.series + (_orientations(path, joints) if robot.floating else [])
    times = bag.starts(joints.series[0], _INTERVAL)
    pairs = np.stack([bag.sampled(series, times + offset) for offset in (0, _INTERVAL)], 1)
    pairs = pairs[np.isfinite(pairs).all((1, 2))]
    features = _features(robot, pairs) if len(pairs) else np.empty((0, len(robot.features)))
    lower, upper = np.array([(feature.lower, feature.upper) for feature in robot.features]).T
    inside = np.abs(features - features.clip(lower, upper)) <= _BEYOND * (upper - lower)
    features = features[inside.all(1)]
    if len(features) < _LEAST_STATES:
        raise InputError(f"{path} holds less than 1 s of states within the features' ranges")
    return features


def _orientations(path: Path, joints: Recorded) -> list[Series]:
    """The w, x, y and z of the IMU's quaternion, on the joints' clock and without flips of sign."""
    topics = [
        one for one in bag.find_topics(path, [_IMU], "", None) if bag.related(one, joints.topic)
    ]
    topics = [topic for topic in topics if topic.endswith("/imu")] or topics
    rows: dict[str, list[tuple[float, ...]]] = {}
    for message in bag.messages(path, [_IMU], topics):
        quaternion = [getattr(message.content.orientation, axis) for axis in "wxyz"]
        if (
            message.content.orientation_covariance[0] >= 0
            and 0.9 < np.linalg.norm(quaternion) < 1.1
        ):
            rows.setdefault(message.topic, []).append((message.arrival, message.stamp, *quaternion))
    if len(rows) != 1:
        found = ", ".join(rows) or "none"
        raise InputError(f"{path} must have one imu topic with orientations, and has: {found}")
    table = np.array(*rows.values())
    times, quaternions = joints.timeline.place(table[:, 0], table[:, 1]), table[:, 2:]
    quaternions[1:] *= np.where((quaternions[1:] * quaternions[:-1]).sum(1) < 0, -1, 1).cumprod()[
        :, None
    ]
    return [list(zip(times, column, strict=True)) for column in quaternions.T]


def _features(robot: MujocoRobot, pairs: np.ndarray) -> np.ndarray:
    """The features for pairs (n, 2, joints and any quaternion) of states `_INTERVAL` apart."""
    model, data, count = robot.model, mujoco.MjData(robot.model), len(robot.home)
    qpos, qvel = np.tile(model.qpos0, (len(pairs), 2, 1)), np.zeros((len(pairs), model.nv))
    qpos[..., robot.qpos_rows] = pairs[..., :count]
    if robot.floating:
        qpos[..., 3:7] = pairs[..., count:] / np.linalg.norm(pairs[..., count:], axis=2)[..., None]
        soles = np.zeros((len(pairs), 2, len(robot.foot_ids), 3))
        for index in np.ndindex(qpos.shape[:2]):
            data.qpos = qpos[index]
            mujoco.mj_kinematics(model, data)
            soles[index] = data.geom_xpos[robot.foot_ids]
        soles[..., 2] -= model.geom_size[robot.foot_ids, 0]
        qpos[..., :3] -= soles[np.arange(len(pairs)), :, soles[..., 2].sum(1).argmin(1)]
    for velocity, (before, after) in zip(qvel, qpos, strict=True):
        mujoco.mj_differentiatePos(model, velocity, _INTERVAL, before, after)
    if robot.floating:
        qvel[:, :3] = ndimage.median_filter(qvel[:, :3], (_SMOOTHING, 1))
    sensors = np.zeros((len(pairs), model.nsensordata))
    for row in range(len(pairs)):
        data.qpos, data.qvel = qpos[row, 0], qvel[row]
        data.ctrl = pairs[row, 0, :count]
        mujoco.mj_forward(model, data)
        sensors[row] = data.sensordata
    return robot.read(qpos[:, 0], qvel, sensors).features
