"""Counts and lists in messages."""

from collections.abc import Iterable


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], most: int = 62, separator: str = " ") -> str:
    """The first few items, with nothing in them that a terminal would act on."""
    names = [str(item) if str(item).isprintable() else ascii(item) for item in items]
    return separator.join(names[:most] + ["..."] * (len(names) > most))
