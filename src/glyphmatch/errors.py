"""Mistakes that a user can mend, and the checks on options that raise them."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral


class GlyphmatchError(ValueError):
    """Bad input, told in one sentence. The command line prints it without a traceback."""


class NotFittedError(GlyphmatchError, AttributeError):
    """A classifier was asked for an answer before `fit`."""


class NotNumbersError(GlyphmatchError, TypeError):
    """An array holds something other than real numbers."""


def one_sentence(error: GlyphmatchError | OSError) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    return str(error)


@contextmanager
def blamed_on(path: object) -> Iterator[None]:
    """Errors inside start with this file's name, once."""
    try:
        yield
    except GlyphmatchError as error:
        if str(error).startswith((f"{path} ", f"{path}:", f"{path}{os.sep}")):
            raise
        raise GlyphmatchError(f"{path}: {error}") from error


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise GlyphmatchError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
    return value


def check_integer(name: str, value: object, low: int, high: int | None = None) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if low <= number and (high is None or number <= high):
            return number
    span = f"of at least {low}" if high is None else f"from {low} to {high:,}"
    raise GlyphmatchError(f"{name} must be a whole number {span}, not {value!r}.")
