"""An arm's tasks, encoded for its model."""
