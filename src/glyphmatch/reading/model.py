"""A reader's two networks, its alphabet and its stored examples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import accumulate, pairwise
from math import ceil
from pathlib import Path
from typing import Any, Self, TypeVar

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch._utils.grouping import batches
from glyphmatch._utils.torch_threads import run_all_on
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import Grey
from glyphmatch.reading.ctc import Floats, Hypothesis, beam_search
from glyphmatch.reading.darkness import Darkness
from glyphmatch.reading.examples import Examples, Rows, as_rows
from glyphmatch.reading.fusion import fused
from glyphmatch.reading.locating import Crop, locate
from glyphmatch.reading.network import (
    SPACE,
    STRIDE,
    FrameNetwork,
    Outputs,
    locator_network,
    recogniser_network,
)
from glyphmatch.reading.syntax import Syntax

ARCHITECTURE = 1
"""Of the networks and the cropping. Saved readers need a new number for any change to either."""

_FAINTEST_INK = 16
_WIDEST_GAP = 18
"""Frames from one character of a word to the next."""
_STRIP_PIXELS, _GPU_BATCH_RATIO, _MOST_THREADS = 4000, 8, 8

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Frames:
    """What the recogniser makes of each frame of one view of a line."""

    crop: Crop
    image: NDArray[np.uint8]
    first: int
    """The frame of the image that the arrays below start at."""
    probabilities: Floats
    rows: Rows
    boxes: Floats
    printed: Floats
    illegible: Floats
    is_corrected: bool = False
    """Whether this very line is stored, so that its correction overrules the network."""
    _beams: dict[Syntax, dict[str, Hypothesis]] = field(default_factory=dict, init=False)

    def beam(self, alphabet: str, syntax: Syntax) -> dict[str, Hypothesis]:
        """The likeliest texts, which are kept in case they are weighed against another view."""
        if syntax not in self._beams:
            self._beams[syntax] = beam_search(self.probabilities, alphabet, syntax)
        return self._beams[syntax]

    @property
    def legibility(self) -> float:
        """The probability that no ink here is left unexplained."""
        return 1 - float(self.illegible.max(initial=0))

    def x_of(self, frame: int) -> float:
        """In the region's pixels."""
        return self.crop.to_region(STRIDE * (self.first + frame + 0.5), 0)[0]

    def between(self, left: float, right: float) -> Self:
        """The frames from one x of the region to another."""
        origin, scale, count = self.x_of(0), self.crop.scales[0] / STRIDE, len(self.printed)
        start, stop = (round(min(max((x - origin) * scale, 0), count)) for x in (left, right))
        if stop - start == count:
            return self
        names = "probabilities", "rows", "boxes", "printed", "illegible"
        parts = {name: getattr(self, name)[start:stop] for name in names}
        return replace(self, first=self.first + start, **parts)


@dataclass(eq=False)
class ReaderModel:
    """Reads lines of handwriting and print, and learns from corrections.

    Example:
        >>> model = ReaderModel.default()
        >>> model.alphabet[:12]
        ' 0123456789A'
    """

    locator: FrameNetwork
    recogniser: FrameNetwork
    alphabet: str
    examples: Examples

    @classmethod
    def default(cls, device: str | torch.device = "cpu") -> "ReaderModel":
        """A fresh copy of the reader that comes with glyphmatch."""
        from glyphmatch.saving import load

        model = load(Path(__file__).with_name("default.safetensors"), device)
        assert isinstance(model, ReaderModel)
        return model

    @property
    def device(self) -> torch.device:
        return self.recogniser.head.weight.device

    def learn(self, images: Sequence[Any], texts: Sequence[str]) -> list[int]:
        """Store corrected fields, and fine-tune on them if there are enough.

        Args:
            images: each shows one value, as `read(image, field=True)` takes it.
            texts: what is written on each; "" for an empty field.

        Returns:
            The positions of those left out, because their text could not be aligned.
        """
        from glyphmatch.reading.learning import learn

        return learn(self, images, texts)

    def set_recogniser(self, network: FrameNetwork, alphabet: str) -> None:
        self.recogniser, self.alphabet = network, alphabet
        vars(self).pop("_quick_recogniser", None)

    def __getstate__(self) -> dict[str, Any]:
        """Without the quick copies, whose packed filters can be neither pickled nor copied."""
        return {part.name: getattr(self, part.name) for part in fields(self)}

    def locate(self, greys: Sequence[Grey]) -> list[Crop]:
        def bands(images: Sequence[Darkness]) -> list[Darkness]:
            if not images:
                return []
            probabilities = run(self._quick_locator, images)[1].sigmoid().numpy()
            return [probabilities[part] for part in _frames_of(images)]

        return locate(greys, bands)

    def embed(self, images: Sequence[NDArray[np.uint8]]) -> tuple[Rows, Outputs]:
        """The row and the outputs of every frame, one image after another."""
        features, outputs = run(self._quick_recogniser, as_ink(images))
        return as_rows(features), Outputs.of(outputs)

    def frames(
        self, greys: Sequence[Grey], crops: Sequence[Crop], voting: bool = True
    ) -> list[Frames]:
        """Each crop as the network sees it, and as the stored corrections vote if `voting`."""
        if not greys:
            return []
        # Whole bytes, as a line is stored, so that a corrected one is known again.
        images: list[Grey] = [
            cv2.convertScaleAbs(crop.image(grey), alpha=255)
            for grey, crop in zip(greys, crops, strict=True)
        ]
        rows, found = self.embed(images)
        voted = found.classes.softmax(dim=1)
        if voting:
            voted = self.examples.voted(voted, rows)
        probabilities, illegible = voted.numpy(), found.illegible.sigmoid().numpy()
        _clear_bare_paper(images, probabilities, illegible)
        boxes, printed = found.boxes.numpy(), found.printed.numpy()
        arrays: list[NDArray[Any]] = [probabilities, rows, boxes, printed, illegible]
        views = []
        for crop, image, part in zip(crops, images, _frames_of(images), strict=True):
            own: list[Any] = [array[part] for array in arrays]
            view = Frames(crop, image, 0, *own)
            stored = self.examples.correction_of(image) if voting else None
            views.append(_corrected(view, stored.classes.clip(min=0)) if stored else view)
        return views

    @cached_property
    def _quick_locator(self) -> FrameNetwork:
        """In full precision, so that every machine crops a corrected image as it was stored."""
        return fused(self.locator, quantised=False)

    @cached_property
    def _quick_recogniser(self) -> FrameNetwork:
        return fused(self.recogniser, quantised=True)

    def state(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """The description and the tensors of a model file."""
        parts = {
            "locator": self.locator.state_dict(),
            "recogniser": self.recogniser.state_dict(),
            "examples": self.examples.arrays(),
        }
        tensors = {
            f"{part}.{name}": value.half() if value.ndim == 4 else value
            for part, values in parts.items()
            for name, value in values.items()
        }
        return {"reader": ARCHITECTURE, "alphabet": self.alphabet}, tensors

    @classmethod
    def from_state(
        cls, description: dict[str, Any], tensors: dict[str, Tensor], device: torch.device
    ) -> Self:
        def part(prefix: str) -> dict[str, Tensor]:
            return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}

        if description["reader"] > ARCHITECTURE:
            raise GlyphmatchError("it is a newer kind of reader; upgrade glyphmatch.")
        with torch.random.fork_rng([]):  # Making a network draws random numbers.
            locator, recogniser = locator_network(), recogniser_network(description["alphabet"])
        locator.load_state_dict(part("locator."))
        recogniser.load_state_dict(part("recogniser."))
        examples = Examples.from_arrays(part("examples."), device)
        return cls(
            locator.to(device).eval(),
            recogniser.to(device).eval(),
            description["alphabet"],
            examples,
        )


