"""One-vs-one linear support vector machines."""

from glyphmatch.models.svm.classifier import ConvergenceWarning, SVMClassifier

__all__ = ["ConvergenceWarning", "SVMClassifier"]
