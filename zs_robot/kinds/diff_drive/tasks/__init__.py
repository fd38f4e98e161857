"""A base's tasks: kept in the odometry's frame, and encoded in its own at each tick."""
