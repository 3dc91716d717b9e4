"""Imported only where scikit-learn is in use already, so that its callers catch our errors."""

from sklearn import exceptions

from glyphmatch import errors


class NotFittedError(errors.NotFittedError, exceptions.NotFittedError):  # type: ignore[misc]
    pass
