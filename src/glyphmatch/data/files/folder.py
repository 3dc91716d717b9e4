"""A folder for each class, with a picture of one character in each file."""

import logging
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from glyphmatch.data.files.labels import parse_labels
from glyphmatch.data.files.stored import SAMPLE_SHEET_SUFFIX, Stored, check_size
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import IMAGE_SUFFIXES, read_pages
from glyphmatch.imaging.framing import SIDE
from glyphmatch.imaging.normalise import frame_glyph, normalise

_PART_NAMES = ({"train", "training"}, {"test", "testing"})
_SYSTEM_NAMES = {"__macosx", "__pycache__", "@eadir", "thumbs.db", "desktop.ini"}
_LARGEST_TILE = 64

_log = logging.getLogger(__name__)


def class_roots(root: Path) -> list[Path]:
    """The folder itself, or its train and test folders where those hold the classes."""
    folders = _folders(root)
    train, test = ([f for f in folders if f.name.lower() in names] for names in _PART_NAMES)
    if not (train and _folders(train[0])):
        return [root]
    return [train[0], *filter(_folders, test[:1])]


def read_folder(root: Path, cut_out: bool) -> Stored:
    files = [file for folder in _folders(root) for file in _class_files(folder)]
    check_size(len(files))
    images, labels = [], []
    for file in tqdm(files, "Reading", unit="file", disable=None, leave=False, delay=0.5):
        glyphs = _glyphs(file, cut_out)
        images += glyphs
        labels += [file.parent.name] * len(glyphs)
    if not images:
        raise GlyphmatchError(
            f"{root} needs a folder for each class, named after it and holding its images."
        )
    for name in sorted({folder.name for folder in _folders(root)} - set(labels)):
        _log.warning("%s holds no images, so it is not a class.", root / name)
    if loose := [file for file in _entries(root) if file.suffix.lower() in IMAGE_SUFFIXES]:
        _log.warning("Left out %s: images outside a class's folder have no label.", _some(loose))
    return Stored(np.stack(images), parse_labels(labels))


def _entries(folder: Path) -> list[Path]:
    """What the user put in a folder, in an order that is the same on every system."""
    return [
        entry
        for entry in sorted(folder.iterdir(), key=lambda entry: entry.name)
        if not entry.name.startswith(".")
        and not entry.name.endswith(SAMPLE_SHEET_SUFFIX)
        and entry.name.lower() not in _SYSTEM_NAMES
    ]


def _folders(root: Path) -> list[Path]:
    return [entry for entry in _entries(root) if entry.is_dir()]


def _class_files(folder: Path) -> list[Path]:
    entries = _entries(folder)
    if nested := next(filter(Path.is_dir, entries), None):
        raise GlyphmatchError(
            f"{nested} is a folder inside a class's folder, so its label is unclear; give the "
            "folder whose own folders are the classes."
        )
    return entries


def _glyphs(file: Path, cut_out: bool) -> list[NDArray[np.uint8]]:
    """A glyph for each page. A file without an image's extension is tried, but need not be one."""
    is_named_image = file.suffix.lower() in IMAGE_SUFFIXES
    if not (is_named_image or file.is_file()):
        return []
    try:
        glyphs = [frame_glyph(page) if cut_out else _glyph(page) for page in read_pages(file)]
    except GlyphmatchError as error:
        if is_named_image:
            raise
        _log.warning("Left out: %s", error)
        return []
    if not all(glyph.any() for glyph in glyphs):
        _log.warning("%s shows no character, and is learnt as a blank.", file)
    return glyphs


def _glyph(page: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A dataset's small, clean tiles skip the search for writing, which is most of the work."""
    edge = np.concatenate([page[0], page[-1], page[:, 0], page[:, -1]])
    is_dark, is_light = (np.mean(edge == level) > 0.8 for level in (0, 255))
    if max(page.shape) > _LARGEST_TILE or not (is_dark or is_light):
        return frame_glyph(page)
    tile = 255 - page if is_light else page
    return tile if tile.shape == (SIDE, SIDE) else normalise(tile[None])[0]


def _some(files: list[Path]) -> str:
    return f"{files[0]} and {len(files) - 1:,} more" if len(files) > 1 else str(files[0])
