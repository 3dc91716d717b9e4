"""What was read."""

from dataclasses import dataclass, field

from glyphmatch.imaging.decode import Grey

Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Answer:
    label: str
    confidence: float
    """From 0 to 1."""
    plausibility: float = field(repr=False)
    """How much it looks like any one character, even if the model cannot tell which."""
    runners_up: list[tuple[str, float]]
    """Up to three other labels, best first, each with its share of the model's support."""
    examples: list[int]
    """The stored examples behind the answer, nearest first, as rows of the model's `images_`."""
    image: Grey = field(repr=False, compare=False)
    """The character as the model saw it."""


@dataclass(frozen=True)
class Character(Answer):
    text: str
    """The label, or "?" below the least confidence asked for."""
    box: Box
    """Left, top, right and bottom, in pixels of the upright page: `page.crop(box)` in Pillow."""
    space_before: bool


@dataclass(frozen=True)
class PageReading:
    width: int
    height: int
    lines: list[list[Character]]

    @property
    def characters(self) -> list[Character]:
        return [character for line in self.lines for character in line]

    @property
    def text(self) -> str:
        return "\n".join(map(line_text, self.lines))


@dataclass(frozen=True)
class Reading:
    pages: list[PageReading]

    @property
    def characters(self) -> list[Character]:
        return [character for page in self.pages for character in page.characters]

    @property
    def text(self) -> str:
        """The lines of each page, with an empty line between pages."""
        return "\n\n".join(page.text for page in self.pages if page.lines)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Reading({self.text!r})"


def line_text(line: list[Character]) -> str:
    return "".join(" " * character.space_before + character.text for character in line)
