"""The pages of a PDF as pictures, drawn by PDFium."""

from collections.abc import Iterator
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


class PasswordError(Exception):
    """The file opens only with a password."""


def render_pages(file: BinaryIO, max_pixels: int) -> Iterator[Image.Image]:
    """Raises what Pillow would: OSError for damage, DecompressionBombError for too many pixels."""
    # PDFium would rebuild a truncated file, and draw what is missing as blank paper.
    file.seek(max(file.seek(0, SEEK_END) - _TAIL_BYTES, 0))
    if b"%%EOF" not in file.read():
        raise OSError("the PDF is truncated")
    try:
        with _pdfium_lock:
            document = pdfium.PdfDocument(file)
            document.init_forms()
            page_count = len(document)
        try:
            for number in range(page_count):
                with _pdfium_lock:
                    picture = _render(document[number], max_pixels)
                yield picture
        finally:
            with _pdfium_lock:
                document.close()
    except pdfium.PdfiumError as error:
        raise (PasswordError() if error.err_code == FPDF_ERR_PASSWORD else OSError(error)) from None


def _render(page: pdfium.PdfPage, max_pixels: int) -> Image.Image:
    images = list(page.get_objects([FPDF_PAGEOBJ_IMAGE]))
    scale = _pixels_per_point(page, images)
    areas = [prod(page.get_size()) * scale**2, *(prod(image.get_px_size()) for image in images)]
    if max(areas) > max_pixels:
        raise Image.DecompressionBombError
    # The size is rounded up, and a scan that gained a pixel would be blurred.
    bitmap = page.render(scale * (1 - 1e-6))
    picture: Image.Image = bitmap.to_pil().convert("RGB")
    bitmap.close()
    page.close()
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
