"""From a maker's URDF or MJCF to a robot's YAML file and an MJCF that needs no other file."""
