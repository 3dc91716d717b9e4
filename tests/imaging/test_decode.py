import sys

import numpy as np
import pypdfium2 as pdfium
import pytest
from PIL import Image, ImageOps

from glyphmatch import GlyphmatchError
from glyphmatch.imaging import decode
from glyphmatch.imaging.decode import is_image, open_pages, read_pages

PIXELS = np.full((48, 64), 255, np.uint8)
PIXELS[8:40, 8:16] = PIXELS[32:40, 8:32] = 0
PICTURE = Image.fromarray(PIXELS)


@pytest.fixture
def saved(tmp_path):
    def save(image, kind, **options):
        image.save(tmp_path / "picture.dat", kind, **options)
        return tmp_path / "picture.dat"

    return save


def assert_shows(path, *expected):
    for page, pixels in zip(read_pages(path), expected, strict=True):
        assert page.dtype == np.uint8
        assert np.array_equal(page > 127, pixels > 127)


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("PNG", mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")]
    + [("TIFF", mode) for mode in ("1", "CMYK", "F", "I")]
    + [("JPEG", mode) for mode in ("L", "RGB", "CMYK")]
    + [("BMP", "P"), ("WEBP", "RGB"), ("GIF", "P")]
    + [(kind, "RGB") for kind in ("AVIF", "JPEG2000", "PCX", "QOI", "SGI", "TGA")],
)
def test_formats_and_modes_under_any_name(saved, kind, mode):
    assert_shows(saved(PICTURE.convert(mode), kind), PIXELS)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("white", [4095, 65535])
def test_sixteen_bits_are_scaled_not_clipped(saved, kind, white):
    deep = np.where(PIXELS, white, white // 5).astype(np.uint16)
    assert_shows(saved(Image.fromarray(deep), kind), PIXELS)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF"])
@pytest.mark.parametrize(("orientation", "turn"), [(3, 180), (6, 90), (8, 270)])
def test_exif_rotation(saved, kind, orientation, turn):
    if kind == "HEIF":
        pytest.importorskip("pillow_heif").register_heif_opener()
    exif = Image.Exif()
    exif[274] = orientation
    turned = PICTURE.convert("RGB").rotate(turn, expand=True)
    assert_shows(saved(turned, kind, exif=exif.tobytes()), PIXELS)


@pytest.mark.parametrize("ink", [0, 255])
def test_strokes_on_a_clear_ground_show(saved, ink):
    strokes = Image.merge("LA", [Image.new("L", PICTURE.size, ink), ImageOps.invert(PICTURE)])
    assert_shows(saved(strokes, "PNG"), 255 - PIXELS if ink else PIXELS)


def test_a_clear_margin_continues_the_sheet(saved):
    sheet = PICTURE.convert("RGBA").crop((0, 0, 70, 48))
    assert_shows(saved(sheet, "PNG"), np.pad(PIXELS, ((0, 0), (0, 6)), constant_values=255))


def test_every_page_of_a_tiff_but_one_frame_of_an_animation(saved):
    more = {"save_all": True, "append_images": [PICTURE.rotate(90, expand=True).convert("RGB")]}
    assert_shows(saved(PICTURE, "TIFF", **more), PIXELS, np.rot90(PIXELS))
    assert_shows(saved(PICTURE.convert("RGB"), "MPO", **more), PIXELS)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "BMP", "WEBP", "AVIF", "PDF"])
def test_damage_never_escapes_as_another_error(saved, kind):
    path, rng = saved(PICTURE, kind), np.random.default_rng(0)
    whole, refused = path.read_bytes(), 0
    for attempt in range(60):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[rng.integers(min(len(whole), 200), size=2)] = rng.integers(256, size=2)
        path.write_bytes(damaged.tobytes() if attempt % 2 else whole[: rng.integers(len(whole))])
        try:
            list(read_pages(path))
        except GlyphmatchError as error:
            refused += "picture.dat" in str(error)
    assert refused >= 25


