"""Image files as upright grey pages."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from glyphmatch.errors import GlyphmatchError

Grey = NDArray[Any]
"""Of uint8, which OpenCV's type hints do not keep track of."""

MAX_PIXELS = 120_000_000
IMAGE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".tif", ".tiff", ".bmp", ".webp", ".gif"}
    | {".heic", ".heif", ".pbm", ".pgm", ".ppm"}
)

# Named, because Pillow would hand some other formats to outside programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
_HEIC_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif1", b"ftypmsf1")
_TIFF_SUBFILE_TYPE, _TIFF_THUMBNAIL = 254, 1
_TOO_LARGE = f"has more than the limit of {MAX_PIXELS:,} pixels; shrink or crop it."
# What Pillow's decoders raise on a damaged file.
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, LookupError, struct.error)


def read_pages(path: str | PathLike[str]) -> Iterator[Grey]:
    """Each page of a TIFF, or the one picture of another format, whatever the file's extension."""
    with Path(path).open("rb") as file:
        with _explained(path):
            image = Image.open(file, formats=_formats_for(file, path))
        for number in count():
            with _explained(path):
                if number and not _turn_to(image, number):
                    return
                if number and image.getexif().get(_TIFF_SUBFILE_TYPE, 0) & _TIFF_THUMBNAIL:
                    continue
                image.draft("L", None)  # A JPEG then skips its colour planes.
                page = to_grey(image, str(path))
            yield page


def is_image(path: Path) -> bool:
    """Whether a file has an image's extension, or opens as one in spite of its name."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return True
    with suppress(GlyphmatchError, OSError), path.open("rb") as file, _explained(path):
        Image.open(file, formats=_formats_for(file, path))
        return True
    return False


def to_grey(image: Image.Image, name: str = "The image") -> Grey:
    """The image as its viewer would see it: upright, and on a ground that shows its ink."""
    if image.width * image.height > MAX_PIXELS:
        raise GlyphmatchError(f"{name} {_TOO_LARGE}")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        return _stretched(np.asarray(image, np.float32))
    if image.has_transparency_data:
        return _flattened(image.convert("RGBA"))
    return np.asarray(image.getchannel("L") if image.mode == "LAB" else image.convert("L"))


def _stretched(levels: NDArray[np.float32]) -> Grey:
    """Deep images seldom use their whole range, so their brightest level becomes white."""
    levels = np.nan_to_num(levels, posinf=0).clip(min=0)
    levels *= 255 / (levels.max() or 1)
    return levels.round().astype(np.uint8)


def _flattened(image: Image.Image) -> Grey:
    grey, alpha = image.convert("L"), image.getchannel("A")
    if alpha.getextrema()[0] == 255:
        return np.asarray(grey)
    shown = np.cumsum(grey.histogram(mask=alpha))
    low, middle, high = np.searchsorted(shown, shown[-1] * np.array([0.001, 0.5, 0.999]))
    is_sheet = high - low > 32 and np.mean(np.asarray(alpha)) > 128
    # A clear margin continues the sheet; bare strokes need a ground that is unlike them.
    ground = int(middle) if is_sheet else 255 * int(middle < 170)
    return np.asarray(Image.composite(grey, Image.new("L", image.size, ground), alpha))


def _formats_for(file: BufferedReader, path: str | PathLike[str]) -> tuple[str, ...]:
    if not file.peek(12)[4:].startswith(_HEIC_BRANDS):
        return _FORMATS
    try:
        from pillow_heif import register_heif_opener
    except ImportError:
        raise GlyphmatchError(
            f"{path} is a HEIC image, which needs: pip install pillow-heif."
        ) from None
    register_heif_opener()
    return ("HEIF",)


def _turn_to(image: Image.Image, page: int) -> bool:
    if image.format != "TIFF":
        return False
    try:
        image.seek(page)
    except EOFError:
        return False
    return True


@contextmanager
def _explained(path: str | PathLike[str]) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except GlyphmatchError:
        raise
    except Image.DecompressionBombError:
        raise GlyphmatchError(f"{path} {_TOO_LARGE}") from None
    except UnidentifiedImageError:
        raise GlyphmatchError(
            f"{path} is not a PNG, JPEG, TIFF, BMP, WebP or HEIC image."
        ) from None
    except _DAMAGE as error:
        raise GlyphmatchError(f"{path} is damaged: {str(error).strip().rstrip('.')}.") from error
