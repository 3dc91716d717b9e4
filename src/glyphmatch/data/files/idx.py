"""A pair of idx files, one of images and one of labels."""

import re
from pathlib import Path

from glyphmatch.data.files.emnist import as_emnist
from glyphmatch.data.files.stored import Stored
from glyphmatch.data.idx import read_idx
from glyphmatch.errors import GlyphmatchError

_ROLE = re.compile(r"(image|label)s?")
_DECORATION = re.compile(r"idx\d?|u?byte|\.gz$|[-._ ]")


def is_idx_name(path: Path) -> bool:
    return bool(re.search(r"idx|ubyte|(image|label)s?(\.gz)?$", path.name.lower()))


def read_idx_pair(path: Path) -> Stored:
    """`path` may be either file of the pair."""
    given = read_idx(path)
    if given.ndim == 1:
        return as_emnist(Stored(read_idx(_partner(path, "image")), given), path)
    return as_emnist(Stored(given, read_idx(_partner(path, "label"))), path)


def _partner(path: Path, role: str) -> Path:
    """The file whose name differs only in saying labels for images, or the reverse."""
    wanted = _ROLE.sub(role, _bare_name(path))
    found = [
        other
        for other in sorted(path.parent.iterdir())
        if _bare_name(other) == wanted != _bare_name(path) and other.is_file()
    ]
    if not found:
        raise GlyphmatchError(
            f"Its {role}s file is not beside it; name the two alike, as with "
            "train-images-idx3-ubyte and train-labels-idx1-ubyte."
        )
    return next((other for other in found if other.suffix == path.suffix), found[0])


def _bare_name(path: Path) -> str:
    return _DECORATION.sub("", _ROLE.sub(r"\1", path.name.lower()))
