"""Results with chosen texts and confidences, for tests that need no recogniser."""

from glyphmatch.reading.results import Character, Line, Page, Table, Word

BOX = (10, 10, 90, 40)


def value(text, confidence=0.99, **evidence):
    words = [
        Word([Character(c, c, confidence, BOX, **evidence) for c in word], confidence)
        for word in text.split()
    ]
    return Line.joined([Line([word], 1, BOX) for word in words] + [Line([], confidence, BOX)])


def table_page(*tables, file="log.png"):
    """Each table is rows of texts or of values."""
    made = [
        Table([[value(c) if isinstance(c, str) else c for c in row] for row in rows], BOX)
        for rows in tables
    ]
    return Page(100, 50, tables=made, layout="table", file=file)


def field_page(line, file="a.png"):
    return Page(100, 50, [line], layout="field", file=file)


def form_page(file="scan.png", **fields):
    names = dict.fromkeys(fields, 1)
    return Page(100, 50, fields=fields, layout="form", file=file, form_fields=names, form_page=1)
