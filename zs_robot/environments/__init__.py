"""MuJoCo stepping; Gymnasium and grid worlds."""
