"""An arm with a two-finger gripper, which pushes, picks and places one rigid object."""
