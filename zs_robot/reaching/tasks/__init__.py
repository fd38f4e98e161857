"""Goals, paths and rewards of position, encoded as task vectors."""
