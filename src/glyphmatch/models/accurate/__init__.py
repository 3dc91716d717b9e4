"""`AccurateClassifier`, with the parts that only it uses."""

from glyphmatch.models.accurate.classifier import AccurateClassifier

__all__ = ["AccurateClassifier"]
