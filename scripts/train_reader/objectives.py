"""What each network is asked to make of a batch of generated scenes."""

import numpy as np
import torch
from scenes import ILLEGIBLE, PRINTED, Scene
from torch import Tensor
from torch.nn import functional

from glyphmatch.reading.ctc import ctc_loss
from glyphmatch.reading.network import ALPHABET, HEIGHT, STRIDE, WRITING_HEIGHT, Outputs

_ANY_CLASS = -100


def recogniser_loss(outputs: Tensor, scenes: list[Scene]) -> Tensor:
    """CTC, and for each frame what the generator knows: which character is there, and where."""
    found = Outputs.of(outputs)
    targets = zip(*map(_frame_targets, scenes), strict=True)
    classes, boxes, kinds = (torch.from_numpy(np.concatenate(part)) for part in targets)
    central, is_illegible = classes > 0, kinds == ILLEGIBLE
    on_character = (kinds >= 0) & ~is_illegible
    binary = functional.binary_cross_entropy_with_logits
    total = (
        text_losses(outputs, scenes) @ torch.tensor([scene.weight for scene in scenes])
        # Keeps each character's peak at its middle, and spares CTC its slow start.
        + 0.2 * functional.cross_entropy(found.classes, classes, reduction="sum")
        + functional.smooth_l1_loss(found.boxes[central], boxes[central], reduction="sum", beta=0.1)
        * 0.3
        + 0.05
        * binary(
            found.printed[on_character], (kinds == PRINTED)[on_character].float(), reduction="sum"
        )
        + 0.15 * binary(found.illegible, is_illegible.float(), reduction="sum")
    )
    return total / len(scenes)


def text_losses(outputs: Tensor, scenes: list[Scene]) -> Tensor:
    """Minus the log-probability of each scene's text."""
    counts = [scene.image.shape[1] // STRIDE for scene in scenes]
    texts = [_legible(scene) for scene in scenes]
    return ctc_loss(Outputs.of(outputs).classes.log_softmax(1), counts, texts)


def _legible(scene: Scene) -> list[int]:
    pairs = zip(scene.characters, scene.kinds, strict=True)
    return [ALPHABET.index(character) + 1 for character, kind in pairs if kind != ILLEGIBLE]


def _frame_targets(scene: Scene) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    centres = STRIDE * (np.arange(scene.image.shape[1] // STRIDE) + 0.5)
    if not scene.characters:
        return (
            np.zeros(len(centres), int),
            np.zeros((len(centres), 4), np.float32),
            np.full(len(centres), -1),
        )
    offsets = np.abs(centres[:, None] - scene.boxes[:, ::2].mean(axis=1))
    nearest, offset = offsets.argmin(axis=1), offsets.min(axis=1)
    boxes, kinds = scene.boxes[nearest], scene.kinds[nearest]
    own = np.array([ALPHABET.index(character) + 1 for character in scene.characters])[nearest]
    classes = np.where(offset <= 0.5 * STRIDE, own, np.where(offset < 1.3 * STRIDE, _ANY_CLASS, 0))
    classes[kinds == ILLEGIBLE] = 0
    is_inked = (boxes[:, 0] - STRIDE / 2 < centres) & (centres < boxes[:, 2] + STRIDE / 2)
    boxes[:, ::2] -= centres[:, None]
    boxes[:, 1::2] -= HEIGHT / 2
    return classes, (boxes / WRITING_HEIGHT).astype(np.float32), np.where(is_inked, kinds, -1)


def locator_loss(outputs: Tensor, scenes: list[Scene]) -> Tensor:
    bands = torch.from_numpy(np.concatenate([_band(scene) for scene in scenes]))
    return 100 * functional.binary_cross_entropy_with_logits(outputs, bands)


def _band(scene: Scene) -> np.ndarray:
    """How much of each frame's pairs of rows lies between the capitals' tops and the baseline."""
    centres = STRIDE * (np.arange(scene.image.shape[1] // STRIDE, dtype=np.float32) + 0.5)
    rows = np.arange(1, HEIGHT, 2, dtype=np.float32)
    covered = np.zeros((len(centres), len(rows)), np.float32)
    for left, right, middle, size in scene.bands:
        offsets = np.abs(rows - (middle + scene.slope * centres)[:, None])
        is_written = (left - 2 < centres) & (centres < right + 2)
        covered += np.clip((size / 2 - offsets) / 2 + 0.5, 0, 1) * is_written[:, None]
    return covered.clip(max=1)
