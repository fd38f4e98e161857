"""Reward-free transitions: exploration and storage."""
