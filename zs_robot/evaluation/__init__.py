"""Task generators, episodes in MuJoCo, and scores."""
