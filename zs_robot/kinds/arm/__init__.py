"""Position-controlled serial arms."""
