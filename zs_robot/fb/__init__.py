"""Forward-backward learning: networks, losses, learners, the trainer and model folders."""
