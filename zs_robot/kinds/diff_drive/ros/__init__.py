"""A base's ROS interface: its driver, its watchdog, and the checks of `doctor`."""
