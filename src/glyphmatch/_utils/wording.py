"""Counts, lists and ranges, as people write them."""

from collections.abc import Iterable


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], most: int = 62, separator: str = " ") -> str:
    """The first few items, with nothing in them that a terminal would act on."""
    names = [str(item) if str(item).isprintable() else ascii(item) for item in items]
    return separator.join(names[:most] + ["..."] * (len(names) > most))


def spelt_out(span: str) -> str:
    """The characters of a range such as "A-F"; none if it runs backwards."""
    first, _, last = map(ord, span)
    return "".join(map(chr, range(first, last + 1)))
