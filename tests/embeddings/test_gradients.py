import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from strokes import symbols

from glyphmatch import KNNClassifier, SVMClassifier
from glyphmatch.embeddings.gradients import ROW_LENGTH
from glyphmatch.embeddings.registry import make_embedding

both_embeddings = pytest.mark.parametrize("name", ["deskewed", "gradients"])


def embed(name, images, device="cpu"):
    return make_embedding(name)(torch.tensor(np.array(images), device=device)).cpu()


def cosines(rows, others):
    return torch.cosine_similarity(rows.double(), others.double())


def ring(side, width):
    image = Image.new("L", (side, side))
    ImageDraw.Draw(image).ellipse([side * 0.2, side * 0.2, side * 0.8, side * 0.8], 0, 255, width)
    return np.asarray(image)


@both_embeddings
def test_a_row_does_not_depend_on_its_batch(name, device):
    images, _ = symbols(each=50)
    whole = embed(name, images, device)
    for part in (slice(0, 1), slice(3, 20), slice(120, 150)):
        assert torch.equal(embed(name, images[part], device), whole[part])


@both_embeddings
@pytest.mark.parametrize(
    "change",
    [
        lambda images: np.pad(images, ((0, 0), (1, 9), (7, 0))),
        lambda images: images // 3,
        lambda images: images // 2 + 60,
        lambda images: 255 - images,
        lambda images: images.repeat(5, axis=1).repeat(5, axis=2),
    ],
    ids=["moved", "faint", "grey paper", "dark ink", "enlarged"],
)
def test_place_size_and_ink_hardly_matter(name, change):
    images, _ = symbols()
    rows = embed(name, images)
    assert cosines(rows, embed(name, change(images))).min() > 0.98
    assert cosines(rows, rows.roll(1, 0)).max() < 0.85


def test_most_of_a_slant_is_removed():
    upright = np.zeros((28, 28), np.uint8)
    upright[4:24, 12:16] = 255
    leaning = np.stack([np.roll(row, (14 - y) // 2) for y, row in enumerate(upright)])
    drawing = embed("deskewed", [leaning]).view(28, 28).double()
    centres = drawing @ torch.arange(28.0).double() / drawing.sum(dim=1)
    stretch = drawing[14].sum() / upright[14].sum()
    assert 0 < (centres[6] - centres[22]) / stretch < 0.3 * 16 / 2


def test_a_hairline_in_a_large_image_is_not_stepped_over():
    thin, bold = embed("gradients", [ring(400, 2), ring(400, 16)])
    assert cosines(thin[None], bold[None]) > 0.95


def test_rows_have_one_length_and_blanks_none():
    images, _ = symbols()
    lengths = embed("gradients", images).double().norm(dim=1)
    assert (lengths - ROW_LENGTH).abs().max() < 0.01 * ROW_LENGTH
    assert not embed("gradients", np.full((2, 28, 28), [[[0]], [[200]]], np.uint8)).any()


def test_a_quarter_turn_moves_edges_and_bends_on_by_two_directions():
    # A symmetric shape has no slant to remove, whichever way it is turned.
    image = ring(28, 3).copy()
    image = np.maximum.reduce([image, image[::-1], image[:, ::-1], image[::-1, ::-1]])
    image[13:15, 6:22] = 255
    row, turned = embed("gradients", [image, np.rot90(image)]).int()
    for columns, shape in ((slice(288), (8, 6, 6)), (slice(288, None), (2, 8, 4, 4))):
        expected = row[columns].view(shape).rot90(1, (-2, -1)).roll(-2, -3)
        assert (turned[columns].view(shape) - expected).abs().max() <= 1


@both_embeddings
@pytest.mark.parametrize("shape", [(0, 28, 28), (2, 1, 1), (2, 1, 90), (2, 16, 16), (1, 300, 7)])
def test_every_image_shape_gives_rows_of_one_width(name, shape, device):
    images = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    rows = embed(name, images, device)
    assert rows.dtype == torch.uint8
    assert rows.shape == (shape[0], {"deskewed": 784, "gradients": 544}[name])


@both_embeddings
@pytest.mark.parametrize("classifier", [KNNClassifier, SVMClassifier])
def test_other_models_read_moved_symbols_through_them(name, classifier, device):
    model = classifier(embedding=name, device=device).fit(*symbols())
    images, labels = symbols(each=5, seed=1, side=16)
    assert model.score(np.pad(images, ((0, 0), (0, 12), (11, 1))), labels) == 1