def _corrected(view: Frames, classes: NDArray[np.int64]) -> Frames:
    """The view of a stored line, certain of its stored classes."""
    certain = np.eye(view.probabilities.shape[1], dtype=np.float32)[classes]
    nothing, whole = np.zeros_like(view.printed), replace(view.crop, coverage=1.0)
    return Frames(whole, view.image, 0, certain, view.rows, view.boxes, nothing, nothing, True)


def _clear_bare_paper(images: Sequence[Grey], probabilities: Floats, illegible: Floats) -> None:
    """Bare paper holds no character, and a gap that the network cannot see across is a space."""
    owners = np.repeat(np.arange(len(images)), [image.shape[1] // STRIDE for image in images])
    darkest = np.concatenate(images, axis=1).max(axis=0).reshape(-1, STRIDE).max(axis=1)
    has_ink, is_same_line = darkest > _FAINTEST_INK, owners[1:] == owners[:-1]
    is_bare = ~has_ink
    is_bare[1:] &= ~(has_ink[:-1] & is_same_line)
    is_bare[:-1] &= ~(has_ink[1:] & is_same_line)
    probabilities[is_bare, 0] = 1 - probabilities[is_bare, SPACE]
    probabilities[is_bare, SPACE + 1 :] = illegible[is_bare] = 0
    inked = np.flatnonzero(probabilities[:, 0] < 0.5)
    is_gap = (np.diff(inked) > _WIDEST_GAP) & (np.diff(owners[inked]) == 0)
    middles = (inked[1:] + inked[:-1])[is_gap] // 2
    probabilities[middles] = np.arange(probabilities.shape[1]) == SPACE


def _frames_of(images: Sequence[NDArray[Any]]) -> list[slice]:
    """Where each image's frames lie among those of all."""
    ends = accumulate((image.shape[1] // STRIDE for image in images), initial=0)
    return [slice(*pair) for pair in pairwise(ends)]


def as_ink(images: Sequence[NDArray[np.uint8]]) -> list[Darkness]:
    return [np.divide(image, 255, dtype=np.float32) for image in images]


def run(network: FrameNetwork, images: Sequence[Darkness]) -> tuple[Tensor, Tensor]:
    """The features and outputs of every frame, on the CPU, a strip of images at a time."""
    device = network.head.weight.device

    def run_strip(strip: list[Darkness]) -> tuple[Tensor, Tensor]:
        with torch.no_grad(), torch.autocast(device.type, enabled=False):
            features, outputs = network(strip)
        return features.cpu(), outputs.cpu()

    results = map_batches(device, run_strip, images, lambda image: image.shape[1], _STRIP_PIXELS)
    features, outputs = map(torch.cat, zip(*results, strict=True))
    return features, outputs


def map_batches(
    device: torch.device,
    function: Callable[[list[Item]], Result],
    items: Sequence[Item],
    size: Callable[[Item], float],
    full_on_cpu: float,
) -> list[Result]:
    """The result of each batch. On a CPU, each thread gets as many batches, all of like size."""
    total = sum(map(size, items))
    threads = min(torch.get_num_threads(), _MOST_THREADS) if device.type == "cpu" else 1
    full = full_on_cpu * (1 if device.type == "cpu" else _GPU_BATCH_RATIO)
    parts = list(batches(items, size, total / (threads * max(ceil(total / full / threads), 1))))
    results: dict[int, Result] = {}
    run_all_on(device, lambda at: results.update({at: function(parts[at])}), range(len(parts)))
    return [results[at] for at in range(len(parts))]
