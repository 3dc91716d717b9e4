"""A reader's two networks, its alphabet and its stored examples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.resources import as_file, files
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from glyphmatch._utils.torch_threads import run_all_on
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import Grey
from glyphmatch.reading.ctc import Floats
from glyphmatch.reading.darkness import Darkness
from glyphmatch.reading.examples import Examples, as_rows
from glyphmatch.reading.locating import Crop, locate
from glyphmatch.reading.network import (
    SPACE,
    STRIDE,
    FrameNetwork,
    Outputs,
    locator_network,
    recogniser_network,
)

ARCHITECTURE = 1
"""Of the networks and the cropping. Saved readers need a new number for any change to either."""

_FAINTEST_INK = 16
_WIDEST_GAP = 18
"""Frames from one character of a word to the next."""
_STRIP_PIXELS = {"cpu": 2400, "cuda": 30_000}


@dataclass(frozen=True, eq=False)
class Frames:
    """What the recogniser makes of each frame of one view of a line."""

    crop: Crop
    image: NDArray[np.uint8]
    first: int
    """The frame of the image that the arrays below start at."""
    probabilities: Floats
    rows: Tensor
    boxes: Floats
    printed: Floats
    illegible: Floats
    is_corrected: bool = False
    """Whether this very line is stored, so that its correction overrules the network."""

    @property
    def legibility(self) -> float:
        """The probability that no ink here is left unexplained."""
        return 1 - float(self.illegible.max(initial=0))

    def x_of(self, frame: int) -> float:
        """In the region's pixels."""
        return self.crop.to_region(STRIDE * (self.first + frame + 0.5), 0)[0]

    def between(self, left: float, right: float) -> Self:
        """The frames from one x of the region to another."""
        frames = (np.array([left, right]) - self.x_of(0)) * self.crop.scales[0] / STRIDE
        start, stop = frames.clip(0, len(self.printed)).round().astype(int).tolist()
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

        with as_file(files("glyphmatch.reading") / "default.safetensors") as path:
            model = load(path, device)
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

    def locate(self, greys: Sequence[Grey]) -> list[Crop]:
        def bands(images: Sequence[Darkness]) -> list[Darkness]:
            return [outputs.sigmoid().numpy() for _, outputs in run(self.locator, images)]

        return locate(greys, bands)

    def frames(
        self, greys: Sequence[Grey], crops: Sequence[Crop], voting: bool = True
    ) -> list[Frames]:
        """Each crop as the network sees it, and as the stored corrections vote if `voting`."""
        if not greys:
            return []
        # Whole bytes, so that a stored line gives again the very rows that it was stored with.
        images = [
            (255 * c.image(g)).round().astype(np.uint8) for g, c in zip(greys, crops, strict=True)
        ]
        features, outputs = map(torch.cat, zip(*run(self.recogniser, as_ink(images)), strict=True))
        rows, found = as_rows(features), Outputs.of(outputs)
        probabilities, stored = found.classes.softmax(dim=1), torch.full((len(rows),), -1)
        if voting:
            probabilities, stored = self.examples.voted(probabilities, rows)
        counts = [image.shape[1] // STRIDE for image in images]
        arrays = probabilities, found.boxes, found.printed, found.illegible.sigmoid()
        p, *others = (np.split(array.numpy(), np.cumsum(counts)[:-1]) for array in arrays)
        looks = map(Frames, crops, images, [0] * len(crops), p, torch.split(rows, counts), *others)
        return list(map(_overruled, looks, torch.split(stored, counts)))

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


def _overruled(look: Frames, stored: Tensor) -> Frames:
    if stored.min() < 0:
        return _with_bare_paper(look)
    certain = np.eye(look.probabilities.shape[1], dtype=np.float32)[stored.numpy()]
    nothing, whole = np.zeros_like(look.printed), replace(look.crop, coverage=1.0)
    return Frames(whole, look.image, 0, certain, look.rows, look.boxes, nothing, nothing, True)


def _with_bare_paper(look: Frames) -> Frames:
    """Bare paper holds no character, and a gap that the network cannot see across is a space."""
    probabilities = look.probabilities
    darkest = look.image.reshape(len(look.image), -1, STRIDE).max(axis=(0, 2))
    is_bare = np.convolve(darkest > _FAINTEST_INK, np.ones(3), "same") == 0
    probabilities[is_bare, 0] = 1 - probabilities[is_bare, SPACE]
    probabilities[is_bare, SPACE + 1 :] = look.illegible[is_bare] = 0
    inked = np.flatnonzero(probabilities[:, 0] < 0.5)
    middles = (inked[1:] + inked[:-1])[np.diff(inked) > _WIDEST_GAP] // 2
    probabilities[middles] = np.arange(probabilities.shape[1]) == SPACE
    return look


def as_ink(images: Sequence[NDArray[np.uint8]]) -> list[Darkness]:
    return [np.divide(image, 255, dtype=np.float32) for image in images]


def run(network: FrameNetwork, images: Sequence[Darkness]) -> list[tuple[Tensor, Tensor]]:
    """Each image's features and outputs, on the CPU."""
    device = network.head.weight.device
    results: dict[int, tuple[Tensor, Tensor]] = {}

    def run_strip(numbers: list[int]) -> None:
        with torch.no_grad(), torch.autocast(device.type, enabled=False):
            features, outputs = network([images[at] for at in numbers])
        counts = [images[at].shape[1] // STRIDE for at in numbers]
        pairs = zip(features.cpu().split(counts), outputs.cpu().split(counts), strict=True)
        results.update(zip(numbers, pairs, strict=True))

    run_all_on(device, run_strip, list(_strips(images, _STRIP_PIXELS[device.type])))
    return [results[at] for at in range(len(images))]


def _strips(images: Sequence[Darkness], most_pixels: int) -> Iterator[list[int]]:
    numbers: list[int] = []
    pixels = 0
    for at, image in enumerate(images):
        numbers.append(at)
        pixels += image.shape[1]
        if pixels >= most_pixels or at == len(images) - 1:
            yield numbers
            numbers, pixels = [], 0
