from copy import deepcopy

import numpy as np
import pytest
import torch
from PIL import Image
from scribbles import blots, doodles, noise, scribbles
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import cross_val_score
from strokes import symbols

from glyphmatch import AccurateClassifier, GlyphmatchError, Index, load, save
from glyphmatch.embeddings.gradients import ROW_LENGTH, Gradients
from glyphmatch.evaluation.calibration import calibration
from glyphmatch.models.accurate.class_totals import ClassTotals
from glyphmatch.models.accurate.confidence import Calibration, Evidence
from glyphmatch.models.accurate.duplicates import SAME_PICTURE, search_past_duplicates
from glyphmatch.models.accurate.outline import OutlineLength
from glyphmatch.models.accurate.ridge import (
    ridge_weights,
    ridge_weights_and_disagreement,
    ridge_weights_on_cpu,
)

BLANK = np.zeros((1, 28, 28), np.uint8)


@pytest.fixture(scope="module")
def digits(mnist):
    return AccurateClassifier().fit(mnist[0][:5000], mnist[1][:5000])


@pytest.fixture(scope="module")
def mixed():
    """Images that include close calls, enough of them for the wide vote, and their labels."""
    images, labels = symbols(each=100, names="LVZN")
    labels[::7] = "V"
    return images, labels


def test_ridge_weights_and_disagreement_are_those_of_kernel_ridge(device):
    rows = Gradients()(torch.tensor(symbols(each=5)[0], device=device))
    references, classes = rows[1:], torch.arange(1, 15, device=device) % 3
    distances, near = Index(references, device=device).search(rows[:1], 14)
    weights, disagreement = ridge_weights_and_disagreement(
        references, distances, near, classes[near]
    )

    points = references[near[0]].cpu().numpy() / ROW_LENGTH
    near_classes = classes[near[0]].cpu().numpy()
    ridge = KernelRidge(alpha=0.05, kernel="rbf", gamma=1.5)
    expected = ridge.fit(points, np.eye(14)).predict(rows[:1].cpu().numpy() / ROW_LENGTH)
    assert np.allclose(weights.cpu(), expected)
    assert np.allclose(ridge_weights(references, distances, near).cpu(), expected)
    own_votes = [
        ridge.fit(points[~out], near_classes[~out] == near_classes[out]).predict(points[out])
        for out in np.eye(14, dtype=bool)
    ]
    assert np.isclose(disagreement.item(), np.abs(1 - np.array(own_votes)).mean())


@pytest.mark.parametrize("count", [21, 33, 239, 256])
def test_conjugate_gradients_give_the_same_weights(count):
    images = np.concatenate([symbols(each=80)[0], noise(5), scribbles(20, 3), BLANK.repeat(9, 0)])
    rows = Gradients()(torch.tensor(images))
    found = Index(rows[3:]).search(rows[[0, 1, 2, 241, 250, -1]], count)
    expected = ridge_weights(rows[3:], *found)
    assert torch.allclose(ridge_weights_on_cpu(rows[3:], *found), expected, rtol=0, atol=1e-4)
    in_numba = ridge_weights_and_disagreement(rows[3:], *found, found[1] % 3, in_numba=True)
    assert torch.allclose(in_numba[0], expected)


def test_any_number_of_copies_is_searched_past(device):
    generator = np.random.default_rng(0)
    distinct = generator.integers(0, 256, (5, 40), dtype=np.uint8)
    kinds = generator.permutation(np.repeat(np.arange(4), [1, 5, 40, 300]))
    index = Index(distinct[kinds], device=device)
    found = search_past_duplicates(index, torch.tensor(distinct, device=device), 3)
    assert found.copies.tolist() == [1, 5, 40, 300, 0]
    assert found.latest.tolist() == [*(np.flatnonzero(kinds == n)[-1] for n in range(4)), -1]
    for query, rows in zip(distinct, found.rows.tolist(), strict=True):
        distances = ((distinct[kinds].astype(int) - query) ** 2).sum(axis=1)
        order = np.argsort(distances, kind="stable")
        assert rows == order[distances[order] > SAME_PICTURE][:3].tolist()


def test_a_left_out_row_and_its_copies_leave_their_class_mean(device):
    rows = Gradients()(torch.tensor(symbols(each=5, names="L")[0], device=device))
    classes = torch.zeros(7, dtype=torch.int64, device=device)
    others, everything = (ClassTotals(1, rows.shape[1], rows.device) for _ in range(2))
    others.add(rows[1:], classes[:4])
    everything.add(rows[[0, 0, 0, 1, 2, 3, 4]], classes)
    without = everything.projections_without(rows[:1], classes[:1], classes[:1] + 3)
    assert torch.allclose(without, others.projections(rows[:1])[0])


