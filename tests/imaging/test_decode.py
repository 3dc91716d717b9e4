import sys

import numpy as np
import pytest
from PIL import Image, ImageOps

from glyphmatch import GlyphmatchError
from glyphmatch.imaging import decode
from glyphmatch.imaging.decode import read_pages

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
    + [("BMP", "P"), ("WEBP", "RGB"), ("GIF", "P")],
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


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "BMP", "WEBP"])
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
