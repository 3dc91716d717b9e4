"""Files of arrays (npz, npy and idx), and which arrays are the images and which the labels."""

import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glyphmatch.data.files.emnist import as_emnist
from glyphmatch.data.files.stored import Stored, check_size
from glyphmatch.data.idx import read_idx
from glyphmatch.data.parts import IMAGE_WORDS, LABEL_WORDS, part_named, without_part
from glyphmatch.errors import GlyphmatchError

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, MemoryError, RuntimeError, TokenError, OSError)
_IDX_NAME = re.compile(r"(?<![a-z])(idx|ubyte)|(image|label)s?(\.gz)?$")
_FORMAT_WORDS = re.compile(r"idx\d?|u?byte|\.(gz|np[yz])$", re.IGNORECASE)
_ROLE_WORDS = re.compile(rf"(?<![a-z])({'|'.join(IMAGE_WORDS + LABEL_WORDS)})(?![a-z])")


def is_array_file(path: Path) -> bool:
    name = path.name.lower()
    is_table = bool(re.search(r"\.(csv|tsv|txt)(\.gz)?$", name))
    return name.endswith((".npz", ".npy")) or (bool(_IDX_NAME.search(name)) and not is_table)


def read_array_file(path: Path) -> list[Stored]:
    """A file of one array may be either of a pair, of which the other lies beside it."""
    arrays = _load(path)
    if len(arrays) != 1:
        return [Stored(arrays[x], arrays[y] if y else None) for x, y in pair_names(arrays)]
    (given,) = arrays.values()
    others = [array for other in _partners(path)[:1] for array in _load(other).values()]
    if len(others) != 1:
        if given.ndim == 1:
            raise GlyphmatchError(
                "It holds labels, but no file of images beside it is named alike."
            )
        return [as_emnist(Stored(given, None), path)]
    labels, images = sorted([given, *others], key=lambda array: array.size)
    return [as_emnist(Stored(images, labels), path)]


def pair_names(names: Iterable[str]) -> list[tuple[str, str | None]]:
    """The names of (images, labels) for the training part, and for a test part if there is one.

    A name may be a path such as dataset.train.images.
    """
    names = list(names)
    groups: dict[tuple[str | None, str], dict[str, str]] = defaultdict(dict)
    for name in names:
        parent, _, own = name.rpartition(".")
        role = {"arr_0": "x", "arr_1": "y"}.get(own, " ".join(without_part(own)))
        groups[part_named(name), parent][role or "data"] = name
    pairs = defaultdict(list)
    for (part, _), roles in groups.items():
        images, labels = (
            next((roles[word] for word in words if word in roles), None)
            for words in (IMAGE_WORDS, LABEL_WORDS)
        )
        if images:
            pairs[part].append((images, labels))
    train = pairs["train"] or pairs[None]
    # The test part must not stand in for a training part whose arrays have unknown names.
    has_train = any(part == "train" for part, _ in groups)
    if has_train <= len(train) <= 1 and len(pairs["test"]) <= 1 and train + pairs["test"]:
        return train + pairs["test"]
    raise GlyphmatchError(
        "It needs one pair of arrays named like images and labels, or X and y, but holds "
        f"{', '.join(names[:10]) or 'none'}."
    )


def pair_key(path: Path) -> str:
    """What is left of a file's name without its format, and without images or labels."""
    return f"{part_named(path.name)}:" + _ROLE_WORDS.sub("", _own_words(path)).replace(" ", "")


def _own_words(path: Path) -> str:
    return " ".join(without_part(_FORMAT_WORDS.sub("", path.name)))


def _holds_labels(path: Path) -> bool:
    return any(word in LABEL_WORDS for word in _ROLE_WORDS.findall(_own_words(path)))


def _partners(path: Path) -> list[Path]:
    """The files whose names differ only in saying labels for images, or the reverse."""
    found = [
        other
        for other in sorted(path.parent.iterdir())
        if is_array_file(other)
        and pair_key(other) == pair_key(path)
        and _holds_labels(other) != _holds_labels(path)
        and other.is_file()
    ]
    return sorted(found, key=lambda other: other.suffix != path.suffix)


def _load(path: Path) -> dict[str, NDArray[Any]]:
    if path.suffix.lower() not in (".npz", ".npy"):
        return {"": read_idx(path)}
    try:
        if path.suffix.lower() == ".npy":
            check_size(unpacked_bytes=path.stat().st_size)
            with path.open("rb") as file:
                return {"": np.lib.format.read_array(file)}
        with zipfile.ZipFile(path) as packed:
            check_size(unpacked_bytes=sum(entry.file_size for entry in packed.infolist()))
        with np.load(path) as archive:
            names = archive.files
            if len(names) != 1:
                names = [name for pair in pair_names(names) for name in pair if name]
            return {name: np.asarray(archive[name]) for name in names}
    except GlyphmatchError:
        raise
    except (*_DAMAGE, ValueError) as error:
        if "allow_pickle" in str(error):
            raise GlyphmatchError(
                f"{path} holds pickled Python objects, which could run code; save them again as "
                "numbers, or as text with .astype(str)."
            ) from error
        raise GlyphmatchError(f"{path} is not a NumPy file, or is truncated or damaged.") from error
