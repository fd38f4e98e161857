"""A MuJoCo robot's evaluation suite."""

from zs_robot.kinds.mujoco.evaluation.suite import MujocoSuite as Suite

__all__ = ["Suite"]
