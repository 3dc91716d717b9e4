"""Every character that the generator can draw, as points, by source and by writer."""

from collections.abc import Iterator
from pathlib import Path
from string import ascii_letters, ascii_lowercase, digits

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFont
from strokes import Points, drawn, pressed, read_allographs, resampled, skeleton, whole_ink

from glyphmatch import Index
from glyphmatch.data.named import load_dataset
from glyphmatch.reading.network import ALPHABET

Glyphs = dict[str, dict[str, dict[str, list[Points]]]]
"""By source, then writer, then character. The pen enters at the first point, leaves at the last."""
Found = Iterator[tuple[str, str, Points]]

HELD_OUT_SWISS = slice(2, None, 5)
"""Of the sorted Swiss writers, those whom no weight learns from."""
SAME_IN_BOTH_CASES = "cosuvwxz"

# A cut-out has lost its size and its place on the line; these give them back.
_TOP_AND_BOTTOM = (
    dict.fromkeys("acemnorsuvwxz", (0.42, 1.0))
    | dict.fromkeys("gpqy", (0.42, 1.38))
    | {"t": (0.08, 1.0), "f": (0.0, 1.08), "Q": (0.0, 1.08), "+": (0.22, 0.85)}
)
_THICKEST_PEN, _INVENTED_WRITERS, _FONT_SIZE, _NEIGHBOURS = 0.2, 1600, 64, 8
_UNUSED_IN_FONTS = {"capitals": ascii_lowercase, "digits": ascii_letters + "&@"}


def collect(data: Path, characters: Path, fonts: Path) -> Glyphs:
    sd19 = list(_cut_outs(np.load(characters / "sd19_printed.npz"), most=110_000))
    mnist = _mnist(data)
    sources = {
        "mnist": _cut_outs(mnist),
        "whole ink": _whole_ink(**mnist),
        "swiss": _swiss(characters),
        "pendigits": _pendigits(characters),
        "sd19": sd19,
        "emnist": _emnist(data, sd19),
        "bhmsds": _cut_outs(np.load(characters / "bhmsds.npz"), only=digits + "+wxyz", most=9000),
        "allographs": _allographs(),
        "handwriting fonts": _fonts(fonts, printed=False),
        "print": _fonts(fonts, printed=True),
    }
    glyphs: Glyphs = {name: {} for name in sources}
    for name, found in sources.items():
        for writer, character, points in found:
            glyphs[name].setdefault(writer, {}).setdefault(character, []).append(points)
    return glyphs


def _mnist(data: Path) -> dict[str, NDArray]:
    """The training digits, each once more for every near neighbour of another class.

    Odd shapes are rare, and a short training would otherwise hardly meet them.
    """
    train, _ = load_dataset("mnist", data)
    images, labels = np.asarray(train.images), np.asarray(train.labels)
    rows = images.reshape(len(images), -1)
    neighbours = Index(rows, "l2").search(rows, _NEIGHBOURS + 1)[1].numpy()
    counts = 1 + (labels[neighbours] != labels[:, None]).sum(axis=1)
    return {"images": images.repeat(counts, axis=0), "labels": labels.repeat(counts).astype(str)}


def _whole_ink(images: NDArray[np.uint8], labels: NDArray[np.str_]) -> Found:
    """A skeleton loses what a broad pen does to a shape: filled loops and swollen joins."""
    for image, label in zip(images, labels.tolist(), strict=True):
        points = whole_ink(image, 1.6)
        if np.ptp(points[:, 1]) > 20:
            yield str(round(5 * _slant(points))), label, _placed(points, label)


def _swiss(characters: Path) -> Found:
    arrays = dict(np.load(characters / "swiss_numbers.npz"))
    kept = ~np.isin(arrays["writers"], np.unique(arrays["writers"])[HELD_OUT_SWISS])
    return _cut_outs({name: array[kept] for name, array in arrays.items()})


def _cut_outs(arrays, only: str = digits + ascii_letters, most: int | None = None) -> Found:
    images, labels = np.asarray(arrays["images"]), arrays["labels"]
    writers = arrays["writers"] if "writers" in arrays else None  # noqa: SIM401
    # The dots of i and j are mostly missing from the cut-outs.
    rows = np.flatnonzero(np.isin(labels, list(set(only) - set("ij"))))
    for row in np.random.default_rng(0).permutation(rows)[:most]:
        if _is_too_small(images[row]):
            continue
        points, pen = skeleton(images[row])
        if (
            len(points) < 20
            or pen > _THICKEST_PEN
            or np.ptp(points[:, 1]) < np.ptp(points[:, 0]) / 2.5
        ):
            continue
        points = _entry_to_exit(_placed(points, labels[row]), labels[row])
        # Where writers are unknown, characters of one slant stand in for one hand.
        yield (
            str(round(5 * _slant(points)) if writers is None else writers[row]),
            str(labels[row]),
            points,
        )


