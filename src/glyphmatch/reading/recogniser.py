"""What layout analysis needs of a model: regions in, lines out."""

from collections.abc import Sequence
from typing import Protocol

from glyphmatch.imaging.decode import Grey
from glyphmatch.reading.layout.region import Region
from glyphmatch.reading.results import Line
from glyphmatch.reading.syntax import FREE, Syntax


class Recogniser(Protocol):
    def read(self, regions: Sequence[Region], syntax: Syntax = FREE) -> list[Line]:
        """A line for each region, without words where nothing is written."""

    def example(self, number: int) -> tuple[Grey, str]:
        """The picture and the label of one of a character's `examples`."""
