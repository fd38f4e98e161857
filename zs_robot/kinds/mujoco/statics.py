"""The height of a robot at rest, and the joint targets that bear its weight."""

import mujoco
import numpy as np

from zs_robot.kinds.mujoco.robot import MujocoRobot


class Statics:
    """Kinematics and gravity of the nominal model, on a level floor."""

    def __init__(self, robot: MujocoRobot) -> None:
        self._robot, self._data = robot, mujoco.MjData(robot.model)
        if robot.floating:
            self._data.qpos[:7] = 0, 0, 0, 1, 0, 0, 0
        self._qpos, self._centres = self._data.qpos, self._data.geom_xpos
        self._feet = [
            (foot, float(robot.model.geom_size[foot, 0])) for foot in robot.foot_ids.tolist()
        ]
        self._standing_height = float(robot.standing.qpos[:3][-1])

    def height(self, positions: list[float], up: list[float]) -> float:
        """The base's height over its lowest foot, as a share of that at `home`."""
        self._qpos[self._robot.qpos_rows] = positions
        mujoco.mj_kinematics(self._robot.model, self._data)
        heights = self._centres.dot(up).tolist()
        return max(radius - heights[foot] for foot, radius in self._feet) / self._standing_height

    def holding_targets(self, positions: np.ndarray) -> np.ndarray:
        """The targets at which the servos hold these positions, with any feet on the floor."""
        robot, model, data = self._robot, self._robot.model, self._data
        data.qpos[robot.qpos_rows] = positions
        mujoco.mj_forward(model, data)
        torques = data.qfrc_bias.copy()
        if robot.floating and len(robot.foot_ids):
            jacobians = np.zeros((len(robot.foot_ids), 3, model.nv))
            for foot, jacobian in zip(robot.foot_ids, jacobians, strict=True):
                mujoco.mj_jacGeom(model, data, jacobian, None, foot)
            lifts = jacobians[:, 2].T
            torques -= lifts @ np.linalg.lstsq(lifts[:6], torques[:6], rcond=1e-3)[0]
        torques = torques[robot.qvel_rows].clip(-robot.torques, robot.torques)
        return positions + torques / robot.description.servo.kp
