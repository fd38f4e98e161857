"""An arm's tasks: from goals, paths and rewards to setpoints in its workspace."""
