"""What a value is expected to look like: its type, its pattern and its characters."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache

import regex

from glyphmatch._utils.wording import spelt_out
from glyphmatch.errors import GlyphmatchError, check_choice

_DAY, _MONTH, _YEAR = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])", r"(\d\d|[12]\d{3})"
TYPES = {
    "integer": r"[-+]?\d+\.?",
    "number": r"[-+]?((\d{1,3}([.,]\d{3})+|\d+)([.,]\d+)?\.?|[.,]\d+)",
    "date": rf"({_DAY}[-/.]{_MONTH}|{_MONTH}[-/.]{_DAY})([-/.]{_YEAR})?"
    rf"|{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}|\d{{6}}|\d{{8}}",
    "time": r"([01]?\d|2[0-4])([:.h]?[0-5]\d)([:.][0-5]\d)?",
    "capitals": r"\p{Lu}+((\.? | ?& ?|[-'.])\p{Lu}+)*\.?",
}


def _stand_ins() -> dict[str, list[tuple[str, float]]]:
    """For a character that may not come next: what else it could be, and how plausibly."""
    alike = {
        1.0: ("0Oo", "1Il", "xX×", ".,"),
        0.2: ("5Ss", "2Zz", "9gq", "6bG", "8B", "0DQ", "1i/", "7T", "4y", "+t", "*×"),
    }
    found: dict[str, list[tuple[str, float]]] = {" ": [("", 0.5)], "'": [("", 0.1)]}
    found |= {mark: [(".", 0.05)] for mark in "-+=:"}
    for weight, groups in alike.items():
        for group in groups:
            for character in group:
                found.setdefault(character, []).extend((c, weight) for c in group if c != character)
    return found


_STAND_INS = _stand_ins()
_TERM = r"[-+]?\(*(\d+([.,]\d+)*[a-z]?|[a-z])\)*"
# A slash alone does not make a sum, since it is so often a slanted 1.
_SUM = rf"(?=.*[-+×÷*=(]){_TERM}([-+×÷/*=]{_TERM})*"
_USUAL = regex.compile("|".join([*TYPES.values(), _SUM, r"(\p{L}\p{Ll}*[.,:?!]?)?"]))
_RANGE = regex.compile("[0-9]-[0-9]|[A-Z]-[A-Z]|[a-z]-[a-z]")
_FLOURISH = regex.compile(r"(?<=\d)[.=][-.=]*$")


@dataclass(frozen=True)
class Syntax:
    """All that is given must hold.

    Args:
        type: one of `TYPES`.
        pattern: a regular expression for the whole value.
        charset: the only characters or labels to answer with.
        is_one_value: each region is one field or cell, so a printed caption before it is left
            out. Otherwise it is a line of a page, and each of its words is a value.
    """

    type: str | None = None
    pattern: str | None = None
    charset: Collection[str] | None = None
    is_one_value: bool = True

    def __post_init__(self) -> None:
        if self.type is not None:
            check_choice("The type", self.type, TYPES)
        if self.charset is not None and not isinstance(self.charset, str):
            object.__setattr__(self, "charset", tuple(map(str, self.charset)))
        if self.charset is not None and not self.characters:
            raise GlyphmatchError("The charset is empty.")
        try:
            regex.compile("" if self.pattern is None else self.pattern)
        except (regex.error, TypeError) as error:
            raise GlyphmatchError(
                f"The pattern {self.pattern!r} is not a regular expression: {error}."
            ) from error

    @cached_property
    def characters(self) -> str:
        """The charset's characters. In "A,B,C" the commas only separate, and "0-9" is a range."""
        listed = self.charset or ""
        if isinstance(listed, str):
            parts = [part.strip() for part in listed.split(",")]
            if all(len(part) == 1 for part in parts):
                listed = parts
            else:
                listed = _RANGE.sub(lambda span: spelt_out(span[0]) or span[0], listed)
        return "".join("".join(listed).split())

    @cached_property
    def _expressions(self) -> list[regex.Pattern[str]]:
        charset = self.characters and f"[ {regex.escape(self.characters)}]*"
        given = TYPES.get(self.type or ""), self.pattern, charset
        return [regex.compile(expression) for expression in given if expression]

    @property
    def is_free(self) -> bool:
        return not self._expressions

    @property
    def spans_words(self) -> bool:
        """Whether a line must be matched as a whole, not word by word."""
        if self.pattern and regex.search(r" |\\s", self.pattern):
            return True
        return self.is_one_value and bool(self.pattern or self.type)

    def fits(self, text: str) -> bool:
        """No text at all always fits, since a field may be left empty."""
        return not text or all(expression.fullmatch(text) for expression in self._expressions)

    @cached_property
    def following(self) -> Callable[[str, str], tuple[str, float]]:
        """For a text and a character seen after it: what to write, and how plausible that is."""
        return lru_cache(1 << 16)(self._following)

    def _following(self, text: str, character: str) -> tuple[str, float]:
        if character == " " and text[-1:] in ("", " "):
            return "", 1.0
        for written, weight in [
            (character, 1.0),
            (character.swapcase(), 1.0),
            *_STAND_INS.get(character, []),
        ]:
            if all(e.fullmatch(text + written, partial=True) for e in self._expressions):
                return written, weight
        return "", 0.0

    def finished(self, text: str) -> str:
        """Without a last space, or the dot where a pen came to rest after a number."""
        return text.rstrip(" ." if self.type in ("integer", "number") else " ")

    def meaning(self, text: str) -> str:
        """Readings of one meaning do not compete.

        In a steered value a comma equals a point, and a flourish that closes an amount means
        nothing: "250.", "250.-" or "250=". A bare dash may be a sign or a grade, so it counts.
        """
        return _FLOURISH.sub("", text.replace(",", ".")) if self.type or self.pattern else text


FREE = Syntax()


def is_usual(word: str) -> bool:
    """Whether a word is empty, of one of the types, a sum, or letters with usual punctuation."""
    return bool(_USUAL.fullmatch(word))
