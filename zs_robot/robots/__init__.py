"""A robot's description: observation, task space, command and limits."""
