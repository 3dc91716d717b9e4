"""Teaching a reader corrected values."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from glyphmatch.data.image_finder import ImageFinder
from glyphmatch.data.text_tables import read_text_table
from glyphmatch.errors import GlyphmatchError, one_sentence
from glyphmatch.imaging.decode import IMAGE_SUFFIXES, open_pages
from glyphmatch.reading.model import ReaderModel
from glyphmatch.training.result import Training, counted, listed
from glyphmatch.training.source import Source

_COLUMNS = ("file", "text")


class Correction(NamedTuple):
    name: str
    """What messages call it."""
    image: Any
    """Anything that `ReaderModel.learn` takes."""
    text: str


def holds_corrections(source: Source) -> bool:
    with suppress(GlyphmatchError, OSError):
        return source.text is None and bool(read_text_table(source.path, _COLUMNS))
    return False


def teach(model: ReaderModel, source: Source) -> Training:
    source.refuse_options()
    corrections, left_out = _corrections(source)
    alphabet = model.alphabet
    unaligned = model.learn([c.image for c in corrections], [c.text for c in corrections])
    left_out += [
        f"{corrections[at].name}: {corrections[at].text!r} cannot be aligned with the writing."
        for at in unaligned
    ]
    if not (learnt := len(corrections) - len(unaligned)):
        reason = left_out[0] if left_out else "It has no rows."
        raise GlyphmatchError(f"Nothing could be learnt from {source.name}. {reason}")
    summary = [f"Learnt {counted(learnt, 'value')}; left out {len(left_out):,}."]
    if new := model.alphabet[len(alphabet) :]:
        summary.append(f"New characters: {listed(list(new))}")
    return Training(model, summary, left_out)


def _corrections(source: Source) -> tuple[list[Correction], list[str]]:
    """The usable corrections, and a sentence about each of the others."""
    if source.text is not None:
        return _on_pages(source.path, source.name, [source.text]), []
    if not source.path.is_file() or source.path.suffix.lower() in IMAGE_SUFFIXES:
        raise GlyphmatchError(
            "A reader learns from a CSV file with the columns file and text, or from an image "
            f"with --text, and {source.name} is neither."
        )
    rows = read_text_table(source.path, _COLUMNS)
    if rows and not any(row["text"] for row in rows):
        raise GlyphmatchError(f"{source.name} has nothing in its text column.")
    texts_of = defaultdict(list)
    for row in rows:
        texts_of[row["file"]].append(row["text"])
    finder, corrections, left_out = ImageFinder(source.path), [], []
    for name, texts in texts_of.items():
        try:
            corrections += _on_pages(finder.find(name), name, texts)
        except (GlyphmatchError, OSError) as error:
            left_out += [one_sentence(error)] * len(texts)
    # `read --min-confidence` writes ? for what it doubts, and nobody has corrected those.
    if rows and "confidence" in rows[0]:
        left_out += [f"{c.name}: {c.text!r} still has a ?." for c in corrections if "?" in c.text]
        corrections = [c for c in corrections if "?" not in c.text]
    return corrections, left_out


def _on_pages(path: Path, name: str, texts: list[str]) -> list[Correction]:
    """A file of several pages has a row for each, in order."""
    with open_pages(path) as pages:
        if len(pages) == 1:
            pages.picture(0)  # Damage is found now, but the pixels need not be kept.
            return [Correction(name, path, text) for text in texts]
        if len(pages) != len(texts):
            raise GlyphmatchError(
                f"{name} has {len(pages):,} pages but {counted(len(texts), 'text')}."
            )
        return [Correction(f"{name}, page {n + 1}", pages[n], text) for n, text in enumerate(texts)]
