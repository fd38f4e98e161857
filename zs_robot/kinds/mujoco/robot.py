"""A MuJoCo robot: its compiled model, its limits, and its features."""

from functools import cached_property
from typing import NamedTuple

import mujoco
import numpy as np

from zs_robot.arrays import Array
from zs_robot.errors import InputError
from zs_robot.kinds.mujoco.config import MujocoConfig
from zs_robot.namespaces import namespace_of
from zs_robot.robots.features import Feature
from zs_robot.robots.robot import Robot

VELOCITIES = ("vx", "vy", "wz")
BODY_FEATURES = {
    "vx": "m/s",
    "vy": "m/s",
    "wz": "rad/s",
    "height": "m",
    "pitch": "rad",
    "roll": "rad",
}
"""The built-in features of a floating base, with their units."""
FLOOR = "floor"
_UP = np.array([0.0, 0, 1])

GO2_HEIGHT, GO2_MASS = 0.324, 15.2
"""In m and kg: the robot from whose size lengths, times and costs are scaled."""


class Readings(NamedTuple):
    """The true state of n simulated robots, of which a driver publishes only a part."""

    positions: Array
    """(n, joints)."""
    velocities: Array
    """(n, joints)."""
    up: Array
    """(n, 3) the world's z axis in the base's frame."""
    gyro: Array
    """(n, 3) the base's angular velocity in its own frame, in rad/s."""
    climb: Array
    """(n,) the base's vertical velocity, in m/s."""
    feet: Array
    """(n, feet, 3) the lowest point of each foot, in the world."""
    knees: Array
    """(n, feet) the height of each foot's last joint."""
    features: Array
    """(n, features) in the order of the YAML."""


