"""Published experiments, run with the product's own learners."""
