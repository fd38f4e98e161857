"""MuJoCo stepping."""
