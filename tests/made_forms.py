"""A generated form, copies of it filled in by an unsteady pen, and photos of those."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

SIZE = (1240, 1100)
BOXES = {
    "number": (300, 220, 660, 280),  # a comb of six boxes
    "name": (300, 320, 900, 380),  # a comb of ten
    "score": (300, 420, 620, 490),  # one box, with a caption inside
    "grade": (900, 420, 970, 490),
    "price": (300, 530, 620, 590),  # a line, with a printed point
    "agreed": (300, 640, 334, 674),
    "declined": (700, 640, 734, 674),
}
SETTINGS = {
    "number": "type: integer, length: 6",
    "name": "type: capitals",
    "score": "type: integer, max: 50",
    "grade": "choices: [A, B, C]",
    "price": "type: number",
    "agreed": "type: tick",
    "declined": "type: tick",
}
ANSWERS = {"number": "004273", "name": "AMY HART", "score": "37", "grade": "B", "price": "42.75"}
OTHER_ANSWERS = {"number": "853246", "name": "TED", "score": "24", "grade": "A", "price": "36.54"}
_PITCH = 60
_WORDS = "please write one answer in each box and return this sheet by Friday"


@cache
def _font(size):
    return ImageFont.load_default(size)


def blank_form(seed=0):
    """Another seed gives other small print under the same heading and boxes."""
    page = Image.new("L", SIZE, 255)
    draw, random = ImageDraw.Draw(page), np.random.default_rng(seed)
    draw.text((80, 80), "Field Station Entry Sheet", 0, _font(54))
    for name, (left, top, right, bottom) in BOXES.items():
        draw.text((left - 30, bottom - 10), f"{name.title()}:", 0, _font(30), anchor="rs")
        if name == "price":
            draw.line((left, bottom, right, bottom), 0, 2)
            draw.ellipse((416, bottom - 16, 424, bottom - 8), 0)
            continue
        draw.rectangle((left, top, right, bottom), outline=0, width=2)
        for x in range(left, right, _PITCH) if name in ("number", "name") else ():
            draw.line((x, top, x, bottom), 0, 2)
    draw.text((500, 440), "marks", 0, _font(30))
    for y in range(750, 1030, 45):
        draw.text((80, y), " ".join(random.permutation(_WORDS.split())), 0, _font(30))
    return np.array(page)


def filled_form(answers=ANSWERS, tick="agreed", seed=0, blank=None):
    page = Image.fromarray(blank_form() if blank is None else blank.copy())
    draw, random = ImageDraw.Draw(page), np.random.default_rng(seed)
    for name, text in answers.items():
        left, top, _, bottom = BOXES[name]
        pitch = _PITCH if name in ("number", "name") else 36
        for position, character in enumerate(text):
            x = left + (46 if name == "price" else 32) + pitch * position + random.uniform(-4, 4)
            y = (top + bottom) / 2 + random.uniform(-4, 4)
            font = _font(int(random.integers(42, 50)))
            if (name, character) != ("price", "."):
                draw.text((x, y), character, 40, font, anchor="mm")
    if tick:
        left, top, right, bottom = BOXES[tick]
        draw.line((left + 5, top + 16, left + 15, bottom - 8, right + 8, top - 8), 40, 3)
    return np.array(page)


def photo_of(page, turns=0, seed=0):
    """Curled, in perspective on a desk, and in a shadow."""
    random, (height, width) = np.random.default_rng(seed), page.shape
    ys, xs = np.mgrid[:height, :width].astype(np.float32)
    page = cv2.remap(page, xs, ys + 9 * np.sin(xs / 300), cv2.INTER_LINEAR, borderValue=255)
    corners = np.float32([[0, 0], [width, 0], [width, height], [0, height]])
    moved = np.float32(corners * 0.95 + 130 + random.uniform(-70, 70, (4, 2)))
    size = (width + 200, height + 200)
    photo = cv2.warpPerspective(
        page, cv2.getPerspectiveTransform(corners, moved), size, borderValue=90
    )
    photo = cv2.GaussianBlur(photo, (0, 0), 0.8) * np.linspace(0.5, 0.8, size[0]) + 30
    return np.rot90(np.uint8(photo + random.integers(-4, 5, photo.shape)), turns).copy()


def write_form(folder, template=None, more=""):
    """Saves the template and its YAML file, and returns the path of that."""
    Image.fromarray(blank_form() if template is None else template).save(folder / "template.png")
    lines = [
        f"  {name}: {{box: {[left - 4, top - 4, right + 4, bottom + 4]}, {SETTINGS[name]}}}\n"
        for name, (left, top, right, bottom) in BOXES.items()
    ]
    path = Path(folder, "form.yaml")
    path.write_text(f"template: template.png\nfields:\n{''.join(lines)}{more}")
    return path
