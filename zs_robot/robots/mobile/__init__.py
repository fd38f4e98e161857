"""A differential base: its description, its poses and what it sees."""
