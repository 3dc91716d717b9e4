"""Image files of one character each, as one array."""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tqdm import tqdm

from glyphmatch._utils.threads import blocks
from glyphmatch.data.files.labels import parse_labels
from glyphmatch.data.files.stored import ReadOptions, Stored, check_size, has_colour
from glyphmatch.imaging.cutout import cut_out_only_character
from glyphmatch.imaging.decode import Grey, open_pages, to_grey
from glyphmatch.imaging.framing import SIDE
from glyphmatch.imaging.normalise import normalise
from glyphmatch.imaging.polarity import has_dark_ink, mostly_dark_ink

_LARGEST_CLEAN_TILE, _LARGEST_KEPT_TILE = 64, 128
_IMAGES_PER_BLOCK = 1024
_WHITE = np.ones(3, np.float32)

_log = logging.getLogger(__name__)


def read_image_files(files: list[Path], labels: list[str] | None, options: ReadOptions) -> Stored:
    """Every page of a file is an image, with that file's label."""
    check_size(len(files))
    origins: list[int] = []

    def pictures() -> Iterator[Image.Image]:
        progress = tqdm(files, "Reading", unit="file", disable=None, leave=False, delay=0.5)
        for number, file in enumerate(progress):
            with open_pages(file) as pages:
                origins.extend([number] * len(pages))
                yield from map(pages.picture, range(len(pages)))

    images = stack_pictures(pictures(), options)
    if labels is None:
        return Stored(images, None, names=[files[number].name for number in origins])
    if images.ndim == 3:
        for blank in np.flatnonzero(~images.any(axis=(1, 2))):
            _log.warning("%s shows no character, and is learnt as a blank.", files[origins[blank]])
    return Stored(images, parse_labels([labels[number] for number in origins]), from_pictures=True)


def stack_pictures(
    pictures: Iterable[Image.Image], options: ReadOptions, is_dataset: bool = False
) -> NDArray[Any]:
    """Small pictures of one size keep their pixels if they are a dataset's, or for their colour.

    Others, and writing on paper, become 28 x 28 cut-outs. With `colour` these show their ink's.
    """
    cut_out, colour = options.get("cut_out", False), options.get("colour", False)
    tiles: list[Image.Image] = []
    rest = iter(pictures)
    for picture in rest:
        tiles.append(picture)
        may_keep = (is_dataset or colour) and not cut_out and picture.size == tiles[0].size
        if not may_keep or max(picture.size) > _LARGEST_KEPT_TILE:
            break
    else:
        if colour and any(map(_is_coloured, tiles)):
            kept = np.stack([np.asarray(_on_white(tile)) for tile in tiles])
            if is_dataset or not mostly_dark_ink(kept.min(axis=3)):
                return kept
        elif is_dataset:
            return np.stack(list(map(to_grey, tiles)))
    glyphs, tints = [], []
    for picture in chain(tiles, rest):
        glyphs.append(_glyph(to_grey(picture), cut_out))
        tints.append(_tint(picture) if colour else _WHITE)
    images = np.stack(glyphs)
    for rows in blocks(len(images), _IMAGES_PER_BLOCK):
        block = images[rows]
        block[has_dark_ink(block).numpy() | (block.min(axis=(1, 2)) == 255)] ^= 255
    if not has_colour(np.array(tints)):
        return images
    return np.asarray(np.rint(images[..., None] * np.array(tints)[:, None, None]), np.uint8)


def _tint(picture: Image.Image) -> NDArray[Any]:
    """How far the ink is from the paper in each channel, where the furthest is 1."""
    if Image.getmodebase(picture.mode) == "L":
        return _WHITE
    small = _on_white(picture).reduce(-(-max(picture.size) // _LARGEST_KEPT_TILE))
    pixels = np.asarray(small, np.float32).reshape(-1, 3)
    contrast = np.abs(pixels - np.median(pixels, axis=0))
    strength = contrast.max(axis=1)
    ink = contrast[strength >= strength.max() / 2].mean(axis=0)
    return ink / ink.max() if ink.any() else _WHITE


def _is_coloured(picture: Image.Image) -> bool:
    is_grey = Image.getmodebase(picture.mode) == "L"
    return not is_grey and has_colour(np.asarray(_on_white(picture)))


def _on_white(picture: Image.Image) -> Image.Image:
    white = Image.new("RGBA", picture.size, "white")
    return Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")


def _glyph(page: Grey, cut_out: bool) -> Grey:
    """Small tiles on pure black or white skip the search for writing, which is most of the work."""
    edge = np.concatenate([page[0], page[-1], page[:, 0], page[:, -1]])
    pure = 0 if cut_out else np.bincount(edge, minlength=256)[[0, 255]].max() / len(edge)
    if page.shape == (SIDE, SIDE) and pure > 0.5:  # Fashion-MNIST's garments reach the edge.
        return page
    if pure > 0.8 and max(page.shape) <= _LARGEST_CLEAN_TILE:
        return np.asarray(normalise(page[None])[0])
    return cut_out_only_character(page)
