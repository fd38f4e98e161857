"""Conversion of ROS-shaped messages to plain values."""
