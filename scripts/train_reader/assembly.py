"""The trained networks as a reader, with generated lines as its stored examples."""

from collections import Counter

import numpy as np
import torch
from scenes import ILLEGIBLE, Generator

from glyphmatch.reading.ctc import align
from glyphmatch.reading.examples import Examples, StoredLine
from glyphmatch.reading.learning import embedded
from glyphmatch.reading.model import ReaderModel, run
from glyphmatch.reading.network import ALPHABET, FrameNetwork, Outputs

_OF_EACH_DIGIT, _OF_EACH_OTHER, _OF_ILLEGIBLE = 90, 14, 20
_WIDEST, _MOST_DRAWS = 208, 20_000


def assembled(locator: FrameNetwork, recogniser: FrameNetwork, generator: Generator) -> ReaderModel:
    for network in (locator, recogniser):
        network.cpu().round_filters()
    model = ReaderModel(locator, recogniser, ALPHABET, Examples([], torch.empty(0)))
    wanted = Counter({c: _OF_EACH_DIGIT if c.isdigit() else _OF_EACH_OTHER for c in ALPHABET})
    # Fine-tuning rehearses the examples, so some must show ink that is not to be read.
    wanted[None] = _OF_ILLEGIBLE
    lines = []
    for _ in range(_MOST_DRAWS):
        scene = generator.framed()
        found = [
            None if kind == ILLEGIBLE else c
            for c, kind in zip(scene.characters, scene.kinds, strict=True)
        ]
        if scene.image.shape[1] > _WIDEST or not any(wanted[c] > 0 for c in found):
            continue
        logs = Outputs.of(run(recogniser, [scene.image])[1]).classes.log_softmax(dim=1).numpy()
        classes, score = align(logs, [ALPHABET.index(c) + 1 for c in found if c])
        if score > logs.max(axis=1).sum() - 1:  # Only what can be read is evidence.
            lines.append(StoredLine((255 * scene.image).round().astype(np.uint8), classes, False))
            wanted.subtract({None} if None in found else found)
    model.examples = embedded(model, lines)
    return model
