"""An arm's evaluation suite."""
