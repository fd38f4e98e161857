"""The height of a robot at rest, and the joint targets that bear its weight."""

import mujoco
import numpy as np

from zs_robot.kinds.mujoco.robot import MujocoRobot


class Statics:
    """Kinematics and gravity of the nominal model, on a level floor."""

    def __init__(self, robot: MujocoRobot) -> None:
        self._robot, self._data = robot, mujoco.MjData(robot.model)

    def height(self, positions: np.ndarray, up: np.ndarray) -> float:
        """The base's height over its lowest foot, as a share of that at `home`."""
        robot, data = self._robot, self._data
        data.qpos[robot.qpos_rows], data.qpos[:7] = positions, (0, 0, 0, 1, 0, 0, 0)
        mujoco.mj_kinematics(robot.model, data)
        soles = data.geom_xpos[robot.foot_ids] @ up - robot.model.geom_size[robot.foot_ids, 0]
        return float(-soles.min() / robot.standing.qpos[2])

    def holding_targets(self, positions: np.ndarray) -> np.ndarray:
        """The targets at which the servos hold these positions, with any feet on the floor."""
        robot, model, data = self._robot, self._robot.model, self._data
        data.qpos[:] = model.qpos0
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
