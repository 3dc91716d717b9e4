"""One self-contained HTML page: each image with its boxes, and the evidence for each character."""

from base64 import b64encode
from html import escape
from importlib.resources import files

import cv2

from glyphmatch.imaging.decode import Grey
from glyphmatch.reading.reader import Reader
from glyphmatch.reading.results import Character, Page

_PREVIEW_SIDE, _CROP_SIDE = 1400, 96
_DOUBTFUL_BY_DEFAULT = 0.8
_HEADINGS = ("Read as", "Confidence", "On the page", "As compared", "Runners-up", "Where")


class Report:
    """Keeps small pictures only, so a long batch holds none of its pages in memory."""

    def __init__(self, reader: Reader) -> None:
        self._example = reader.recogniser.example
        self._doubtful = reader.min_confidence or _DOUBTFUL_BY_DEFAULT
        self._pages: list[str] = []
        self._rows: list[tuple[float, str]] = []
        self._failures: list[str] = []

    def add_page(self, name: str, grey: Grey, page: Page) -> None:
        boxes = []
        for line_number, line in enumerate(page.lines, 1):
            for position, character in enumerate(line, 1):
                place = f"{name}, line {line_number}, character {position}"
                boxes.append(self._box(len(self._rows), character))
                row = self._row(len(self._rows), character, grey, place)
                self._rows.append((character.confidence, row))
        preview = _data_url(_shrunk(grey, _PREVIEW_SIDE), ".jpeg")
        self._pages.append(
            f"<section><h2>{escape(name)}</h2><div class=page>"
            f'<svg viewBox="0 0 {page.width} {page.height}" role="img" '
            f'style="width:min(100%,{32 * page.width / page.height:.1f}rem)">'
            f'<image href="{preview}" width="{page.width}" height="{page.height}" '
            f'preserveAspectRatio="none"/>{"".join(boxes)}</svg>'
            f"<pre>{escape(page.text) or '<i>No text</i>'}</pre></div></section>"
        )

    def add_failure(self, message: str) -> None:
        self._failures.append(f"<p class=failure>{escape(message)}</p>")

    def html(self) -> str:
        doubtful = sum(confidence < self._doubtful for confidence, _ in self._rows)
        has_examples = True
        headings = [*_HEADINGS[:4], *["Training examples matched"] * has_examples, *_HEADINGS[4:]]
        rows = "\n".join(row for _, row in sorted(self._rows, key=lambda row: row[0]))
        return (
            '<!doctype html><html lang="en"><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width,initial-scale=1">'
            "<title>glyphmatch report</title>"
            f"<style>{files(__package__).joinpath('report.css').read_text()}</style>"
            f"<h1>glyphmatch report</h1><p>Characters read: {len(self._rows):,}. "
            f"<a href=#characters>Doubtful</a>, with a confidence under {self._doubtful:.0%}: "
            f"<b>{doubtful:,}</b>, in dashed red boxes. Select a box to see its evidence."
            f"{'' if has_examples else ' This kind of model keeps no examples to show.'}</p>"
            f"{''.join(self._failures + self._pages)}"
            "<h2 id=characters>Characters, most doubtful first</h2><div class=scroll><table>"
            f"<tr>{''.join(f'<th>{heading}</th>' for heading in headings)}</tr>\n"
            f"{rows}</table></div></html>\n"
        )

    def _kind(self, character: Character) -> str:
        return "doubtful" if character.confidence < self._doubtful else "sure"

    def _box(self, number: int, character: Character) -> str:
        left, top, right, bottom = character.box
        return (
            f'<a href="#row{number}"><rect id="box{number}" class="{self._kind(character)}" '
            f'x="{left}" y="{top}" width="{right - left}" height="{bottom - top}">'
            f"<title>{escape(character.label)} {character.confidence:.0%}</title></rect></a>"
        )

    def _row(self, number: int, character: Character, grey: Grey, place: str) -> str:
        left, top, right, bottom = character.box
        margin = max(right - left, bottom - top) // 8
        crop = grey[max(top - margin, 0) : bottom + margin, max(left - margin, 0) : right + margin]
        others = (f"<b>{escape(label)}</b> {share:.0%}" for label, share in character.runners_up)
        cells = [
            f"<span class=answer>{escape(character.label)}</span>",
            f"<span class=confidence>{character.confidence:.1%}</span>",
            _picture(_shrunk(crop, _CROP_SIDE), "the character on the page", ".jpeg"),
            _picture(character.image, "the character as compared"),
            *self._examples(character),
            "<br>".join(others),
            f'<a href="#box{number}">{escape(place)}</a>',
        ]
        body = "".join(f"<td>{cell}</td>" for cell in cells)
        return f'<tr id="row{number}" class="{self._kind(character)}">{body}</tr>'

    def _examples(self, character: Character) -> list[str]:
        figures = (
            f"<figure>{_picture(image, 'training example')}"
            f"<figcaption>{escape(label)}</figcaption></figure>"
            for image, label in map(self._example, character.examples)
        )
        return [f"<div class=examples>{''.join(figures)}</div>"]


def _shrunk(grey: Grey, side: int) -> Grey:
    return scaled(grey, min(side / max(grey.shape), 1))


def _picture(grey: Grey, description: str, suffix: str = ".png") -> str:
    return f'<img src="{_data_url(grey, suffix)}" alt="{description}" title="{description}">'


def _data_url(grey: Grey, suffix: str) -> str:
    quality = [cv2.IMWRITE_JPEG_QUALITY, 80] if suffix == ".jpeg" else []
    content = b64encode(cv2.imencode(suffix, grey, quality)[1].tobytes()).decode()
    return f"data:image/{suffix[1:]};base64,{content}"


def scaled(grey: Grey, scale: float) -> Grey:
    size = [max(1, round(side * scale)) for side in grey.shape[::-1]]
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
