"""Image files and PDFs as upright grey pages."""

import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import reduce
from itertools import permutations
from math import inf
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from glyphmatch.errors import GlyphmatchError

if TYPE_CHECKING:
    from glyphmatch.imaging.pdf import Pdf

Grey = NDArray[Any]
"""Of uint8, which OpenCV's type hints do not keep track of."""

MAX_PIXELS = 120_000_000

Image.init()
# Pillow only identifies these, or hands them to outside programs.
_NOT_DECODED = {"BUFR", "EPS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF"}
# They are tried in turn, so the commonest come first.
_FORMATS = tuple(dict.fromkeys(["PNG", "JPEG", *(f for f in Image.ID if f not in _NOT_DECODED)]))
_PAGED_FORMATS = ("TIFF", "DCX")

IMAGE_SUFFIXES = frozenset(
    {suffix for suffix, name in Image.registered_extensions().items() if name in _FORMATS}
    | {".heic", ".heif", ".pdf"}
)

_HEIC_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif1", b"ftypmsf1")
_TIFF_THUMBNAIL = 1
# What Pillow's decoders raise on a damaged file.
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, LookupError, RuntimeError)
_DAMAGE_WARNING = re.compile("truncated|corrupt", re.IGNORECASE)
_FEWEST_DITHER_DOTS, _DITHER_DOT_SHARE, _DITHER_BLUR = 200, 0.15, 1.5
_STRIP_PIXELS = 130_000
_TINGE = 24
"""Levels of colour that are put down to the sensor's noise and the light, and not to a pen."""


class Pages:
    """The pages of a PDF or TIFF, or the one picture of another format, decoded when asked for.

    The format is told from the file's content. Errors call the file `name`. A PDF is drawn at
    `dpi`, by default at 200 or, where it is a scan, at the scan's own resolution.
    """

    def __init__(self, file: BinaryIO, name: str, dpi: float | None = None) -> None:
        self._name = name
        with _explained(name):
            self._source = _open(file, name, dpi)

    def __len__(self) -> int:
        return self._source.page_count

    def __getitem__(self, index: int) -> Grey:
        return to_grey(self._borrowed(index), self._name)

    def __iter__(self) -> Iterator[Grey]:
        return (self[index] for index in range(len(self)))

    def picture(self, index: int) -> Image.Image:
        """A page upright and in its own colours."""
        return self._borrowed(index).copy()

    def _borrowed(self, index: int) -> Image.Image:
        """It lasts until the next is asked for, or the file is closed."""
        index = range(len(self))[index]
        with _explained(f"{self._name}, page {index + 1}," if len(self) > 1 else self._name):
            return self._source.picture(index)

    def close(self) -> None:
        self._source.close()


@contextmanager
def open_pages(path: str | PathLike[str], dpi: float | None = None) -> Iterator[Pages]:
    with Path(path).open("rb") as file, closing(Pages(file, str(path), dpi)) as pages:
        yield pages


def read_pages(path: str | PathLike[str], dpi: float | None = None) -> Iterator[Grey]:
    with open_pages(path, dpi) as pages:
        yield from pages


