"""Run a model on a split; figures and tables."""
