"""Classifiers, voting and model files."""
