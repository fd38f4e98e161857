"""Conversion of ROS-shaped messages to plain values. Nothing here imports rclpy."""
