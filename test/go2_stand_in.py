"""A stand-in for a Go2's firmware. It shares no code or table with the bridge."""

import copy
import ctypes
from ctypes import c_float, c_uint8, c_uint16, c_uint32
from types import SimpleNamespace

import mujoco
import numpy as np

LEG_OFFSETS = {"FR": 0, "FL": 3, "RR": 6, "RL": 9}
PART_OFFSETS = {"hip": 0, "thigh": 1, "calf": 2}


def slot_of(joint):
    leg, part, _ = joint.split("_")
    return LEG_OFFSETS[leg] + PART_OFFSETS[part]


class MotorCmd(ctypes.Structure):
    _fields_ = (
        ("mode", c_uint8),
        *((name, c_float) for name in ("q", "dq", "tau", "kp", "kd")),
        ("reserve", c_uint32 * 3),
    )


class LowCmd(ctypes.Structure):
    """The C struct, padded by ctypes. Its fields are those of the ROS message."""

    _fields_ = (
        ("head", c_uint8 * 2),
        ("level_flag", c_uint8),
        ("frame_reserve", c_uint8),
        ("sn", c_uint32 * 2),
        ("version", c_uint32 * 2),
        ("bandwidth", c_uint16),
        ("motor_cmd", MotorCmd * 20),
        ("bms_cmd", c_uint8 * 4),
        ("wireless_remote", c_uint8 * 40),
        ("led", c_uint8 * 12),
        ("fan", c_uint8 * 2),
        ("gpio", c_uint8),
        ("reserve", c_uint32),
        ("crc", c_uint32),
    )


def bitwise_crc(words):
    register = 0xFFFFFFFF
    for word in words:
        for place in reversed(range(32)):
            feedback = (register >> 31) ^ (word >> place & 1)
            register = (register << 1 & 0xFFFFFFFF) ^ (0x04C11DB7 if feedback else 0)
    return register


class StandIn:
    """A Go2 in the pose of `data`, which takes only well-formed `LowCmd`s and keeps the last."""

    def __init__(self, robot):
        self.model = copy.copy(robot.model)
        self.model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_ACTUATION
        self.model.opt.timestep = 0.002
        self.data = mujoco.MjData(self.model)
        names = sorted(robot.joint_names, key=slot_of)
        self._joints = [self.data.joint(name) for name in names]
        self.data.qpos = robot.standing.qpos
        self.temperatures, self.command = [30] * 12, None

    def receive(self, lowcmd):
        if self.command is not None and bytes(lowcmd) == bytes(self.command):
            return
        assert ctypes.sizeof(lowcmd) == 812
        assert lowcmd.crc == bitwise_crc(np.frombuffer(bytes(lowcmd), "<u4")[:-1].tolist())
        assert (*lowcmd.head, lowcmd.level_flag) == (0xFE, 0xEF, 0xFF)
        assert all(motor.mode == 1 for motor in lowcmd.motor_cmd)
        assert all(motor.dq == 0 for motor in lowcmd.motor_cmd[:12])
        for motor in lowcmd.motor_cmd[12:]:
            assert (motor.q, motor.dq) == (np.float32(2.146e9), 16000)
            assert motor.kp == motor.kd == motor.tau == 0
        self.command = LowCmd.from_buffer_copy(lowcmd)

    def simulate(self, seconds):
        """Run the motors on the last command."""
        motors = (self.command or LowCmd()).motor_cmd
        for _ in range(round(seconds / self.model.opt.timestep)):
            for joint, motor in zip(self._joints, motors, strict=False):
                spring = motor.kp * (motor.q - joint.qpos[0])
                joint.qfrc_applied = spring + motor.kd * (motor.dq - joint.qvel[0]) + motor.tau
            mujoco.mj_step(self.model, self.data)

    def motor(self, joint):
        return self.command.motor_cmd[slot_of(joint)]

    def lowstate(self):
        motors = [
            SimpleNamespace(q=joint.qpos[0], dq=joint.qvel[0], tau_est=0.0, temperature=degrees)
            for joint, degrees in zip(self._joints, self.temperatures, strict=True)
        ]
        motors += [SimpleNamespace(q=0.0, dq=0.0, tau_est=0.0, temperature=0)] * 8
        imu = SimpleNamespace(
            quaternion=self.data.qpos[3:7].astype(np.float32),  # MuJoCo's is w, x, y, z too
            gyroscope=self.data.qvel[3:6].astype(np.float32),
            accelerometer=np.float32([0, 0, 9.81]),
        )
        return SimpleNamespace(motor_state=motors, imu_state=imu)
