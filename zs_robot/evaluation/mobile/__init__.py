"""Rooms, episodes and scores of a mobile base."""
