import csv

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw
from written_pages import CONDITIONS, Style, character_errors, mixed_style

import glyphmatch
from glyphmatch import AccurateClassifier, GlyphmatchError

HARD = {"touching", "several strokes", "squared in black"}


@pytest.fixture
def read(digit_model):
    """A classifier reads whatever it is given, so with one every fault of the layout shows."""
    return lambda image, model=None: glyphmatch.read(image, model or digit_model)


def error_rate(read, pages):
    counts = [
        (character_errors(read(image).text, t), len("".join(t.split()))) for image, t in pages
    ]
    errors, characters = np.sum(counts, axis=0)
    return errors / characters


def drawing(*strokes, size=(300, 300), pen=6):
    image = Image.new("L", size, 255)
    for stroke in strokes:
        ImageDraw.Draw(image).line(stroke, 0, pen)
    return image


@pytest.mark.parametrize("name", CONDITIONS)
def test_each_condition(read, page, name):
    style = CONDITIONS[name]
    count = -(-40 // (style.lines * style.per_line))
    rate = error_rate(read, (page(style, seed) for seed in range(count)))
    assert rate <= (0.09 if name in HARD else 0.03)


def test_conditions_together(read, page):
    styles = [mixed_style(np.random.default_rng(seed)) for seed in range(12)]
    assert error_rate(read, (page(style, seed) for seed, style in enumerate(styles))) <= 0.04


@pytest.mark.parametrize("name", ["plain", "tilt", "boxes", "separate boxes"])
def test_lines_spaces_and_empty_boxes(read, page, name):
    image, text = page(CONDITIONS[name])
    assert " " in text
    assert read(image).text == text


@pytest.mark.parametrize("name", ["plain", "shadow and colour cast", "ruled", "squared", "boxes"])
@pytest.mark.parametrize("light_on_dark", [False, True])
def test_a_blank_page_has_no_text(read, page, name, light_on_dark):
    image, _ = page(CONDITIONS[name], darkness=0, tilt=4, noise=5, light_on_dark=light_on_dark)
    assert read(image).text == ""


ACROSS, DOWN = np.meshgrid(np.linspace(-1, 1, 1100), np.linspace(-1, 1, 800))
LIGHT = {"from one side": 0.78 + 0.22 * ACROSS, "vignette": 1 - (ACROSS**2 + DOWN**2) / 4}


def lit(image, light):
    noise = np.random.default_rng(0).normal(0, 3, ACROSS.shape)
    return (np.asarray(image) * 0.9 * LIGHT[light] + noise).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("light", LIGHT)
def test_uneven_light_is_not_text(read, light):
    assert read(lit(drawing(size=(1100, 800)), light)).text == ""


def test_a_bold_character_in_shadow_is_kept(read):
    image = drawing(*[(x, 360, x, 440) for x in range(400, 1000, 100)], size=(1100, 800))
    ImageDraw.Draw(image).ellipse((110, 360, 170, 440), outline=0, width=14)
    assert read(lit(image, "from one side")).text.replace(" ", "") == "0111111"


def test_a_punched_hole_is_not_a_zero(read):
    image = drawing(*[(x, 160, x, 220) for x in (300, 360, 420)], size=(600, 400))
    ImageDraw.Draw(image).ellipse((40, 170, 85, 215), fill=30)
    assert read(image).text == "111"


def test_specks_alone_are_not_text(read):
    image = np.full((600, 900), 255, np.uint8)
    for x, y, radius in np.random.default_rng(0).integers(1, [900, 600, 5], (40, 3)).tolist():
        cv2.circle(image, (x, y), radius, 0, cv2.FILLED)
    assert read(image).text == ""


@pytest.mark.parametrize("shape", [(1, 1), (1, 700), (700, 1), (2, 2), (3, 40_000)])
def test_degenerate_pictures_are_blank(read, shape):
    assert read(np.full(shape, 255, np.uint8)).text == ""
    assert read(np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)).text == ""


@pytest.mark.parametrize("pen", [2, 8, 30])
def test_straight_strokes_are_not_taken_for_rules(read, pen):
    assert read(drawing((150, 30, 150, 270), pen=pen)).text == "1"
    assert read(drawing((70, 30, 70, 160, 250, 160), (200, 30, 200, 280), pen=pen)).text == "4"


