"""An arm's evaluation suite."""

from zs_robot.kinds.arm.evaluation.suite import ArmSuite as Suite

__all__ = ["Suite"]
