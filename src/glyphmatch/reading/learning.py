"""Teaching a reader: corrected fields are aligned to their frames, stored, and fine-tuned on."""

import copy
import unicodedata
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from glyphmatch._utils.threads import blocks
from glyphmatch.errors import GlyphmatchError
from glyphmatch.reading.ctc import align
from glyphmatch.reading.decoding import after_caption
from glyphmatch.reading.examples import Examples, StoredLine, character_starts
from glyphmatch.reading.fine_tuning import fine_tune
from glyphmatch.reading.inputs import field_of
from glyphmatch.reading.model import Frames, ReaderModel
from glyphmatch.reading.network import SPACE, FrameNetwork, Outputs

_FIELDS_AT_ONCE, _FEWEST_TO_TUNE = 256, 20
# Keeps any character possible wherever there is one, however sure the network is of another.
_CORRECTION = 0.01
_FRAMES_PER_CHARACTER, _FAINTEST_CHARACTER = 3, 0.01
_NEW_CHARACTER_HANDICAP = 6.0


@torch.inference_mode(False)
@torch.no_grad()
def learn(model: ReaderModel, images: Sequence[Any], texts: Sequence[str]) -> list[int]:
    if len(images) != len(texts):
        raise GlyphmatchError(f"There are {len(images):,} images but {len(texts):,} texts.")
    if others := [text for text in texts if not isinstance(text, str)]:
        raise GlyphmatchError(f'Texts must be strings, not {others[0]!r}; "" is an empty field.')
    texts = [" ".join(unicodedata.normalize("NFC", text).split()) for text in texts]
    alphabet = model.alphabet + "".join(sorted(set("".join(texts)) - set(model.alphabet)))
    new: dict[bytes, StoredLine] = {}
    left_out = []
    for part in blocks(len(texts), _FIELDS_AT_ONCE):
        greys = [field_of(image) for image in images[part]]
        for at, look in enumerate(
            model.frames(greys, model.locate(greys), voting=False), part.start
        ):
            classes = aligned(look, [alphabet.index(character) + 1 for character in texts[at]])
            if classes is None:
                left_out.append(at)
            else:
                new[look.image.tobytes()] = StoredLine(look.image, classes, is_correction=True)
    if not new:
        return left_out

    # An image that is corrected again keeps only its latest text.
    is_kept = [line.image.tobytes() not in new for line in model.examples.lines]
    lines = [*compress(model.examples.lines, is_kept), *new.values()]
    network = copy.deepcopy(model.recogniser)  # An interruption leaves the model as it was.
    _add_characters(network, model.alphabet, alphabet[len(model.alphabet) :])
    if is_tuned := len(new) >= _FEWEST_TO_TUNE:
        fine_tune(network, lines, len(new))
    model.set_recogniser(network, alphabet)
    if is_tuned:
        model.examples = embedded(model, lines)
    else:  # The features have not changed, so the stored rows still hold.
        counts = [line.searched.sum() for line in model.examples.lines]
        kept_rows = model.examples.rows[torch.from_numpy(np.repeat(is_kept, counts))]
        new_rows = embedded(model, list(new.values())).rows
        model.examples = Examples(lines, torch.cat([kept_rows, new_rows]), model.device)
    return left_out


def aligned(look: Frames, text: list[int]) -> NDArray[np.int64] | None:
    """The class of each frame; or None if the text is far longer or shorter than the writing."""
    probabilities = np.zeros(
        (len(look.probabilities), max([*text, look.probabilities.shape[1] - 1]) + 1), np.float32
    )
    probabilities[:, : look.probabilities.shape[1]] = look.probabilities
    probabilities[:, 0] += probabilities[:, SPACE]
    any_character = probabilities[:, SPACE + 1 :].sum(axis=1) + look.illegible
    probabilities[:, SPACE + 1 :] += _CORRECTION * any_character[:, None]
    if text and any_character.max() < _FAINTEST_CHARACTER:
        return None
    logs = np.log(probabilities + 1e-7)
    # A printed caption is no part of the value, unless the text is only explained with it.
    attempts = []
    for start in {after_caption(look)[0], 0}:
        classes, score = align(logs[start:], text)
        caption = -look.probabilities[:start].argmax(axis=1)
        attempts.append((score, start, np.concatenate([caption, classes])))
    score, start, classes = max(attempts, key=lambda attempt: attempt[:2])
    seen = _count(look.probabilities[start:].argmax(axis=1))
    wanted = _count(classes[start:])
    slack = 1 + min(seen, wanted) / 2 + look.illegible[start:].sum() / _FRAMES_PER_CHARACTER
    return classes if np.isfinite(score) and abs(seen - wanted) <= slack else None


def _count(classes: NDArray[np.int64]) -> int:
    """The characters that the frames spell, without spaces."""
    return int((character_starts(classes) & (classes > SPACE)).sum())


def embedded(model: ReaderModel, lines: list[StoredLine]) -> Examples:
    """The lines as examples, with rows from the model's present weights."""
    rows = []
    for part in blocks(len(lines), _FIELDS_AT_ONCE):
        is_searched = np.concatenate([line.searched for line in lines[part]])
        rows.append(model.embed([line.image for line in lines[part]])[0][is_searched])
    return Examples(lines, torch.from_numpy(np.concatenate(rows)), model.device)


def _add_characters(network: FrameNetwork, alphabet: str, characters: str) -> None:
    """A new character starts as an unlikely twin of its plain letter, or of the average one."""
    head = network.head
    weights = torch.cat([head.weight.data, head.bias.data[:, None]], dim=1)
    known = Outputs.of(weights.T).classes.T[1:]
    for character in characters:
        plain = alphabet.find(unicodedata.normalize("NFD", character)[0])
        row = (known[plain] if 0 <= plain < len(known) else known.mean(dim=0)).clone()
        row[-1] -= _NEW_CHARACTER_HANDICAP
        weights = torch.cat([weights, row[None]])
    head.weight = torch.nn.Parameter(weights[:, :-1].contiguous())
    head.bias = torch.nn.Parameter(weights[:, -1].contiguous())
