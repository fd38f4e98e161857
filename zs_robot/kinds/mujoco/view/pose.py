"""The robot's pose and features, estimated from `joint_states`, `imu` and `odom`."""

import math
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from zs_robot.console.subscribers import Subscribers
from zs_robot.kinds.mujoco.robot import FLOOR, MujocoRobot

_TIMEOUT = 1.0  # s, after which a topic counts as absent
_SINKING, _FLIGHT = 0.03, 0.15  # m at a Go2's size: how far from the floor odom's z is believed
_FAR = 10.0  # m


class PoseEstimator:
    """MuJoCo data that follow the driver's topics. Times are steady-clock seconds.

    The tilt is the IMU's. The place, the heading and the linear velocity are odometry's. Without
    odometry, or if its height would sink or lift the robot, the robot rests on the floor.
    """

    def __init__(self, robot: MujocoRobot, joint_names: Sequence[str]) -> None:
        self._robot, model = robot, robot.model
        self.data = mujoco.MjData(model)
        self._joints = {name: index for index, name in enumerate(joint_names)}
        self._joint_times = np.full(len(joint_names), -math.inf)
        self._imu: tuple[Rotation, np.ndarray] | None = None
        self._odometry: tuple[Rotation, np.ndarray, np.ndarray, np.ndarray] | None = None
        self._imu_time = self._odometry_time = -math.inf
        self._floor = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_GEOM, FLOOR)
        solid = (model.geom_contype | model.geom_conaffinity).astype(bool)
        self._solids = np.flatnonzero(solid & (model.geom_bodyid > 0))
        self.data.qpos[robot.qpos_rows] = robot.rest
        self._place_base()

    def update(self, subscribers: Subscribers, now: float) -> None:
        """Take the messages that have come. Values that are not finite are skipped."""
        while subscribers.joint_states:
            self._take_joints(subscribers.joint_states.popleft(), now)
        while subscribers.imu:
            imu = subscribers.imu.popleft()
            turn, gyro = _rotation(imu.orientation), _vector(imu.angular_velocity)
            if turn is not None and _is_sound(gyro):
                self._imu, self._imu_time = (turn, gyro), now
        while subscribers.odometry:
            odometry = subscribers.odometry.popleft()
            pose, twist = odometry.pose.pose, odometry.twist.twist
            position, linear, angular = map(_vector, (pose.position, twist.linear, twist.angular))
            turn = _rotation(pose.orientation)
            if turn is not None and _is_sound([position, linear, angular]):
                self._odometry, self._odometry_time = (turn, position, linear, angular), now
        if now > self._odometry_time + _TIMEOUT:
            self._odometry = None
        if now > self._imu_time + _TIMEOUT:
            self._imu = None
        self._place_base()

    def features(self, now: float) -> np.ndarray:
        """Each feature's value, or NaN if no fresh message tells it."""
        robot, data = self._robot, self.data
        blind = robot.floating and not (self._imu or self._odometry)
        if blind or now > self._joint_times.min() + _TIMEOUT:
            return np.full(len(robot.feature_names), np.nan)
        data.ctrl[:] = data.qpos[robot.qpos_rows]
        mujoco.mj_forward(robot.model, data)
        values = robot.read(data.qpos[None], data.qvel[None], data.sensordata[None]).features[0]
        if robot.floating and not self._odometry:
            values[np.isin(robot.feature_names, ("vx", "vy"))] = np.nan
        return values

    def _take_joints(self, message: Any, now: float) -> None:
        if len(message.position) != len(message.name):
            return
        speeds = list(message.velocity)
        speeds = speeds if len(speeds) == len(message.name) else [0.0] * len(message.name)
        for name, position, speed in zip(message.name, message.position, speeds, strict=True):
            if (index := self._joints.get(name)) is not None and _is_sound([position, speed]):
                self.data.qpos[self._robot.qpos_rows[index]] = position
                self.data.qvel[self._robot.qvel_rows[index]] = speed
                self._joint_times[index] = now

    def _place_base(self) -> None:
        robot, data = self._robot, self.data
        if robot.floating:
            turn, height = None, math.nan
            if self._odometry:
                turn, position, linear, data.qvel[3:6] = self._odometry
                data.qpos[:3], data.qvel[:3], height = position, turn.apply(linear), position[2]
            if self._imu:
                tilt, data.qvel[3:6] = self._imu
                yaw = 0.0 if turn is None else _yaw(turn) - _yaw(tilt)
                turn = Rotation.from_rotvec([0, 0, yaw]) * tilt
            if turn is not None:
                data.qpos[3:7] = np.roll(turn.as_quat(), 1)
            if self._floor >= 0:
                resting = self._resting_height()
                believed = -_SINKING < (height - resting) / robot.size < _FLIGHT
                data.qpos[2] = height if believed else resting
        mujoco.mj_kinematics(robot.model, data)

    def _resting_height(self) -> float:
        """The base's height at which the robot's lowest part touches the floor."""
        model, data = self._robot.model, self.data
        data.qpos[2] = lifted = 4 * self._robot.size
        mujoco.mj_kinematics(model, data)
        far = _FAR * self._robot.size
        gaps = (
            mujoco.mj_geomDistance(model, data, self._floor, g, far, None) for g in self._solids
        )
        return float(lifted - min(gaps))


def _vector(message: Any) -> np.ndarray:
    return np.array([message.x, message.y, message.z])


def _rotation(message: Any) -> Rotation | None:
    """A Quaternion message's rotation, or None if its length is not about 1."""
    quaternion = [message.x, message.y, message.z, message.w]
    return Rotation.from_quat(quaternion) if 0.9 < math.hypot(*quaternion) < 1.1 else None


def _yaw(rotation: Rotation) -> float:
    x, y, _ = rotation.apply([1, 0, 0])
    return math.atan2(y, x)


def _is_sound(values: Any) -> bool:
    """Whether all values are finite, and small enough for MuJoCo."""
    return bool((np.abs(values) < 1e7).all())
