"""The pages of a PDF as pictures, drawn by PDFium."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from io import SEEK_END
from math import ceil, prod, sqrt
from threading import RLock
from typing import BinaryIO

import pypdfium2 as pdfium
from PIL import Image
from pypdfium2.raw import FPDF_ERR_PASSWORD, FPDF_PAGEOBJ_IMAGE

_POINTS_PER_INCH = 72
_USUAL_DPI, _HIGHEST_DPI = 200, 320
_SHORTEST_LONG_SIDE, _LONGEST_DRAWN_SIDE = 1000, 5000
_TAIL_BYTES = 4096

_pdfium_lock = RLock()  # PDFium is not thread-safe, even across documents.


class Pdf:
    """Fails as Pillow does: with OSError for damage, and DecompressionBombError for size."""

    def __init__(self, file: BinaryIO, dpi: float | None, max_pixels: int) -> None:
        self._dpi, self._max_pixels = dpi, max_pixels
        # PDFium would rebuild a truncated file, and draw what is missing as blank paper.
        file.seek(max(file.seek(0, SEEK_END) - _TAIL_BYTES, 0))
        if b"%%EOF" not in file.read():
            raise OSError("the PDF is truncated")
        with _using_pdfium():
            self._document = pdfium.PdfDocument(file)
            self._document.init_forms()
            self.page_count = len(self._document)

    def picture(self, index: int) -> Image.Image:
        with _using_pdfium(), closing(self._document[index]) as page:
            return _render(page, self._dpi, self._max_pixels)

    def close(self) -> None:
        with _using_pdfium():
            self._document.close()


@contextmanager
def _using_pdfium() -> Iterator[None]:
    try:
        with _pdfium_lock:
            yield
    except pdfium.PdfiumError as error:
        if error.err_code == FPDF_ERR_PASSWORD:
            raise PermissionError("it needs a password; save a copy without one") from None
        raise OSError(error) from None


def _render(page: pdfium.PdfPage, dpi: float | None, max_pixels: int) -> Image.Image:
    images = list(page.get_objects([FPDF_PAGEOBJ_IMAGE]))
    scale = dpi / _POINTS_PER_INCH if dpi else _pixels_per_point(page, images)
    areas = [prod(page.get_size()) * scale**2, *(prod(image.get_px_size()) for image in images)]
    if max(areas) > max_pixels:
        raise Image.DecompressionBombError
    # The size is rounded up, and a scan that gained a pixel would be blurred.
    bitmap = page.render(scale * (1 - 1e-6))
    picture: Image.Image = bitmap.to_pil().convert("RGB")
    bitmap.close()
    return picture


def _pixels_per_point(page: pdfium.PdfPage, images: list[pdfium.PdfImage]) -> float:
    """A scan keeps its own resolution, or a whole fraction of it. Other pages get 200 dpi."""
    size: tuple[float, float] = page.get_size()
    scan_scales = []
    for image in images:
        left, bottom, right, top = image.get_bounds()
        if (area := (right - left) * (top - bottom)) > prod(size) / 2:
            scan_scales.append(sqrt(prod(image.get_px_size()) / area))
    if not scan_scales:
        return min(_USUAL_DPI / _POINTS_PER_INCH, _LONGEST_DRAWN_SIDE / max(size))
    scale = max(scan_scales)
    scale /= max(ceil(scale * _POINTS_PER_INCH / _HIGHEST_DPI), 1)
    return max(scale, _SHORTEST_LONG_SIDE / max(size))
