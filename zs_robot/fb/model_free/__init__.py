"""The model-free learner, for Gymnasium environments."""
