"""Teaching a reader corrected values."""

from glyphmatch._utils.wording import counted, listed
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import IMAGE_SUFFIXES, open_pages
from glyphmatch.reading.model import ReaderModel
from glyphmatch.training.corrections import CorrectedFile, Correction, is_corrected_file
from glyphmatch.training.result import Training
from glyphmatch.training.source import Source


def holds_corrections(source: Source) -> bool:
    return bool(source.form) or (source.text is None and is_corrected_file(source.path))


def teach(model: ReaderModel, source: Source) -> Training:
    source.refuse_options()
    corrections, left_out = _corrections(source, model)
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
        summary.append(f"New characters: {listed(new)}")
    return Training(model, summary, left_out)


def _corrections(source: Source, model: ReaderModel) -> tuple[list[Correction], list[str]]:
    """The usable corrections, and a sentence about each of the others."""
    if source.text is not None:
        with open_pages(source.path) as pages:
            if len(pages) > 1:
                raise GlyphmatchError(f"{source.name} has {len(pages):,} pages but 1 text.")
            return [Correction(source.name, pages[0], source.text)], []
    if not source.path.is_file() or source.path.suffix.lower() in IMAGE_SUFFIXES:
        raise GlyphmatchError(
            "A reader learns from a CSV file with the columns file and text, or from an image "
            f"with --text, and {source.name} is neither."
        )
    corrected = CorrectedFile(source.path, model, source.form)
    return corrected.corrections, corrected.left_out
