"""Evaluation that arms and bases share."""
