"""Losses, the training loop, and the pretraining job."""
