"""The contents of unitree_go's `LowCmd` and `LowState`: motor order, quaternion order and CRC."""

import struct
import zlib
from typing import Any, NamedTuple

import numpy as np

MOTORS = tuple(
    f"{leg}_{part}_joint" for leg in ("FR", "FL", "RR", "RL") for part in ("hip", "thigh", "calf")
)
"""The joints in the order of the messages, which is not the order of the robot's description."""

_HEAD, _LOW_LEVEL, _SERVO_MODE = (0xFE, 0xEF), 0xFF, 1
_SLOTS = 20
_UNUSED_SLOT = (2.146e9, 16000.0, 0.0, 0.0, 0.0)  # the q and dq that mean "no target"
_C_STRUCT = struct.Struct("<3B21x" + "B3x5f12x" * _SLOTS + "64x")
"""`LowCmd` as a C compiler pads it, up to its last field, the CRC. What we leave zero is `x`."""
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class MotorCommand(NamedTuple):
    """A command for the motors: torque = kp·(position target − position) − kd·velocity + effort."""

    positions: np.ndarray
    """In rad, in the order of `MOTORS`."""
    efforts: np.ndarray
    """In N·m."""
    kp: float
    kd: float


class RobotState(NamedTuple):
    """What the robot measures, in SI units. The motors are in the order of `MOTORS`."""

    positions: np.ndarray
    velocities: np.ndarray
    efforts: np.ndarray
    temperatures: np.ndarray
    """In °C."""
    orientation: np.ndarray
    """The quaternion x, y, z, w."""
    angular_velocity: np.ndarray
    linear_acceleration: np.ndarray


def read_lowstate(message: Any) -> RobotState:
    """The state in a `LowState`, whose quaternion is w, x, y, z."""
    motors, imu = message.motor_state[: len(MOTORS)], message.imu_state
    positions, velocities, efforts, temperatures = np.array(
        [(motor.q, motor.dq, motor.tau_est, motor.temperature) for motor in motors]
    ).T
    return RobotState(
        positions,
        velocities,
        efforts,
        temperatures,
        np.array(imu.quaternion, float)[[1, 2, 3, 0]],
        np.array(imu.gyroscope, float),
        np.array(imu.accelerometer, float),
    )


def write_lowcmd(command: MotorCommand, message: Any) -> None:
    """Put a command and its CRC into a `LowCmd` whose other fields are zero."""
    targets = zip(command.positions.tolist(), command.efforts.tolist(), strict=True)
    slots = [(q, 0.0, tau, command.kp, command.kd) for q, tau in targets]
    slots += [_UNUSED_SLOT] * (_SLOTS - len(slots))
    message.head, message.level_flag = _HEAD, _LOW_LEVEL
    fields: list[float] = [*_HEAD, _LOW_LEVEL]
    for motor, slot in zip(message.motor_cmd, slots, strict=True):
        motor.mode = _SERVO_MODE
        motor.q, motor.dq, motor.tau, motor.kp, motor.kd = slot
        fields += (_SERVO_MODE, *slot)
    message.crc = _crc(_C_STRUCT.pack(*fields))


def _crc(packed: bytes) -> int:
    """CRC-32/MPEG-2 of little-endian 32-bit words, each taken from its highest bit down.

    zlib has the same polynomial, but takes the lowest bit first and inverts its result.
    """
    big_endian = np.frombuffer(packed, np.uint32).byteswap().tobytes()
    mirrored = zlib.crc32(big_endian.translate(_MIRRORED)) ^ 0xFFFFFFFF
    return int.from_bytes(mirrored.to_bytes(4, "little").translate(_MIRRORED), "big")
