"""Differential-drive mobile bases."""
