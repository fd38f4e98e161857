"""A base's evaluation suite."""

from zs_robot.kinds.diff_drive.evaluation.suite import MobileSuite as Suite

__all__ = ["Suite"]
