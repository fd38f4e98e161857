"""Transitions and demonstrations: exploration, storage and recordings."""