def _is_too_small(image: NDArray[np.uint8]) -> bool:
    return max(cv2.boundingRect((image > image.max() // 4).view(np.uint8))[2:]) < 10


def _placed(points: Points, character: str) -> Points:
    top, bottom = _TOP_AND_BOTTOM.get(character, (0.0, 1.0))
    scale = (bottom - top) / np.ptp(points[:, 1])
    return _moved(points, points[:, :2].min(axis=0) - (0, top / scale), scale)


def _moved(points: Points, origin: ArrayLike, scale: float) -> Points:
    return np.column_stack([(points[:, :2] - origin) * scale, points[:, 2]]).astype(np.float32)


def _slant(points: Points) -> float:
    spread = np.cov(points.T)
    return float(spread[0, 1] / spread[1, 1])


def _entry_to_exit(points: Points, character: str) -> Points:
    """A skeleton has no order, so guess where the pen came in and where it left."""
    leaves_upwards = character in "058oOvVwW"
    entry = np.argmin(points @ (0.5, 1, 0))
    exit_ = np.argmax(points @ ((0.7, -1, 0) if leaves_upwards else (1, 0.6, 0)))
    return np.concatenate([points[[entry]], points, points[[exit_]]])


def _pendigits(characters: Path) -> Found:
    arrays = dict(np.load(characters / "pendigits.npz"))
    strokes = np.split(arrays["points"].astype(np.float32), arrays["stroke_offsets"][1:-1])
    offsets, rng = arrays["sample_offsets"], np.random.default_rng(0)
    for row, (writer, label) in enumerate(zip(arrays["writers"], arrays["labels"], strict=True)):
        own = strokes[offsets[row] : offsets[row + 1]]
        height = np.ptp(np.concatenate(own)[:, 1])
        points = np.concatenate([pressed(resampled(stroke / height), rng) for stroke in own])
        yield str(writer), str(label), _placed(points, label)


def _emnist(data: Path, sd19: list[tuple[str, str, Points]]) -> Found:
    """EMNIST Letters merges the cases; the nearest letters of SD19 tell them apart."""
    known = {
        letter: np.stack([_thumbnail(points) for _, label, points in sd19 if label == letter][:500])
        for letter in set(ascii_letters) - set("ij")
    }
    for part in ("train", "test"):
        for writer, capital, points in _cut_outs(np.load(data / "letters" / f"{part}.npz")):
            small = capital.lower()
            if small in SAME_IN_BOTH_CASES:
                yield writer, capital, points
                yield writer, small, _placed(points, small)
            elif small in known:
                both = np.concatenate([known[capital], known[small]])
                nearest = np.argsort(np.square(both - _thumbnail(points)).sum(axis=1))[:7]
                votes = (nearest < len(known[capital])).sum()
                if votes >= 6 or votes <= 1:
                    label = capital if votes >= 6 else small
                    yield writer, label, _placed(points, label)


def _thumbnail(points: Points) -> NDArray[np.float32]:
    points = points[:, :2]
    centred = points - (points.min(axis=0) + points.max(axis=0)) / 2
    x, y = (centred / np.abs(centred).max() * 5 + 7).round().astype(int).T
    image = np.zeros((15, 15), np.float32)
    image[y, x] = 1
    image = cv2.GaussianBlur(image, (0, 0), 1).ravel()
    return image / np.linalg.norm(image)


def _allographs() -> Found:
    rng = np.random.default_rng(0)
    allographs = read_allographs()
    for writer in range(_INVENTED_WRITERS):
        jitter, haste = rng.uniform(0.015, 0.058), rng.random() ** 1.5
        for character, ways in allographs.items():
            strokes = ways[rng.integers(len(ways))]
            for _ in range(4 if character in digits else 1):
                yield str(writer), character, drawn(strokes, rng, jitter, haste)


def _fonts(folder: Path, printed: bool) -> Found:
    from fontTools.ttLib import TTFont

    lines = Path(__file__).with_name("fonts.txt").read_text().splitlines()
    for family, kind in (line.split() for line in lines if not line.startswith("#")):
        if (kind == "print") != printed:
            continue
        wanted = set(ALPHABET) - set(" " if printed else " .,:'-×*")
        wanted -= set(_UNUSED_IN_FONTS.get(kind, ""))
        for style in ("400-normal", "700-normal", "400-italic")[: 3 if printed else 1]:
            path = folder / family / "files" / f"{family}-latin-{style}.woff"
            if path.exists():
                present = sorted(wanted & set(map(chr, TTFont(path).getBestCmap())))
                yield from _font(path, present, printed)


def _font(path: Path, characters: list[str], printed: bool) -> Found:
    font = ImageFont.truetype(path, _FONT_SIZE)
    boxes = np.array([font.getbbox(capital, anchor="ls") for capital in "EHNBRK"])
    _, top, _, baseline = np.median(boxes, axis=0) + 2 * _FONT_SIZE
    for character in characters:
        image = Image.new("L", (5 * _FONT_SIZE, 3 * _FONT_SIZE))
        ImageDraw.Draw(image).text((2 * _FONT_SIZE,) * 2, character, 255, font, anchor="ls")
        pixels = np.asarray(image)
        # Print keeps its whole outline, where handwriting is drawn again with any pen.
        points = whole_ink(pixels, 1) if printed else skeleton(pixels)[0]
        if len(points) > 3:
            points = _moved(points, (points[:, 0].min(), top), 1 / (baseline - top))
            if not printed and character in digits:
                points = _placed(points, character)
            yield path.stem, character, _entry_to_exit(points, character)
