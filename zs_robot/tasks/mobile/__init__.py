"""A base's tasks: kept in the odometry's frame, and seen in its own at each tick."""
