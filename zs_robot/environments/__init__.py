"""The environments of the published experiments, and the adapter for Gymnasium's spaces."""
