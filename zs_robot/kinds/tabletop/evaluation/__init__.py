"""A tabletop robot's evaluation suite."""

from zs_robot.kinds.tabletop.evaluation.suite import TabletopSuite as Suite

__all__ = ["Suite"]
