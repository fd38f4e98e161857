"""The ways to give a task. One is in hand at a time."""
