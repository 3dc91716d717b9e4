import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from written_pages import character_errors

import glyphmatch
from glyphmatch import AccurateClassifier, GlyphmatchError, KNNClassifier, read
from glyphmatch.cli.main import main
from glyphmatch.models.presets import MODELS, make_model
from glyphmatch.reading.classifier_answers import ClassifierAnswers
from glyphmatch.reading.sheets import cut_sheet

SYMBOLS = {
    "+": [(0, 30, 60, 30), (30, 0, 30, 60)],
    "=": [(0, 18, 60, 18), (0, 42, 60, 42)],
    "-": [(0, 30, 55, 30)],
    "→": [(0, 30, 90, 30), (65, 5, 90, 30, 65, 55)],
    "△": [(30, 0, 60, 60, 0, 60, 30, 0)],
    "I": [(30, 0, 28, 60)],
    "L": [(10, 0, 10, 60, 50, 60)],
}


def symbol_sheet(text, seed=0):
    rng, image = np.random.default_rng(seed), Image.new("L", (130 * len(text) + 60, 160), 240)
    for position, symbol in enumerate(text):
        for stroke in SYMBOLS[symbol]:
            points = np.reshape(stroke, (-1, 2)) + np.array([40 + 130 * position, 50])
            ImageDraw.Draw(image).line(rng.normal(points, 1.2).ravel().tolist(), 30, 5)
    return image


@pytest.fixture(scope="module")
def training(sample):
    rows = np.random.default_rng(0).permutation(len(sample[0]))[:1500]
    return sample[0].images[rows], sample[0].labels[rows]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("normalise", [True, False])
def test_every_saved_model_reads(training, page, tmp_path, name, normalise):
    glyphmatch.save(make_model(name, normalise=normalise).fit(*training), tmp_path / "model")
    image, text = page(lines=3)
    reading = read(image, tmp_path / "model")
    assert character_errors(reading.text, text) <= 4
    assert all(0 < character.confidence <= 1 for character in reading.characters)


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image / 255,
        lambda image: 255 - image,
        lambda image: cv2.resize(image[4:24, 4:24], (16, 16), interpolation=cv2.INTER_AREA),
        lambda image: cv2.resize(np.pad(image, ((6, 6), (0, 0))), (42, 60)),
    ],
    ids=["0-1", "dark ink", "small and full", "large and oblong"],
)
def test_cut_outs_follow_the_training_images(training, page, change, device):
    images, labels = training
    model = KNNClassifier(device=device).fit([change(image) for image in images], labels)
    image, text = page(lines=3)
    assert character_errors(read(image, model).text, text) <= 3


def test_agreement_stands_in_for_a_missing_confidence(training, sample):
    model, (_, test) = KNNClassifier().fit(*training), sample
    answers = ClassifierAnswers(model)(test.images[:600])
    is_right = np.array([int(answer.label) for answer in answers]) == test.labels[:600]
    confidences = np.array([answer.confidence for answer in answers])
    assert confidences[is_right].mean() > confidences[~is_right].mean() + 0.15


@pytest.mark.parametrize("name", ["accurate", "l2", "svm"])
def test_a_charset_limits_the_answers_and_changes_no_others(training, page, name):
    model = make_model(name, normalise=True).fit(*training)
    image, _ = page(lines=3)
    free, limited = read(image, model).characters, read(image, model, charset="0147").characters
    assert {c.label for c in free} - set("0147")
    for before, after in zip(free, limited, strict=True):
        assert {after.label, *dict(after.runners_up)} <= set("0147")
        assert after.label == before.label or before.label not in "0147"
        assert after.confidence >= before.confidence or after.label != before.label


def test_a_charset_takes_either_case_and_whole_names(training):
    images, labels = training
    letters = KNNClassifier().fit(images, np.array(list("ABCDEFGHIJ"))[labels])
    assert read(images[0], letters, charset="c").text == "C"
    words = KNNClassifier().fit(images, np.where(labels % 2, "odd", "even"))
    assert read(images[labels == 0][0], words, charset="odd").text == "odd"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"charset": "12→"}, "charset has '→'"),
        ({"charset": ""}, "charset is empty"),
        ({"min_confidence": 90}, "0 to 1"),
        ({"model": 5}, "classifier or a model file"),
        ({"model": KNNClassifier()}, "not fitted"),
        ({"model": KNNClassifier().fit([[0, 9, 9]], [1])}, "fill no square"),
        ({"image": np.zeros((4, 28, 28, 2))}, "must have shape"),
    ],
)
def test_mistakes_get_a_sentence(options, message):
    with pytest.raises(GlyphmatchError, match=message):
        read(**{"image": np.zeros((28, 28))} | options)


def test_arrays_and_tensors_read_like_pictures(page, digit_model):
    image, text = page()
    pixels = np.asarray(image)
    for given in (pixels, pixels[..., 1] / 255, torch.tensor(pixels).permute(2, 0, 1) / 255):
        assert read(given, digit_model).text == text


def test_own_symbols_are_learnt_from_one_sheet(tmp_path):
    symbol_sheet("+=-→△").save(tmp_path / "sheet.png")
    model = AccurateClassifier(normalise=True).fit(*cut_sheet(tmp_path / "sheet.png", "+ = - → △"))
    assert read(symbol_sheet("△→=+-△", seed=1), model).text.replace(" ", "") == "△→=+-△"


def test_a_corrected_character_reads_right_next_time(page, digit_model, tmp_path):
    image, text = page(tilt=6, paper="ruled")
    corrected = "X" + text[1:]
    sheet, model = str(tmp_path / "sheet.png"), str(tmp_path / "model")
    image.save(sheet)
    glyphmatch.save(digit_model, model)
    assert main(["train", sheet, "--text", corrected, "--add-to", model]) == 0
    assert read(sheet, model).text == corrected


def test_a_wide_letter_on_its_own_is_not_cut(letters):
    model = AccurateClassifier(normalise=True).fit(letters[0][::3], letters[1][::3])
    texts = [read(image, model).text for image in letters[2][letters[3] == "M"][:40]]
    assert sum(len(text) != 1 for text in texts) <= 2


def test_a_sheet_must_match_its_text(page, tmp_path):
    page()[0].save(tmp_path / "sheet.png")
    assert cut_sheet(tmp_path / "sheet.png", "e\u0301" * 12)[1].tolist() == ["é"] * 12
    with pytest.raises(GlyphmatchError, match=r"12 marks \(lines of 6, 6\) but .* 11 characters"):
        cut_sheet(tmp_path / "sheet.png", "0" * 11)
    with pytest.raises(GlyphmatchError, match=r"\(lines of 5, 7\)"):
        cut_sheet(tmp_path / "sheet.png", "00000\n0000000")
