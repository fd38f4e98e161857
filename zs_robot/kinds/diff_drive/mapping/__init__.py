"""What a base knows of its surroundings: scans, obstacles and cost maps."""
