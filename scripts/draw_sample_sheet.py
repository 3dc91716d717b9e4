"""Draw the sample sheet that ships in the package, and the picture of what is read from it."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import glyphmatch
from glyphmatch.data.named import SAMPLE, load_dataset

ROOT = Path(__file__).parents[1]
SHEET = ROOT / "src/glyphmatch/data/sample/logbook.jpg"
PICTURE = ROOT / "docs/table.png"

HEADER = ["Date", "Time", "Rain", "Temp"]
ROWS = [
    ["3/2/26", "08:30", "4.5", "-2"],
    ["4/2/26", "08:45", "", "-6"],
    ["5/2/26", "09:20", "20.8", "3"],
    ["6/2/26", "08:35", "7.2", ""],
    ["7/2/26", "09:05", "0.4", "5"],
]


def draw_sheet():
    sys.path.append(str(ROOT / "tests"))
    from written_tables import Ruling, table_sheet

    _, digits = load_dataset(SAMPLE)
    # Digits that anyone can read, since the sheet shows the job and measures nothing.
    means = np.array([digits.images[digits.labels == n].mean(axis=0) for n in range(10)])
    distances = np.square(digits.images - means[digits.labels]).sum(axis=(1, 2))
    usual = np.concatenate(
        [np.argsort(np.where(digits.labels == n, distances, np.inf))[:20] for n in range(10)]
    )
    ruling = Ruling(height=36, cell=(6.2, 2), darkness=0.7, bend=0.25)
    sheet = table_sheet(ROWS, ruling, HEADER, (digits.images[usual], digits.labels[usual]), seed=3)
    photo = np.asarray(sheet.photo(36, tilt=5, perspective=True, desk=True, noise=2))
    light = np.linspace(1.05, 0.8, photo.shape[1])[:, None]
    Image.fromarray((photo * light).clip(0, 255).astype(np.uint8)).save(SHEET, quality=80)


def draw_picture():
    (table,) = glyphmatch.read(SHEET, table=True).pages[0].tables
    photo = Image.open(SHEET)
    photo.thumbnail((600, 600))
    picture = Image.new("RGB", (photo.width + 500, photo.height), "white")
    picture.paste(photo)
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(20)
    middle, left = photo.height // 2, photo.width + 80
    pen.polygon([(left - 55, middle - 16), (left - 25, middle), (left - 55, middle + 16)], "grey")
    for r, row in enumerate(table.rows):
        for c, cell in enumerate(row):
            x, y = left + 100 * c, middle + 44 * r - 22 * len(table.rows)
            pen.rectangle((x, y, x + 100, y + 44), "#ffe699" if cell.is_doubtful else None, "grey")
            pen.text((x + 90, y + 22), cell.text, "black", font, "rm")
    picture.quantize(128).save(PICTURE, optimize=True)


if __name__ == "__main__":
    draw_sheet()
    draw_picture()
