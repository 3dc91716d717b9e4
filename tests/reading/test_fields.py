"""The bundled reader on single values, and teaching it."""

import pickle

import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

import glyphmatch
from glyphmatch import GlyphmatchError, Reader, ReaderModel
from glyphmatch.reading import model as model_module
from glyphmatch.reading.fusion import fused
from glyphmatch.reading.model import as_ink, run
from glyphmatch.reading.network import Outputs

_MARKS = {
    "-": [((3, 30), (22, 29))],
    ".": [((9, 46), (10, 47))],
    ",": [((12, 44), (7, 57))],
    ":": [((10, 20), (11, 21)), ((10, 42), (11, 43))],
    "/": [((24, 2), (2, 56))],
}


@pytest.fixture(scope="module")
def model():
    return ReaderModel.default()


@pytest.fixture(scope="module")
def field(clear_digits):
    """Makes a picture of a text from digits that the reader has not seen."""
    images, labels = clear_digits

    def make(text, seed=0):
        rng, parts = np.random.default_rng(seed), []
        for character in text:
            part = np.zeros((60, 26), np.uint8)
            for stroke in _MARKS.get(character, ()):
                cv2.line(part, *stroke, 255, 4, cv2.LINE_AA)
            if character.isdigit():
                digit = np.asarray(images)[rng.choice(np.flatnonzero(labels == int(character)))]
                part = cv2.resize(digit, (60, 60))
                left, _, width, _ = cv2.boundingRect(part)
                part = part[:, max(left - 2, 0) : left + width + 2]
            parts.append(part)
        return 240 - np.pad(np.hstack(parts) // 5 * 4, ((12, 12), (25, 25)))

    return make


def value(image, model, **options):
    return glyphmatch.read(image, model, field=True, **options).pages[0].lines[0]


@pytest.mark.parametrize("text", ["-1.5", "2/8/20", "08:45", "611,03", "7", "40725"])
def test_signs_and_separators_are_read(field, model, text):
    assert value(field(text), model).text == text


@pytest.mark.parametrize(
    "change",
    [
        lambda image: 255 - image,
        lambda image: cv2.resize(image, None, fx=0.35, fy=0.35, interpolation=cv2.INTER_AREA),
        lambda image: cv2.resize(image, None, fx=6, fy=6),
        lambda image: np.pad(image, ((300, 150), (40, 400)), constant_values=240),
        lambda image: image[18:66, 22:-22],
        lambda image: 150 + image // 5,
        lambda image: cv2.rectangle(image, (4, 4), np.subtract(image.shape[::-1], 4), 60, 2),
        lambda image: np.asarray(Image.fromarray(image).rotate(5, expand=True, fillcolor=240)),
    ],
    ids=["light", "small", "large", "margins", "tight", "faint", "border", "skewed"],
)
def test_a_field_reads_alike_however_it_is_framed(field, model, change):
    assert value(change(field("38.25")), model, type="number").text == "38.25"


@pytest.mark.parametrize("shape", [(1, 1), (40, 120), (2, 3000), (3000, 2)])
def test_blank_paper_of_any_shape_is_empty(model, shape):
    line = value(np.full(shape, 230, np.uint8), model)
    assert (line.text, line.is_doubtful) == ("", False)


@pytest.mark.parametrize("options", [{"type": "integer"}, {"charset": "0123456789"}])
def test_a_decimal_is_never_a_confident_integer(field, model, options):
    for seed in range(4):
        assert value(field("12.50", seed), model, **options).is_doubtful


def test_a_printed_caption_is_left_out_of_a_field(field, model):
    picture = Image.fromarray(np.pad(field("40752"), ((0, 0), (190, 0)), constant_values=240))
    ImageDraw.Draw(picture).text((10, 22), "Number:", 0, font_size=42)
    assert value(picture, model).text == "40752"


def test_struck_out_writing_and_noise_are_not_confident(field, model):
    struck = field("385")
    for y in (36, 46):
        cv2.line(struck, (15, y), (struck.shape[1] - 15, 84 - y), 30, 4)
    noise = np.random.default_rng(0).integers(0, 256, (60, 200), np.uint8)
    for line in (value(struck, model), value(noise, model)):
        assert not line.text or line.is_doubtful


def test_a_second_value_in_a_field_is_neither_lost_in_silence_nor_joined_on(field, model):
    first, second = field("305"), field("842")
    width = min(first.shape[1], second.shape[1])
    assert value(np.vstack([first[:, :width], second[:, :width]]), model).is_doubtful
    far_apart = np.hstack([first, np.full((len(first), 600), 240, np.uint8), second])
    assert value(far_apart, model).text == "305 842"
    assert value(far_apart, model, type="integer").is_doubtful


def test_characters_have_boxes_runners_up_and_like_examples(field, model):
    image, reader = field("305"), Reader(model, field=True)
    line = reader.read(image).pages[0].lines[0]
    is_covered = np.zeros(image.shape, bool)
    for character in line:
        left, top, right, bottom = character.box
        is_covered[top - 3 : bottom + 3, left - 3 : right + 3] = True
        assert right - left < 50
        assert character.label not in dict(character.runners_up)
        assert character.confidence >= line.confidence
        assert reader.recogniser.example(character.examples[0])[1] == character.label
    assert is_covered[image < 128].mean() > 0.95


def test_a_field_reads_the_same_alone_and_among_others(field, model):
    images = [field(str(7**n), n) for n in range(8)]
    reader = Reader(model, field=True)
    for image, page in zip(images, reader.read_pages(images), strict=True):
        alone = reader.read_page(image).lines[0]
        assert alone.text == page.lines[0].text
        assert alone.confidence == pytest.approx(page.lines[0].confidence, abs=1e-3)


@pytest.mark.parametrize(("quantised", "tolerance"), [(False, 1e-4), (True, 0.02)])
def test_a_fused_network_gives_what_the_trained_one_does(model, quantised, tolerance):
    images = as_ink([line.image for line in model.examples.lines[:30]])
    expected, found = (
        Outputs.of(run(network, images)[1]).classes.softmax(dim=1)
        for network in (model.recogniser, fused(model.recogniser, quantised))
    )
    is_character = expected[:, 0] < 0.9
    assert (found - expected).abs().amax(dim=1)[is_character].mean() < tolerance


def test_a_reader_that_has_been_used_can_be_pickled(field, model):
    before = value(field("7915"), model)
    assert value(field("7915"), pickle.loads(pickle.dumps(model))) == before


def test_every_device_reads_and_learns_alike(field, device):
    model = ReaderModel.default(device)
    assert value(field("-20.75"), model).text == "-20.75"
    assert model.learn([field("58")], ["53"]) == []
    assert value(field("58"), model).text == "53"


@pytest.mark.parametrize("text", ["648", "O4Z", "04", "0 42", "é42", ""])
def test_a_corrected_image_reads_as_corrected_and_others_as_before(field, text):
    model, image = ReaderModel.default(), field("042" if text else "-")
    assert model.learn([image], [text]) == []
    assert (value(image, model).text, value(image, model).is_doubtful) == (text, False)
    assert value(field("7915"), model).text == "7915"


def test_torchs_default_type_does_not_matter(field, request):
    request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
    torch.set_default_dtype(torch.float64)
    model = ReaderModel.default()
    assert model.learn([field("042")], ["648"]) == []
    assert value(field("7915"), model).text == "7915"


def test_the_latest_correction_of_an_image_wins(field):
    model, image = ReaderModel.default(), field("56")
    for text in ("58", "50"):
        model.learn([image], [text])
        assert value(image, model).text == text


def test_a_text_that_cannot_be_aligned_is_left_out(field):
    model, blank = ReaderModel.default(), np.full((50, 150), 240, np.uint8)
    images = [field("12"), field("34"), field("73920586"), blank]
    assert model.learn(images, ["12", "1234567890", "7", "1"]) == [1, 2, 3]
    with pytest.raises(GlyphmatchError, match="4 images but 1 texts"):
        model.learn(images, ["12"])
    with pytest.raises(GlyphmatchError, match="not nan"):
        model.learn([blank], [np.nan])


def test_fine_tuning_learns_a_new_shape_and_keeps_print(field, tmp_path, monkeypatch):
    def written(seed):
        """This writer's sevens are mirrored."""
        text = f"{seed % 5 + 2}7{seed % 4 + 3}"
        parts = [field(c, seed)[:, 22:-22][:, :: -1 if c == "7" else 1] for c in text]
        return np.pad(np.hstack(parts), ((0, 0), (20, 20)), constant_values=240), text

    def right(model):
        return sum(value(image, model).text == text for image, text in map(written, range(50, 60)))

    model = ReaderModel.default()
    before = right(model)
    model.learn(*zip(*map(written, range(24)), strict=True))
    assert right(model) >= max(before + 3, 8)
    printed = Image.new("L", (330, 70), "white")
    ImageDraw.Draw(printed).text((15, 10), "Total weight", font_size=44)
    assert value(printed, model).text == "Total weight"

    # The file stands alone: it needs nothing of the bundled reader, which a release may change.
    glyphmatch.save(model, tmp_path / "mine.safetensors")
    monkeypatch.delattr(ReaderModel, "default")
    image = written(70)[0]
    assert value(image, tmp_path / "mine.safetensors") == value(image, model)


def test_a_newer_kind_of_reader_is_refused(model, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_module, "ARCHITECTURE", model_module.ARCHITECTURE + 1)
        glyphmatch.save(model, tmp_path / "new.safetensors")
    with pytest.raises(GlyphmatchError, match="upgrade"):
        glyphmatch.load(tmp_path / "new.safetensors")


def test_loading_and_reading_leave_the_callers_random_numbers_alone(field):
    state = torch.get_rng_state()
    value(field("1"), ReaderModel.default())
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"field": True, "table": True}, "only one"),
        ({"charset": "01β"}, "'β'"),
        ({"form": "f.yaml", "type": "date"}, "in its file"),
    ],
)
def test_options_that_cannot_work_are_refused(model, options, message):
    with pytest.raises(GlyphmatchError, match=message):
        Reader(model, **options)
