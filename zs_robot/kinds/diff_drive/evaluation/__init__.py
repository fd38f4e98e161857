"""A base's evaluation suite."""
