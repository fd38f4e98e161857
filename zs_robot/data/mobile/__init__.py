"""Transitions of a mobile base."""
