"""Successor features over random features."""

from zs_robot.fb.methods.method import Method


class Random(Method):
    """No loss: the features stay as they began."""
