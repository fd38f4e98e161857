"""On-policy FB over a few features, for robots of the kind `mujoco` and for environments."""
