"""A short run of gradient descent on a reader's corrections."""

import copy
from collections.abc import Iterator

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch.nn import functional
from tqdm import tqdm

from glyphmatch.reading.ctc import ctc_loss
from glyphmatch.reading.darkness import Darkness
from glyphmatch.reading.examples import StoredLine
from glyphmatch.reading.model import as_ink
from glyphmatch.reading.network import HEIGHT, STRIDE, FrameNetwork, Outputs

_BATCH_PIXELS, _REHEARSAL_PIXELS = 1400, 400
_PASSES, _MOST_STEPS = 12, 260
_RATE = 3e-4


def fine_tune(network: FrameNetwork, lines: list[StoredLine], new: int) -> None:
    """Fit the corrections, of which the last `new` are new, in a time that has a limit.

    The other stored lines are rehearsed against the network's own former outputs, so that
    learning one person's digits does not unlearn everyone's letters.
    """
    rng = np.random.default_rng(len(lines))
    corrections = [line for line in lines if line.is_correction]
    pixels = sum(line.image.shape[1] for line in lines[-new:])
    steps = min(_PASSES * pixels // _BATCH_PIXELS + 1, _MOST_STEPS)
    # However many older corrections there are, the new ones fill at least half of a batch.
    taught = _batches(
        corrections + lines[-new:] * max(len(corrections) // new - 2, 0), _BATCH_PIXELS, rng
    )
    rehearsed = _batches([line for line in lines if not line.is_correction], _REHEARSAL_PIXELS, rng)
    former = copy.deepcopy(network)
    optimiser = torch.optim.Adam(network.parameters(), _RATE)
    for step in tqdm(range(steps), "Fine-tuning", leave=False, disable=None):
        batch = next(taught)
        images = [_distorted(image, rng) for image in as_ink([line.image for line in batch])]
        others = [
            _distorted(image, rng) for image in as_ink([line.image for line in next(rehearsed)])
        ]
        counts = [image.shape[1] // STRIDE for image in images]
        with torch.no_grad():
            before = former(others)[1].cpu()
        with torch.enable_grad():
            outputs, now = network(images + others)[1].cpu().split([sum(counts), len(before)])
            found, texts = (
                Outputs.of(outputs),
                [line.text for line in batch],
            )
            is_written = torch.tensor([bool(text) for text in texts]).repeat_interleave(
                torch.tensor(counts)
            )
            loss = (
                ctc_loss(found.classes.log_softmax(dim=1), counts, texts).sum()
                + 0.15 * functional.softplus(found.illegible[is_written]).sum()
                + _drift(Outputs.of(now), Outputs.of(before))
            )
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.param_groups[0]["lr"] = _RATE * min((step + 1) / 8, 1) * (1 - step / steps)
        optimiser.step()
    network.zero_grad()
    network.round_filters()


def _drift(now: Outputs, before: Outputs) -> torch.Tensor:
    binary = functional.binary_cross_entropy_with_logits
    inked = 1 - before.classes.softmax(dim=1)[:, 0]
    return (
        functional.cross_entropy(now.classes, before.classes.softmax(dim=1), reduction="sum")
        + inked @ (now.boxes - before.boxes).square().sum(dim=1)
        + 0.2 * binary(now.printed, before.printed.sigmoid(), inked, reduction="sum")
        + 0.5 * binary(now.illegible, before.illegible.sigmoid(), reduction="sum")
    )


def _batches(lines: list[StoredLine], pixels: int, rng: Generator) -> Iterator[list[StoredLine]]:
    batch: list[StoredLine] = []
    while True:
        for at in rng.permutation(len(lines)):
            batch.append(lines[at])
            if sum(line.image.shape[1] for line in batch) >= pixels:
                yield batch
                batch = []


def _distorted(image: Darkness, rng: Generator) -> Darkness:
    """As the same hand might have written it another time."""
    width = STRIDE * round(image.shape[1] * rng.uniform(0.85, 1.2) / STRIDE)
    y, x = np.mgrid[:HEIGHT, :width].astype(np.float32)
    y -= HEIGHT / 2
    wobble = cv2.resize(
        rng.normal(0, 0.8, (4, width // 12 + 2, 2)), (width, HEIGHT), interpolation=cv2.INTER_CUBIC
    )
    across = x * image.shape[1] / width + rng.normal(0, 0.12) * y + rng.uniform(-2, 2)
    down = y * rng.uniform(0.86, 1.16) + HEIGHT / 2 + rng.normal(0, 1.2)
    sources = (np.dstack([across, down]) + wobble).astype(np.float32)
    moved = cv2.remap(image, sources[..., 0], sources[..., 1], cv2.INTER_LINEAR)
    return np.asarray(moved ** rng.uniform(0.75, 1.4) * rng.uniform(0.75, 1.05), np.float32)