def test_outline_length_counts_line_and_not_size(device):
    def length(images):
        return OutlineLength()(torch.tensor(images, device=device)).double().mean()

    small, large = (length(symbols(side=side, names="Z")[0]) for side in (28, 112))
    # A finer picture has sharper corners, but nothing like four times the line.
    assert 0.8 < large / small < 1.2
    assert length(doodles(10, "spirals")) > 1.5 * small
    assert length(BLANK) == 1


def test_calibration_recovers_the_odds_that_made_its_data():
    generator = torch.Generator().manual_seed(0)
    lead, disagreement, draw = torch.rand(3, 20_000, generator=generator, dtype=torch.float64)
    chance = (0.5 + 3 * lead - 2 * disagreement).sigmoid()
    votes = torch.stack([lead, 0 * lead], dim=1)
    neighbours = torch.zeros(len(lead), 1, dtype=torch.int64)
    evidence = Evidence(votes, 0 * votes, neighbours, neighbours, disagreement, 0 * lead + 0.01)
    fitted = Calibration.fit(evidence, truth=(draw > chance).long())
    forecast = fitted.probabilities(evidence)[:, 0]
    assert (forecast - chance).abs().max() < 0.05


def test_scores_are_ordered_probabilities_and_the_best_is_the_confidence(mixed, device):
    model = AccurateClassifier(device=device).fit(*mixed)
    queries = np.concatenate([symbols(seed=1)[0], scribbles(30, 3), noise(2), BLANK])
    decision, shares = model.decide(queries), model.predict_proba(queries)
    assert torch.equal(decision.scores.amax(dim=1), decision.confidence)
    assert (decision.scores.sort(dim=1).values.diff(dim=1) > 0)[:-1].all()
    assert decision.scores.min() > 0 and decision.scores.sum(dim=1).max() <= 1 + 1e-12
    assert np.allclose(shares.sum(axis=1), 1)
    assert np.array_equal(model.classes_[shares.argmax(axis=1)], model.predict(queries))


def test_answers_do_not_depend_on_batch_route_or_autocast(mixed, device):
    model = AccurateClassifier(device=device).fit(*mixed)
    queries = np.concatenate([symbols(seed=1)[0], scribbles(12, 3), mixed[0][:2], BLANK])
    scores = model.decide(queries).scores
    singly = torch.cat([model.decide(query[None]).scores for query in queries])
    with torch.autocast(device), torch.inference_mode():
        plain = AccurateClassifier(device=device, backend="plain", batch_size=7).fit(*mixed)
        other = plain.decide(queries).scores
    assert torch.allclose(singly, scores, rtol=1e-6, atol=0)
    assert torch.allclose(other, scores, rtol=1e-3, atol=0)


def test_threads_change_no_answer_and_keep_their_number(mixed):
    queries, before = scribbles(600, 3), torch.get_num_threads()
    scores = []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            with torch.inference_mode():
                scores.append(AccurateClassifier().fit(*mixed).decide(queries).scores)
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    assert torch.allclose(*scores, rtol=1e-6, atol=0)


@pytest.mark.parametrize("copies", [0, 1, 100])
def test_one_correction_wins_against_a_crowd(copies, device):
    images, labels = symbols(each=120)
    image = symbols(each=1, seed=1, names="L")[0]
    model = AccurateClassifier(device=device).fit(images, labels)
    model.partial_fit(image.repeat(copies, axis=0), np.full(copies, "L"))
    for label in "VAL":
        assert model.partial_fit(image, [label]).predict(image).tolist() == [label]
        assert model.decide(image).confidence > 0.9
    assert model.score(*symbols(seed=2)) == 1


def test_one_example_of_a_new_class_covers_others_like_it():
    model = AccurateClassifier().fit(*symbols(each=120))
    images, labels = symbols(each=10, names="N")
    assert model.decide(images).confidence.max() < 0.5
    assert model.partial_fit(images[:1], labels[:1]).score(images, labels) == 1


@pytest.mark.parametrize("names", ["Z", "LZ", "LVZN"])
def test_one_example_a_class_gives_sensible_confidence(names, device):
    model = AccurateClassifier(device=device).fit(*symbols(each=1, names=names))
    images, labels = symbols(each=5, seed=1, names=names)
    assert model.score(images, labels) == 1
    assert model.decide(images).confidence.min() > 0.8
    marks = np.concatenate([BLANK, noise(20), scribbles(20, 20)])
    assert model.decide(marks).confidence.max() < 0.5
    assert np.allclose(model.predict_proba(marks).sum(axis=1), 1)


@pytest.mark.parametrize("each", [1, 10])
def test_symbols_that_look_like_scribbles_are_believed_once_taught(each):
    shapes = np.concatenate([scribbles(4, 10), doodles(1, "spirals"), blots(1)])
    generator = np.random.default_rng(0)

    def written(count):
        turns = generator.uniform(-10, 10, count * len(shapes))
        pictures = map(Image.fromarray, shapes.repeat(count, axis=0))
        turned = [p.rotate(turn, Image.BILINEAR) for p, turn in zip(pictures, turns, strict=True)]
        return np.stack(turned), np.arange(len(shapes)).repeat(count)

    model = AccurateClassifier().fit(*written(each))
    images, labels = written(10)
    assert model.score(images, labels) == 1
    assert model.decide(images).confidence.min() > 0.5


