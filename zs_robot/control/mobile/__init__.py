"""One tick of a mobile base."""