def is_image(path: Path) -> bool:
    """Whether a file has the extension of an image or a PDF, or opens as one all the same."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return True
    with suppress(GlyphmatchError, OSError), open_pages(path):
        return True
    return False


def to_grey(image: Image.Image, name: str = "The image") -> Grey:
    """The image as its viewer would see it: upright, and on a ground that shows its ink."""
    with _explained(name):
        image = _upright(image)
    if image.mode.startswith(("I", "F")):
        return _stretched(np.asarray(image, np.float32))
    if image.has_transparency_data:
        image = _flattened(image.convert("RGBA"))
    if image.mode in ("1", "L", "LAB"):
        grey = np.asarray(image.getchannel("L") if image.mode == "LAB" else image.convert("L"))
    else:
        grey = _colours_as_ink(image if image.mode == "RGB" else image.convert("RGB"))
    return cv2.GaussianBlur(grey, (0, 0), _DITHER_BLUR) if _is_dithered(grey) else grey


class _Frames:
    """A file that Pillow decodes."""

    def __init__(self, file: BinaryIO, formats: tuple[str, ...]) -> None:
        # At a TIFF's broken list of pages Pillow only warns, and would repeat the page before.
        with warnings.catch_warnings(record=True, action="always") as complaints:
            self._image = image = Image.open(file, formats=formats)
            count = getattr(image, "n_frames", 1) if image.format in _PAGED_FORMATS else 1
        if image.format == "TIFF" and any(
            _DAMAGE_WARNING.search(str(c.message)) for c in complaints
        ):
            raise OSError("its list of pages is cut short")
        self._frames = [0, *(frame for frame in range(1, count) if not self._is_thumbnail(frame))]
        self.page_count = len(self._frames)

    def picture(self, index: int) -> Image.Image:
        if self._image.format in _PAGED_FORMATS:
            self._image.seek(self._frames[index])
        picture = _upright(self._image)
        picture.load()
        return picture

    def close(self) -> None:
        self._image.close()

    def _is_thumbnail(self, frame: int) -> bool:
        self._image.seek(frame)
        return bool(self._image.getexif().get(ExifTags.Base.NewSubfileType, 0) & _TIFF_THUMBNAIL)


def _open(file: BinaryIO, name: str, dpi: float | None) -> "Pdf | _Frames":
    head = file.read(32)
    if b"%PDF-" in head:
        from glyphmatch.imaging.pdf import Pdf

        return Pdf(file, dpi, MAX_PIXELS)
    if not head[4:].startswith(_HEIC_BRANDS) or b"avif" in head:
        return _Frames(file, _FORMATS)
    try:
        from pillow_heif import register_heif_opener
    except ImportError:
        raise GlyphmatchError(
            f"{name} is a HEIC image, which needs: pip install pillow-heif."
        ) from None
    register_heif_opener()
    return _Frames(file, ("HEIF",))


def _upright(image: Image.Image) -> Image.Image:
    """Turned as its Exif says, and with square pixels, which a fax does not have."""
    across, down = map(float, image.info.get("dpi", (1, 1)))
    aspect = across / down if 0 < across < inf and 0 < down < inf else 1.0
    stretch = max(aspect, 1 / aspect)
    if not 1.5 < stretch < 4.5:
        stretch = 1
    if image.width * image.height * stretch > MAX_PIXELS:
        raise Image.DecompressionBombError
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    if orientation != 1:
        image = ImageOps.exif_transpose(image)
    if stretch == 1:
        return image
    grows_taller = (aspect > 1) != (orientation in (5, 6, 7, 8))
    width, height = image.size
    size = (width, round(height * stretch)) if grows_taller else (round(width * stretch), height)
    if image.mode == "1":  # Dither is plain to see only before the stretch.
        image = Image.fromarray(to_grey(Image.fromarray(np.asarray(image))))
    image = image.resize(size, Image.Resampling.BILINEAR)
    image.info.pop("dpi", None)
    return image


def _stretched(levels: NDArray[np.float32]) -> Grey:
    """Deep images seldom use their whole range, so their brightest level becomes white."""
    levels = np.nan_to_num(levels, posinf=0).clip(min=0)
    levels *= 255 / (levels.max() or 1)
    return levels.round().astype(np.uint8)


def _flattened(image: Image.Image) -> Image.Image:
    colours, alpha = image.convert("RGB"), image.getchannel("A")
    if alpha.getextrema()[0] == 255:
        return colours
    shown = np.cumsum(image.convert("L").histogram(mask=alpha))
    low, middle, high = np.searchsorted(shown, shown[-1] * np.array([0.001, 0.5, 0.999]))
    is_sheet = high - low > 32 and np.mean(np.asarray(alpha)) > 128
    # A clear margin continues the sheet; bare strokes need a ground that is unlike them.
    ground = int(middle) if is_sheet else 255 * int(middle < 170)
    return Image.composite(colours, Image.new("RGB", image.size, (ground,) * 3), alpha)


def _colours_as_ink(image: Image.Image) -> Grey:
    """Halfway from luma to the channel that is least like the paper's.

    By luma alone a yellow pen is nearly white; by that channel alone a highlighter hides writing.
    """
    sample = np.asarray(image.resize((32, 32), Image.Resampling.NEAREST)).reshape(-1, 3)
    # A strip at a time stays in the processor's cache.
    (width, height), step = image.size, _STRIP_PIXELS // image.width + 1
    paper = np.tile(np.sort(sample, axis=0)[len(sample) // 2], (min(step, height), width, 1))
    paper_luma = cv2.cvtColor(paper[:1, :1], cv2.COLOR_RGB2GRAY).item()
    grey = np.empty((height, width), np.uint8)
    for top in range(0, height, step):
        strip = np.asarray(image.crop((0, top, width, min(top + step, height))))
        lighter, darker = (
            reduce(cv2.max, cv2.split(cv2.subtract(one, other)))
            for one, other in permutations([strip, paper[: len(strip)]])
        )
        extreme = cv2.addWeighted(lighter, 1, darker, -1, paper_luma)
        luma = cv2.cvtColor(strip, cv2.COLOR_RGB2GRAY)
        low, high = cv2.subtract(extreme, _TINGE), cv2.add(extreme, _TINGE)  # type: ignore[call-overload]
        grey[top : top + step] = cv2.addWeighted(luma, 0.5, luma.clip(low, high), 0.5, 0)
    return grey


def _is_dithered(grey: Grey) -> bool:
    """Whether the picture is black and white, with much of the rarer of the two in lone dots."""
    sample = grey[::13, ::13]
    if grey.size < 10 * _FEWEST_DITHER_DOTS or ((sample > 0) & (sample < 255)).any():
        return False
    dots = np.count_nonzero(cv2.convertScaleAbs(cv2.Laplacian(grey, cv2.CV_16S), alpha=0.25) == 255)
    white = np.count_nonzero(grey)
    return bool(dots > max(_FEWEST_DITHER_DOTS, _DITHER_DOT_SHARE * min(white, grey.size - white)))


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except GlyphmatchError:
        raise
    except Image.DecompressionBombError:
        raise GlyphmatchError(
            f"{name} has more than the limit of {MAX_PIXELS:,} pixels; shrink or crop it."
        ) from None
    except PermissionError as error:
        raise GlyphmatchError(f"{name} is locked: {error}.") from None
    except UnidentifiedImageError:
        raise GlyphmatchError(f"{name} is not an image or a PDF, or is damaged.") from None
    except (*_DAMAGE, struct.error) as error:
        raise GlyphmatchError(f"{name} is damaged: {str(error).strip().rstrip('.')}.") from error