@pytest.mark.parametrize("printed", [[(0, 50, 0, 80, 80, 80, 80, 50)], [(8, 72, 72, 72)]])
def test_combs_and_blanks_are_not_read(read, clear_digits, printed):
    images, labels = clear_digits
    form = Image.new("L", (700, 200), 250)
    for cell in range(7):
        corner = np.array([60 + 80 * cell, 60])
        for line in printed:
            ImageDraw.Draw(form).line((np.reshape(line, (-1, 2)) + corner).ravel().tolist(), 0, 2)
        if cell < 5:
            form.paste(20, (corner + 10).tolist(), Image.fromarray(images[cell]).resize((60, 60)))
    assert read(form).text == "".join(map(str, labels[:5]))


@pytest.mark.parametrize("desk", [0, 20, 300])
def test_a_white_sheet_on_a_black_desk_is_not_light_ink(read, page, desk):
    image, text = page(lines=1, per_line=2, height=100, darkness=0.6)
    assert read(np.pad(np.asarray(image.convert("L").rotate(6, expand=True)), desk)).text == text


def test_ones_on_a_rule_are_not_the_teeth_of_a_comb(read):
    form = drawing(*[(x, 100, x, 160) for x in range(200, 350, 30)], size=(600, 260))
    ImageDraw.Draw(form).line((40, 161, 560, 161), 0, 2)
    assert read(form).text == "11111"


def test_a_speck_does_not_displace_a_character_at_the_edge(read):
    picture = drawing((70, 30, 70, 160, 250, 160), (200, 30, 200, 299), (150, 40, 152, 52))
    assert read(picture).text == "4"


def test_a_character_broken_across_is_one_line(read):
    six = drawing((170, 30, 110, 130), (105, 150, 110, 260, 200, 260, 200, 170, 130, 180))
    assert read(six).text == "6"


def test_dashed_lines_do_not_hide_a_little_writing(read, clear_digits):
    images, labels = clear_digits
    form = np.full((500, 1200), 255, np.uint8)
    form[100::100, np.arange(1200) % 30 < 20] = form[101::100, np.arange(1200) % 30 < 20] = 0
    form[110:194, 100:352] = 255 - cv2.resize(np.hstack(images[:3]), None, fx=3, fy=3)
    assert read(form).text == "".join(map(str, labels[:3]))


def test_lines_that_touch_are_parted(read, clear_digits):
    images, labels = clear_digits
    tiles = images[:12].reshape(2, 6, 28, 28).swapaxes(1, 2).reshape(56, 168)
    picture = 255 - cv2.resize(tiles, None, fx=3, fy=3)
    above, below = (np.argwhere(picture[rows, 168:252] < 100) for rows in np.s_[:84, 84:])
    start, end = above[-1][::-1] + np.array([168, 0]), below[0][::-1] + np.array([168, 84])
    cv2.line(picture, start.tolist(), end.tolist(), 0, 3)
    reading = read(picture)
    assert [len(line) for line in reading.pages[0].lines] == [6, 6]
    assert character_errors(reading.text, "".join(map(str, labels[:12]))) <= 1


def test_small_writing_in_a_50_megapixel_picture(read, clear_digits):
    images, labels = clear_digits
    picture = np.full((6000, 8400), 255, np.uint8)
    picture[5000:5028, 100:212] = 255 - np.hstack(images[:4])
    assert read(picture).text.replace(" ", "") == "".join(map(str, labels[:4]))


def test_boxes_hold_the_ink_of_a_tilted_page(read, page):
    image, _ = page(tilt=10, noise=0)
    is_ink = np.asarray(image.convert("L")) < 130
    for character in read(image).characters:
        left, top, right, bottom = character.box
        assert is_ink[top:bottom, left:right].any(axis=1).mean() > 0.85
        is_ink[top:bottom, left:right] = False
    assert not is_ink.any()


def test_an_absurd_number_of_marks_is_refused(read):
    is_dot = np.arange(1700) % 11 < 4
    with pytest.raises(GlyphmatchError, match="marks, over the limit"):
        read(np.where(is_dot[:, None] & is_dot, 0, 255).astype(np.uint8))


@pytest.mark.parametrize(("kind", "most"), [("digits", 2), ("letters", 7)])
def test_photos(read, data_dir, letters, kind, most):
    folder = data_dir.parent / "photos"
    if not folder.is_dir():
        pytest.skip(f"there are no photos in {folder}")
    model = AccurateClassifier(normalise=True).fit(*letters[:2]) if kind == "letters" else None
    rows = csv.DictReader((folder / "truth.tsv").read_text().splitlines(), delimiter="\t")
    errors = [
        character_errors(read(folder / row["file"], model).text, row["text"].replace("\\n", ""))
        for row in rows
        if row["kind"] == kind
    ]
    assert len(errors) > 5
    assert sum(errors) <= most


def test_reading_is_repeatable(read, page):
    image, _ = page(Style(touching=0.3, broken=0.3))
    assert read(image) == read(image)
