"""A first draft of a form's YAML file, with a numbered picture to check it by."""

import os
from pathlib import Path

import cv2
import numpy as np
import yaml

from glyphmatch._utils.atomic import write_atomically
from glyphmatch.errors import GlyphmatchError
from glyphmatch.imaging.decode import Grey
from glyphmatch.reading.layout.forms.alignment import resized
from glyphmatch.reading.layout.forms.finding import Place, find_places
from glyphmatch.reading.layout.forms.form import read_template

_HEADING = """\
# Rename the fields that you need, and delete the rest. A box is [left, top, right, bottom].
# A field may also have a type (integer, number, date, time, capitals or tick), a pattern,
# choices, a length, a min and a max.
"""
_BLUE, _WHITE = (200, 80, 0), (255, 255, 255)
_SMALLEST_PICTURE = 1000


def write_draft(template: Path, output: Path) -> tuple[int, list[Path]]:
    """Returns the number of fields, and the pictures: one for each page with fields."""
    if not output.parent.is_dir():
        raise GlyphmatchError(f"Cannot write {output}: there is no folder {output.parent}.")
    pages = read_template(template)
    entries: list[str] = []
    pictures: dict[Path, bytes] = {}
    for number, grey in enumerate(pages, 1):
        places = dict(enumerate(find_places(grey), len(entries) + 1))
        entries += [_entry(count, place, number) for count, place in places.items()]
        if places:
            name = output.stem + f".page{number}" * (len(pages) > 1) + ".fields.png"
            pictures[output.with_name(name)] = _picture(grey, places)
    if not entries:
        raise GlyphmatchError(
            f"No boxes, combs or lines were found on {template}. Write {output} by hand, with "
            "`template:` and, under `fields:`, lines like `name: {box: [10, 10, 200, 50]}`."
        )
    for path, content in pictures.items():
        if path.exists() and path.samefile(template):
            raise GlyphmatchError(f"The picture would replace {template}; choose another name.")
        write_atomically(path, content)
    named = yaml.safe_dump({"template": _relative(template, output.parent)}, allow_unicode=True)
    write_atomically(output, f"{_HEADING}{named}fields:\n{''.join(entries)}".encode())
    return len(entries), list(pictures)


def _relative(template: Path, folder: Path) -> str:
    try:
        return Path(
            os.path.relpath(template.parent.resolve() / template.name, folder.resolve())
        ).as_posix()
    except ValueError:  # They are on different drives.
        return template.resolve().as_posix()


def _entry(number: int, place: Place, page: int) -> str:
    settings = f"box: {list(place.box)}" + f", page: {page}" * (page > 1)
    settings += ", type: tick" * place.is_tick
    return (
        f"  field_{number}: {{{settings}}}" + f"  # {place.boxes} boxes" * (place.boxes > 1) + "\n"
    )


def _picture(grey: Grey, places: dict[int, Place]) -> bytes:
    """In the template's own pixels, unless those are too few to print a number in."""
    scale = max(_SMALLEST_PICTURE / max(grey.shape), 1)
    picture = cv2.cvtColor(resized(grey, scale) // 2 + 127, cv2.COLOR_GRAY2BGR)
    size = max(picture.shape) / 2400
    font, thickness = cv2.FONT_HERSHEY_SIMPLEX, max(round(2 * size), 1)
    for number, place in places.items():
        left, top, right, bottom = np.rint(np.multiply(place.box, scale)).astype(int).tolist()
        (width, height), _ = cv2.getTextSize(str(number), font, size, thickness)
        cv2.rectangle(picture, (left, top), (right, bottom), _BLUE, thickness + 1)
        cv2.rectangle(picture, (left, top), (left + width + 4, top + height + 6), _BLUE, -1)
        corner = left + 2, top + height + 1
        cv2.putText(picture, str(number), corner, font, size, _WHITE, thickness, cv2.LINE_AA)
    return cv2.imencode(".png", picture)[1].tobytes()