def test_blank_examples_can_be_learnt_but_are_never_confident():
    images, labels = symbols()
    model = AccurateClassifier().fit(np.concatenate([images, BLANK]), [*labels, " "])
    assert model.predict(BLANK).tolist() == [" "]
    only_blanks = AccurateClassifier().fit(BLANK.repeat(30, axis=0), np.arange(30) % 3)
    for each in (model, only_blanks):
        assert 0 < each.decide(BLANK).confidence < 0.5
    assert only_blanks.decide(images).confidence.max() < 0.5


def test_copies_do_not_make_the_calibration_overconfident():
    images, _ = symbols(each=200, names="Z")
    labels = np.random.default_rng(0).integers(0, 4, 200)
    moved = np.concatenate([np.roll(images, step, axis=2) for step in (-1, 0, 1)])
    model = AccurateClassifier().fit(moved, np.tile(labels, 3))
    assert model.decide(symbols(each=100, seed=1, names="Z")[0]).confidence.mean() < 0.45


def test_calibration_is_renewed_only_when_the_examples_have_doubled(mixed, tmp_path):
    images, labels = mixed
    model = AccurateClassifier().fit(images[:200], labels[:200])
    first = model.calibration_
    save(model.partial_fit(images[200:399], labels[200:399]), tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.calibration_ == first
    model.partial_fit(images[399:], labels[399:])
    assert first != model.calibration_ == AccurateClassifier().fit(*mixed).calibration_


def test_outlines_measured_before_more_examples_came_change_no_answer(tmp_path):
    model, marks = AccurateClassifier().fit(*symbols()), doodles(30, "spirals")
    model.decide(marks)
    save(model.partial_fit(marks[:3], ["@"] * 3), tmp_path / "model")
    expected = load(tmp_path / "model").decide(marks).strangeness
    assert torch.equal(model.decide(marks).strangeness, expected)


@pytest.mark.parametrize(("fitted", "asked"), [(16, 16), (28, 16), (16, 100)])
def test_images_of_other_sizes_are_read(fitted, asked):
    model = AccurateClassifier().fit(*symbols(side=fitted))
    assert model.score(*symbols(seed=1, side=asked)) == 1
    with pytest.raises(GlyphmatchError, match="fitted on"):
        model.predict(np.zeros((1, 100)))


def test_progress_counts_images_and_none_is_no_error():
    model, counts = AccurateClassifier().fit(*symbols()), []
    model.decide(symbols(each=4)[0], progress=counts.append)
    assert sum(counts) == 12
    assert model.predict_proba(BLANK[:0]).shape == (0, 3)


@pytest.mark.parametrize("k", [0, 257, 2.5])
def test_a_bad_k_is_refused(k):
    with pytest.raises(GlyphmatchError, match="k must be"):
        AccurateClassifier(k).fit(*symbols())


def test_it_works_in_scikit_learn():
    images, labels = symbols(each=4)
    scores = cross_val_score(AccurateClassifier(), images.reshape(12, -1) / 255, labels, cv=2)
    assert scores.tolist() == [1, 1]


def test_digits_are_read_and_other_marks_doubted(digits, mnist):
    assert digits.score(mnist[0][-2000:], mnist[1][-2000:]) > 0.99
    assert digits.decide(np.concatenate([BLANK, noise(100)])).confidence.max() < 0.5
    assert (digits.decide(scribbles(100, 20)).confidence < 0.5).sum() >= 95
    for marks in blots(100), doodles(100, "spirals"):
        assert (digits.decide(marks).confidence < 0.5).sum() >= 80


def test_a_correction_leaves_other_digits_alone(digits, mnist):
    images, labels = mnist[0][-500:], mnist[1][-500:]
    one = images[labels == 1][:1]
    model = deepcopy(digits).partial_fit(one, [7])
    assert (model.predict(images) != digits.predict(images)).sum() == 1
    assert model.predict(one).tolist() == [7]


def test_letters_are_read_with_a_calibrated_confidence(letters):
    model = AccurateClassifier().fit(letters[0], letters[1])
    decision = model.decide(letters[2])
    right = model.classes_[decision.winners] == letters[3]
    scores = calibration(decision.confidence.numpy(), right)
    assert right.mean() >= 0.925
    assert scores["expected_calibration_error"] < 0.02
    assert scores["brier"] < 0.8 * scores["brier_of_best_constant"]


@pytest.mark.cuda
def test_the_gpu_agrees_with_the_cpu(digits, mnist):
    model = AccurateClassifier(device="cuda").fit(mnist[0][:5000], mnist[1][:5000])
    assert np.mean(model.predict(mnist[2]) == digits.predict(mnist[2])) >= 0.999
