"""The scenes that make up each step of training."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from objectives import text_losses
from scenes import Generator, Scene

from glyphmatch.reading.fusion import fused
from glyphmatch.reading.model import run
from glyphmatch.reading.network import FrameNetwork

_PIXELS, _GAP = 7000, 8
_CELLS_TRIED, _LEAST_CHANCE, _HARD = 220, 0.02, 0.4


def locator_batches(generator: Generator) -> Iterator[list[Scene]]:
    while True:
        yield _filled([], generator.unframed)


def recogniser_batches(generator: Generator, learner: FrameNetwork) -> Iterator[list[Scene]]:
    """Lines, and the few of many lone characters that the learner still finds hard.

    Most lone characters teach nothing, and a table is wholly right only if the rest are read too.
    A picked one is weighted by its rarity, so that the confidences stay true.
    """
    judge = fused(learner, quantised=True)
    while True:
        cells = [generator.cell() for _ in range(_CELLS_TRIED)]
        losses = text_losses(run(judge, [cell.image for cell in cells])[1], cells)
        chances = (losses / _HARD).clamp(_LEAST_CHANCE, 1).tolist()
        picked = [
            replace(cell, weight=1 / chance)
            for cell, chance in zip(cells, chances, strict=True)
            if generator.rng.random() < chance
        ]
        yield _filled(picked[: _CELLS_TRIED // 4], generator.framed)


def _filled(scenes: list[Scene], draw: Callable[[], Scene]) -> list[Scene]:
    pixels = sum(scene.image.shape[1] + _GAP for scene in scenes)
    while pixels < _PIXELS:
        scenes.append(draw())
        pixels += scenes[-1].image.shape[1] + _GAP
    return scenes