class MujocoRobot(Robot):
    """A YAML file and an MJCF, checked against each other."""

    description: MujocoConfig
    config_schema, noun = MujocoConfig, "MuJoCo robot"

    def __init__(self, description: MujocoConfig, mjcf: str) -> None:
        super().__init__(description, mjcf)
        self.joint_names, self.feature_names = [*description.joints], [*description.features]
        self.period = 1 / description.rate
        joints = description.joints.values()
        self.home = np.array([joint.home for joint in joints])
        self.rest = np.array([joint.home if joint.rest is None else joint.rest for joint in joints])
        self.torques = np.array([joint.torque for joint in joints])
        self.speeds = np.array([joint.speed for joint in joints])

        try:
            self.model = model = self.spec().compile()
        except ValueError as error:
            raise InputError(" ".join(str(error).split())) from None
        self.floating = bool(model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE)
        self.joint_ids = ids = np.array([model.joint(name).id for name in self.joint_names])
        self.qpos_rows, self.qvel_rows = model.jnt_qposadr[ids], model.jnt_dofadr[ids]
        ranges = np.where(model.jnt_limited[ids, None], model.jnt_range[ids], [-np.inf, np.inf])
        self.lower, self.upper = ranges.T
        self.foot_ids = np.array([model.geom(name).id for name in description.feet], int)
        self._feature_columns = np.array([self._column_of(name) for name in self.feature_names])
        for pose in (self.home, self.rest):
            for index in np.flatnonzero((pose < self.lower) | (pose > self.upper)):
                raise InputError(f"home or rest is outside the range of {self.joint_names[index]}")
        for name, config in description.features.items():
            if self.floating and name in VELOCITIES and config.neutral != 0:
                raise InputError(f"{name} needs `neutral: 0`, or the robot would never stand still")
        features = {  # with every unit spelled out, for those who read a model's robot.yaml
            name: config.model_copy(update={"unit": self._unit(name)})
            for name, config in description.features.items()
        }
        self.description = description.model_copy(update={"features": features})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MujocoRobot) and self._identity == other._identity

    def __reduce__(self) -> tuple[type, tuple[MujocoConfig, str]]:
        return MujocoRobot, (self.description, self.mjcf)

    def difference_from(self, trained: "MujocoRobot") -> str | None:
        """A model suits another `safety` section, and no other change."""
        ours, theirs = self._identity, trained._identity
        keys = [key for key in ours if ours[key] != theirs[key]]
        return f"a different {', '.join(keys)}: only safety may differ" if keys else None

    @cached_property
    def standing(self) -> mujoco.MjData:
        """The robot at `home`, with its lowest foot on the floor. Do not change it."""
        data = mujoco.MjData(self.model)
        data.qpos[self.qpos_rows] = self.home
        mujoco.mj_forward(self.model, data)
        if self.floating and len(self.foot_ids):
            data.qpos[2] -= (data.geom_xpos[self.foot_ids, 2] - self._foot_radii).min()
            mujoco.mj_forward(self.model, data)
        return data

    @cached_property
    def size(self) -> float:
        """Its standing height, as a multiple of a Go2's. It is 1 for a fixed base."""
        return float(self.standing.qpos[2]) / GO2_HEIGHT if self.floating else 1.0

    def spec(self) -> mujoco.MjSpec:
        """The MJCF with a floor, the driver's servos, and sensors of the feet and knees."""
        description, servo = self.description, self.description.servo
        spec = mujoco.MjSpec.from_string(self.mjcf)
        for element in [*spec.actuators, *spec.keys]:
            spec.delete(element)
        for name, joint in description.joints.items():
            actuator = spec.add_actuator(name=name, target=name)
            actuator.trntype = mujoco.mjtTrn.mjTRN_JOINT
            actuator.set_to_position(kp=servo.kp, kv=servo.kd)
            actuator.ctrllimited, actuator.forcelimited = False, True
            actuator.gear[0], actuator.forcerange = 1, (-joint.torque, joint.torque)
        for name in description.feet:
            foot = spec.geom(name)
            if foot is None or foot.type != mujoco.mjtGeom.mjGEOM_SPHERE:
                raise InputError(f"the foot '{name}' must be a sphere of the MJCF")
            _add_position_sensor(spec, mujoco.mjtObj.mjOBJ_GEOM, name)
            _add_position_sensor(spec, mujoco.mjtObj.mjOBJ_XBODY, foot.parent.name)
        if description.feet and spec.geom(FLOOR) is None:
            floor = spec.worldbody.add_geom(name=FLOOR, type=mujoco.mjtGeom.mjGEOM_PLANE)
            floor.size, floor.contype, floor.conaffinity = (0, 0, 1), 0, 1
            floor.friction[0] = 0  # a contact takes the greater, and so the foot's
        return spec

    @property
    def features(self) -> tuple[Feature, ...]:
        """The quantities that rewards may depend on."""
        return tuple(
            Feature(name, config.unit, *config.range, config.neutral)
            for name, config in self.description.features.items()
        )

    def _unit(self, feature: str) -> str:
        config = self.description.features[feature]
        if config.sensor or config.unit:
            return config.unit
        if feature in self.joint_names:
            slides = self.model.joint(feature).type == mujoco.mjtJoint.mjJNT_SLIDE
            return "m" if slides else "rad"
        return BODY_FEATURES.get(feature, "m")

    def read(self, qpos: Array, qvel: Array, sensors: Array) -> Readings:
        """The readings of a batch of MuJoCo states, as arrays or as tensors."""
        xp, count, feet_count = namespace_of(qpos), len(qpos), len(self.foot_ids)
        positions = qpos[:, xp.constant(self.qpos_rows)]
        velocities = qvel[:, xp.constant(self.qvel_rows)]
        legs = sensors[:, sensors.shape[1] - 6 * feet_count :].reshape(count, feet_count, 6)
        feet = legs[..., :3] - xp.constant(self._foot_radii[:, None] * _UP)
        if self.floating:
            (w, x, y, z), (east, north, climb), gyro = qpos[:, 3:7].T, qvel[:, :3].T, qvel[:, 3:6]
            up = xp.stack(up_of(x, y, z, w), 1)
            yaw = xp.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
            cosine, sine = xp.cos(yaw), xp.sin(yaw)
            planar = cosine * east + sine * north, cosine * north - sine * east
            turn = xp.einsum("ij,ij->i", up, gyro)
            body = xp.stack([*planar, turn, qpos[:, 2], *pitch_and_roll(up)], 1)
        else:
            body = xp.zeros((count, len(BODY_FEATURES)))
            up, gyro, climb = body[:, :3] + xp.constant(_UP), body[:, :3], body[:, 0]
        known = xp.concatenate([body, feet[..., 2], positions, sensors], 1)
        features = known[:, xp.constant(self._feature_columns)]
        return Readings(positions, velocities, up, gyro, climb, feet, legs[..., 5], features)

    def limit_targets(self, targets: Array, previous: Array) -> Array:
        """Joint targets within the ranges, and within one period's travel of the previous ones."""
        constant = namespace_of(targets).constant
        step, lower, upper = map(constant, (self.speeds * self.period, self.lower, self.upper))
        return targets.clip(previous - step, previous + step).clip(lower, upper)

    @property
    def _identity(self) -> dict[str, str]:
        """All that training depends on. It is text, so that the order of joints counts."""
        settings = self.description.model_dump(mode="json", exclude={"mjcf", "safety"})
        return {key: repr(value) for key, value in settings.items()} | {"mjcf": self.mjcf}

    @cached_property
    def _foot_radii(self) -> np.ndarray:
        return self.model.geom_size[self.foot_ids, 0]

    def _column_of(self, feature: str) -> int:
        """A feature's column among all that `read` works out."""
        config, feet = self.description.features[feature], self.description.feet
        built_in = [*BODY_FEATURES, *(f"{foot}_height" for foot in feet), *self.joint_names]
        if config.sensor:
            try:
                sensor = self.model.sensor(config.sensor)
            except KeyError:
                raise InputError(f"{feature}: the MJCF has no sensor '{config.sensor}'") from None
            if config.index >= sensor.dim[0]:
                raise InputError(f"{feature}: '{config.sensor}' has {sensor.dim[0]} outputs")
            return len(built_in) + int(sensor.adr[0]) + config.index
        valid = built_in if self.floating else built_in[len(BODY_FEATURES) :]
        if feature not in valid:
            raise InputError(f"{feature} needs a `sensor`: only {', '.join(valid)} are built in")
        return built_in.index(feature)


ROBOT = MujocoRobot


def up_in_frame(quaternions: np.ndarray) -> np.ndarray:
    """The world's z axis (..., 3) in frames with these orientations (x, y, z, w). Yaw drops out."""
    return np.array(up_of(*quaternions.T)).T


def up_of(x: Array, y: Array, z: Array, w: Array) -> tuple[Array, Array, Array]:
    """As `up_in_frame`, by components, which may be plain numbers."""
    return 2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)


def pitch_and_roll(up: Array) -> tuple[Array, Array]:
    """The angles (n,) of REP 103, in rad, of frames in which the world's z axis is `up` (n, 3)."""
    xp = namespace_of(up)
    return -xp.arcsin(up[:, 0].clip(-1, 1)), xp.arctan2(up[:, 1], up[:, 2])


def _add_position_sensor(spec: mujoco.MjSpec, kind: mujoco.mjtObj, name: str) -> None:
    spec.add_sensor(type=mujoco.mjtSensor.mjSENS_FRAMEPOS, objtype=kind, objname=name)
