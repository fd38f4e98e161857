"""The model-based FB learner of arms and bases."""
