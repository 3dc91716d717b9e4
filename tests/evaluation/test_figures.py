from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure
from PIL import Image, ImageColor

from glyphmatch.data.labelled import LabelledImages
from glyphmatch.evaluation.confusion import Confusion
from glyphmatch.evaluation.figures.grids import MOST_CLASSES, draw_confusion, draw_examples
from glyphmatch.evaluation.figures.page import BLUE, ORANGE, legible
from glyphmatch.evaluation.figures.plots import Point, plot_accuracy
from glyphmatch.evaluation.figures.samples import draw_samples

# One right answer for class 0, and one image of class 2 taken for class 0.
ONE_ERROR = Confusion(np.array([0, 2]), torch.tensor([0, 0]), np.arange(3))


@pytest.fixture
def png(tmp_path):
    return tmp_path / "figure.png"


def centre_of(path, colour):
    """(y, x) of the area in this colour."""
    pixels = np.asarray(Image.open(path).convert("RGB"))
    return np.median(np.argwhere((pixels == ImageColor.getrgb(colour)).all(axis=2)), axis=0)


@pytest.mark.parametrize("true_in_rows", [True, False])
def test_the_chart_puts_an_error_at_its_true_class(png, true_in_rows):
    draw_confusion({"model": ONE_ERROR}, "data", png, true_in_rows=true_in_rows)
    offset = centre_of(png, ORANGE) - centre_of(png, BLUE)
    along_true, along_predicted = offset if true_in_rows else offset[::-1]
    assert along_true > 50
    assert abs(along_predicted) < 3


def test_an_example_stands_in_the_column_of_its_label_and_the_row_of_its_answer(png):
    images = np.stack([np.full((28, 28), level, np.uint8) for level in (0x64, 0xC8)])
    draw_examples(ONE_ERROR, images, "model", "data", png)
    down, across = centre_of(png, "#c8c8c8") - centre_of(png, "#646464")
    assert across > 100
    assert abs(down) < 3


def test_with_hundreds_of_classes_the_confused_ones_are_shown(png):
    labels = np.arange(500)
    draw_confusion({"model": Confusion(labels, torch.arange(500).clamp(max=498), labels)}, "", png)
    assert Image.open(png).width < 40 * MOST_CLASSES
    assert centre_of(png, ORANGE).min() > 0.9 * Image.open(png).width


def test_labels_stay_short_and_distinct_on_one_line():
    labels = ["é", "中", "文", "a\nb", "", " ", "x" * 99 + "1", "x" * 99 + "2"]
    shown = [legible(label) for label in labels]
    assert shown[0] == "é"
    assert "4E2D" in shown[1]
    assert len(set(shown)) == len(labels)
    assert all(text.isprintable() and text.strip() and len(text) <= 20 for text in shown)


def test_the_sample_sheet_shows_rare_classes_too(tmp_path):
    labels = np.array([100] * 500 + [200])
    images = np.tile(labels.astype(np.uint8)[:, None, None], (28, 28))
    draw_samples(LabelledImages(images, labels), tmp_path / "sheet.png")
    areas = np.bincount(np.asarray(Image.open(tmp_path / "sheet.png").convert("L")).ravel())
    assert areas[100] / areas[200] == pytest.approx(11, abs=0.2)


@pytest.mark.filterwarnings("error")
def test_users_text_stays_text_in_a_plot(tmp_path):
    names = [r"$\nope$", "<b>&", "_hidden"]
    lines = {name: [Point(value, 0.9, (0.8, 0.95)) for value in (name, "中")] for name in names}
    plot_accuracy(lines, "dataset.path", "title", "中.csv", tmp_path / "plot.svg")
    texts = [node.text for node in ElementTree.parse(tmp_path / "plot.svg").iterfind(".//{*}text")]
    assert [texts.count(name) for name in names] == [2, 2, 2]  # On the axis and in the legend.


@pytest.mark.parametrize(
    "values", [range(1, 51), [1, 3, 5, 28], [100, 1000, 10_000, 50_000, 60_000], [7]]
)
def test_the_numbers_on_an_axis_do_not_collide(png, monkeypatch, values):
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    plot_accuracy({"": [Point(str(value), 0.9, (0.8, 1)) for value in values]}, "k", "", "", png)
    boxes = [label.get_window_extent() for label in figures[0].axes[0].get_xticklabels()]
    assert len(boxes) >= min(3, len(values))
    assert all(left.x1 + 3 < right.x0 for left, right in pairwise(boxes))
