"""Sheets of doubtful images, each beside the training images nearest to it."""

from glyphmatch.data.splits import Split
from glyphmatch.evaluation.figures.page import (
    BLUE,
    GREY,
    LABEL_FONT,
    LABEL_WIDTH,
    ORANGE,
    Destination,
    legible,
    mosaic,
    page,
    pixel_axes,
)
from glyphmatch.evaluation.mistakes import Mistake

_SIDE = 56
_GAP = 10
_LINE = 19
_TOP = 2 * _LINE
_ROW_HEIGHT = _SIDE + _LINE + _GAP


def draw_mistakes(
    mistakes: list[Mistake],
    split: Split,
    caption: str,
    data: str,
    path: Destination,
    certainty: str | None = None,
    *,
    in_training: bool = False,
) -> None:
    """Blue marks an image's label, and orange the class that it was taken for.

    `certainty` is the word to print before each one's figure, if that figure means anything.
    """
    part, rows = (split.train, split.train_rows) if in_training else (split.test, split.test_rows)
    heading = "Most likely mislabelled" if in_training else "Most confident mistakes"
    verb = "looks like" if in_training else "classified"
    notes = [
        {
            BLUE: f"labelled {legible(part.labels[mistake.position])}",
            ORANGE: f"{verb} {legible(mistake.predicted)}",
            GREY: f"row {rows[mistake.position]}"
            + (f", {certainty} {mistake.certainty:.3f}" if certainty else ""),
        }
        for mistake in mistakes
    ]
    names = [legible(name) for mistake in mistakes for name in split.train.labels[mistake.nearest]]
    words = max((len(line) for note in notes for line in note.values()), default=0)
    left = _SIDE + 4 * _GAP + round(LABEL_WIDTH * max(words, 14))
    step = max(_SIDE, round(LABEL_WIDTH * max(map(len, names), default=0))) + _GAP
    width = left + step * max((len(mistake.nearest) for mistake in mistakes), default=3)
    height = _TOP + len(mistakes) * _ROW_HEIGHT
    tiles, texts = {}, []
    for place, (mistake, note) in enumerate(zip(mistakes, notes, strict=True)):
        y = _TOP + place * _ROW_HEIGHT
        tiles[0, y] = part.images[mistake.position]
        for number, (colour, line) in enumerate(note.items()):
            texts.append((_SIDE + _GAP, y + number * _LINE, line, colour, "left"))
        colours = {part.labels[mistake.position]: BLUE, mistake.predicted: ORANGE}
        for number, near in enumerate(mistake.nearest):
            x, label = left + number * step + (step - _GAP) // 2, split.train.labels[near]
            tiles[x - _SIDE // 2, y] = split.train.images[near]
            texts.append((x, y + _SIDE + 4, legible(label), colours.get(label, "black"), "center"))
    with page(path, caption, data, width, height) as figure:
        axes = pixel_axes(figure, mosaic(tiles, _SIDE, width, height))
        axes.text(0, _TOP - _GAP, heading if mistakes else f"{heading}: none")
        axes.text(left, _TOP - _GAP, "Nearest training images" if mistakes else "")
        for x, y, text, colour, align in texts:
            axes.text(
                x, y, text, color=colour, ha=align, va="top", family=LABEL_FONT, in_layout=False
            )
