"""An arm's ROS interface: its ros2_control driver, and the checks of `doctor`."""