@pytest.mark.parametrize("side", [11_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    (tmp_path / "vast.pgm").write_bytes(f"P5 {side} {side} 255 ".encode())
    with pytest.raises(GlyphmatchError, match=f"limit of {decode.MAX_PIXELS:,} pixels"):
        next(read_pages(tmp_path / "vast.pgm"))


def test_heic_without_the_extra_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / "photo.jpg").write_bytes(b"\0\0\0\x18ftypheic" + bytes(50))
    with pytest.raises(GlyphmatchError, match="pip install pillow-heif"):
        next(read_pages(tmp_path / "photo.jpg"))


SHEET = PICTURE.resize((1024, 768), Image.Resampling.NEAREST)


@pytest.mark.parametrize("dpi", [72, 150, 300])
def test_a_scanned_pdf_keeps_its_pixels(saved, dpi):
    pages = [SHEET.convert("1"), SHEET.rotate(90, expand=True).convert("1")]
    path = saved(pages[0], "PDF", save_all=True, append_images=pages[1:], resolution=dpi)
    assert is_image(path)
    assert_shows(path, *(np.asarray(page.convert("L")) for page in pages))


def test_a_fine_scan_is_reduced_and_a_drawing_gets_200_dpi(saved, tmp_path):
    fine = saved(SHEET.resize((2400, 1800)), "PDF", resolution=600)
    assert next(read_pages(fine)).shape == (900, 1200)
    document = pdfium.PdfDocument.new()
    document.new_page(360, 720)
    document.new_page(14_400, 7200)
    document.save(tmp_path / "blank.pdf")
    assert [page.shape for page in read_pages(tmp_path / "blank.pdf")] == [
        (2000, 1000),
        (2500, 5000),
    ]


@pytest.mark.parametrize("kind", ["PDF", "TIFF"])
def test_a_page_over_the_limit_does_not_cost_the_others(saved, monkeypatch, kind):
    monkeypatch.setattr(decode, "MAX_PIXELS", 1_000_000)
    more = [SHEET.resize((2000, 2000)), SHEET.rotate(90, expand=True)]
    with open_pages(saved(SHEET, kind, save_all=True, append_images=more)) as pages:
        with pytest.raises(GlyphmatchError, match=r"page 2, .*limit"):
            pages[1]
        assert (len(pages), pages[2].shape, pages[0].shape) == (3, (1024, 768), (768, 1024))


def test_a_pdf_at_a_stated_resolution(saved):
    assert next(read_pages(saved(SHEET, "PDF", resolution=100), dpi=50)).shape == (384, 512)


@pytest.mark.parametrize(("kind", "options"), [("PDF", {}), ("TIFF", {"compression": "tiff_lzw"})])
def test_a_truncated_file_of_pages_is_called_damaged(saved, kind, options):
    path = saved(PICTURE, kind, save_all=True, append_images=[PICTURE] * 4, **options)
    whole = path.read_bytes()
    for length in range(20, len(whole) - 20, 17):
        path.write_bytes(whole[:length])
        with pytest.raises(GlyphmatchError, match="damaged"):
            list(read_pages(path))


@pytest.mark.parametrize(("size", "dpi"), [((64, 24), (204, 102)), ((32, 48), (200, 400))])
@pytest.mark.parametrize("mode", ["1", "L"])
def test_a_fax_gets_square_pixels(saved, size, dpi, mode):
    fax = PICTURE.resize(size, Image.Resampling.NEAREST).convert(mode)
    assert_shows(saved(fax, "TIFF", dpi=dpi), PIXELS)


@pytest.mark.parametrize("kind", ["TIFF", "PDF"])
def test_dither_becomes_grey_but_plain_black_and_white_stays_sharp(saved, kind):
    page = next(read_pages(saved(SHEET.point(lambda v: 40 + v * 0.6).convert("1"), kind)))
    assert np.mean((page > 115) == (np.asarray(SHEET) > 127)) > 0.995
    assert np.array_equal(next(read_pages(saved(SHEET.convert("1"), kind))), SHEET)


@pytest.mark.parametrize(
    ("ink", "paper"),
    [(ink, "white") for ink in ("yellow", "cyan", "lime", "orange", "red")]
    + [("blue", "yellow"), ("black", "pink"), ("blue", "black")],
)
def test_any_pen_stands_out_from_its_paper(saved, ink, paper):
    page = next(read_pages(saved(ImageOps.colorize(PICTURE, ink, paper), "PNG"))).astype(int)
    assert (page[0, 0] - page[10, 10]) * (-1 if paper == "black" else 1) > 90


def test_writing_shows_through_a_highlighter(saved):
    marked = ImageOps.colorize(PICTURE, "black", "white")
    marked.paste(ImageOps.colorize(PICTURE, "black", "yellow").crop((0, 0, 20, 48)))
    assert np.array_equal(next(read_pages(saved(marked, "PNG"))) > 100, PIXELS > 100)


def test_postscript_is_not_handed_to_another_program(saved):
    with pytest.raises(GlyphmatchError, match="not an image"):
        next(read_pages(saved(PICTURE, "EPS")))


def test_colour_noise_adds_nothing_to_the_grey(saved):
    noise = np.random.default_rng(0).integers(-8, 9, (48, 64, 3))
    picture = Image.fromarray((110 + noise).astype(np.uint8))
    page = next(read_pages(saved(picture, "PNG"))).astype(int)
    assert abs(page - np.asarray(picture.convert("L"))).max() <= 1
