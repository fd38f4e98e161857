"""ROS-shaped messages to plain values."""
