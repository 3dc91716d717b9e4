import numpy as np
import pytest
import torch
from dataset_files import noisy_classes
from PIL import Image

from glyphmatch.data.labelled import LabelledImages
from glyphmatch.data.splits import make_split
from glyphmatch.evaluation.confusion import Confusion
from glyphmatch.evaluation.figures.canvas import BLUE, ORANGE, legible
from glyphmatch.evaluation.figures.grids import MOST_CLASSES, confusion_chart, example_grid
from glyphmatch.evaluation.figures.plots import plot_sweep
from glyphmatch.evaluation.figures.samples import draw_samples
from glyphmatch.evaluation.mistakes import confident_mistakes
from glyphmatch.evaluation.summary import Group
from glyphmatch.evaluation.trial import Entrant, run_trial
from glyphmatch.models.presets import make_model

# One right answer for class 0, and one image of class 2 taken for class 0.
ONE_ERROR = Confusion(np.array([0, 2]), torch.tensor([0, 0]), np.arange(3))


def centre_of(canvas, colour):
    """(y, x) of the area in this colour."""
    return np.median(np.argwhere((np.asarray(canvas.image) == colour).all(axis=2)), axis=0)


@pytest.mark.parametrize("true_in_rows", [True, False])
def test_the_chart_puts_an_error_at_its_true_class(true_in_rows):
    chart = confusion_chart(ONE_ERROR, "", true_in_rows=true_in_rows)
    offset = centre_of(chart, ORANGE) - centre_of(chart, BLUE)
    along_true, along_predicted = offset if true_in_rows else offset[::-1]
    assert along_true > 50
    assert abs(along_predicted) < 3


def test_an_example_stands_in_the_column_of_its_label_and_the_row_of_its_answer():
    images = np.stack([np.full((28, 28), level, np.uint8) for level in (100, 200)])
    grid = example_grid(ONE_ERROR, images, "")
    down, across = centre_of(grid, (200,) * 3) - centre_of(grid, (100,) * 3)
    assert across > 100
    assert abs(down) < 3


def test_with_hundreds_of_classes_the_confused_ones_are_shown():
    labels = np.arange(500)
    confusion = Confusion(labels, torch.arange(500).clamp(max=498), labels)
    chart = confusion_chart(confusion, "")
    assert chart.image.width < 40 * MOST_CLASSES
    assert centre_of(chart, ORANGE).min() > 0.9 * chart.image.width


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


def test_the_sweep_plot_takes_dollar_signs_as_text(tmp_path):
    groups = [Group({"dataset.path": name}, [0.9, 0.8], [1, 1]) for name in (r"$\nope$", "中")]
    plot_sweep(groups, tmp_path / "plot.png")
    assert Image.open(tmp_path / "plot.png").width > 500


@pytest.mark.parametrize("name", ["l2", "svm", "accurate"])
def test_mislabelled_images_are_the_confident_mistakes(name, device):
    train, test = noisy_classes(list("abc"), 20, seed=1), noisy_classes(list("abc"), 10, seed=2)
    truth = test.labels.copy()
    test.labels[[4, 9]] = "z"
    trial = run_trial(Entrant(name, make_model(name, device=device)), make_split([train, test]))
    mistakes = confident_mistakes(trial)
    assert {mistake.row for mistake in mistakes} == {4, 9}
    for mistake in mistakes:
        assert mistake.nearest.labels.tolist() == [truth[mistake.row]] * 5
        assert set(map(bytes, mistake.nearest.images)) <= set(map(bytes, train.images))


def test_a_unanimous_mistake_comes_before_a_narrow_one():
    def flat(levels, labels):
        return LabelledImages(np.array(levels, np.uint8).reshape(-1, 1, 1), np.array(labels))

    parts = [flat([10, 11, 12, 100, 101, 102], [0, 0, 0, 0, 0, 1]), flat([101, 11], [1, 1])]
    trial = run_trial(Entrant("l1", make_model("l1", k=3)), make_split(parts))
    assert [mistake.row for mistake in confident_mistakes(trial)] == [1, 0]
