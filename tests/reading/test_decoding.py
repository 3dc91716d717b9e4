"""Syntaxes, beam search and alignment, on made-up frames."""

from itertools import groupby, product
from math import prod

import numpy as np
import pytest
import torch

from glyphmatch import GlyphmatchError
from glyphmatch.reading.ctc import align, beam_search, ctc_loss
from glyphmatch.reading.decoding import after_caption, decode
from glyphmatch.reading.locating import Crop
from glyphmatch.reading.model import Frames
from glyphmatch.reading.network import ALPHABET
from glyphmatch.reading.syntax import FREE, Syntax


def look(*characters, printed=0, illegible=0.0):
    """A frame for each character, or dict of their probabilities, with blanks between."""
    probabilities = np.zeros((2 * len(characters) + 1, len(ALPHABET) + 1), np.float32)
    for at, choices in enumerate(characters):
        for character, p in ({choices: 1} if isinstance(choices, str) else choices).items():
            probabilities[2 * at + 1, ALPHABET.index(character) + 1] = p
    probabilities[:, 0] = 1 - probabilities.sum(axis=1)
    count = len(probabilities)
    is_printed = np.where(np.arange(count) < 2 * printed, 5.0, -5.0)
    crop, unread = Crop(0, 4 * count, 20, 40), np.full(count, illegible)
    return Frames(crop, None, 0, probabilities, torch.zeros(count), None, is_printed, unread)


def decoded(view, **options):
    result = decode([view], ALPHABET, Syntax(**options))
    return result.text, result.confidence


def collapsed(path):
    return tuple(class_ for class_, _ in groupby(path) if class_)


@pytest.mark.parametrize("seed", range(5))
def test_search_alignment_and_loss_agree_with_every_path_enumerated(seed, monkeypatch):
    monkeypatch.setattr("glyphmatch.reading.ctc._BEAM_WIDTH", 100)
    monkeypatch.setattr("glyphmatch.reading.ctc._NEGLIGIBLE", 1e-9)
    probabilities = np.random.default_rng(seed).dirichlet([3] * 3, 4).astype(np.float32)
    paths = {p: prod(probabilities[range(4), p].tolist()) for p in product(range(3), repeat=4)}
    found = beam_search(probabilities, "ab", FREE)
    for text in ((), (1,), (1, 1), (2, 1), (1, 2, 1)):
        own = {path: p for path, p in paths.items() if collapsed(path) == text}
        spelt = "".join("ab"[class_ - 1] for class_ in text)
        assert found[spelt][0] == pytest.approx(sum(own.values()), rel=1e-4)
        classes, score = align(np.log(probabilities), text)
        assert tuple(classes) == max(own, key=own.get)
        assert np.exp(score) == pytest.approx(max(own.values()), rel=1e-4)
        loss = ctc_loss(torch.from_numpy(probabilities).log(), [4], [text])
        assert (-loss).exp().item() == pytest.approx(sum(own.values()), rel=1e-4)


def test_a_text_too_long_for_its_frames_cannot_be_aligned():
    assert align(np.zeros((2, 3), np.float32), [1, 1])[1] == -np.inf


@pytest.mark.parametrize(
    "options", [{"type": "integer"}, {"charset": "0123456789"}, {"pattern": r"\d+"}]
)
@pytest.mark.parametrize("point", [1, 0.999, 0.95, 0.7])
def test_a_point_is_never_dropped_with_confidence(options, point):
    text, confidence = decoded(look("1", "2", {".": point}, "5", "0"), **options)
    assert confidence < 0.9
    assert text == "12.50" or point < 0.99


@pytest.mark.parametrize(
    ("written", "options", "text"),
    [
        ("1O5", {"type": "integer"}, "105"),
        ("l2,5", {"type": "number"}, "12,5"),
        ("47.", {"type": "number"}, "47"),
        ("R0Sa", {"type": "capitals"}, "ROSA"),
        ("0O1I", {"pattern": "[A-Z][0-9][A-Z][0-9]"}, "O0I1"),
        ("2/8/20", {"type": "date"}, "2/8/20"),
        ("9:30", {"type": "time"}, "9:30"),
        ("", {"type": "date"}, ""),
    ],
)
def test_look_alikes_are_settled_by_the_syntax(written, options, text):
    found, confidence = decoded(look(*written), **options)
    assert (found, confidence > 0.9) == (text, True)


@pytest.mark.parametrize(
    ("written", "type"),
    [
        ("45/13/20", "date"),
        ("27:61", "time"),
        ("N/A", "number"),
        ("3/2/26", "number"),
        ("08:30", "number"),
    ],
)
def test_what_does_not_fit_is_read_freely_and_doubted(written, type):
    text, confidence = decoded(look(*written), type=type)
    assert (text, confidence <= 0.5) == (written, True)


def test_the_syntax_picks_the_runner_up_that_fits():
    assert decoded(look({"7": 0.6, "1": 0.4}, "9", ":", "3", "0"), type="time")[0] == "19:30"


def test_a_free_reading_prefers_a_usual_word_only_where_the_ink_is_unclear():
    assert decoded(look("9", {"/": 0.7, "1": 0.3}, *"2705"))[0] == "912705"
    assert decoded(look("9", {"/": 0.99, "1": 0.01}, *"2705"))[0] == "9/2705"
    assert decoded(look("9", {"/": 0.7, "1": 0.3}, *"3=3"))[0] == "9/3=3"


def test_comma_and_point_do_not_compete_in_a_number():
    view = look("3", {",": 0.55, ".": 0.45}, "5")
    assert decoded(view, type="number") == ("3,5", pytest.approx(1, abs=0.01))
    assert decoded(view)[1] < 0.6


def test_a_closing_flourish_is_no_doubt_but_a_closing_dash_is():
    assert decoded(look("2", "5", {".": 0.5}), pattern="[0-9.-]+")[1] > 0.99
    assert decoded(look("2", "5", {"-": 0.5}), pattern="[0-9.-]+")[1] < 0.6


def test_unexplained_ink_and_disagreeing_views_lower_the_confidence():
    assert decoded(look("4", "2", illegible=0.7))[1] < 0.5
    assert decode([look("4", "2"), look("4", "7")], ALPHABET, FREE).confidence < 0.6


def test_only_print_before_handwriting_is_a_caption():
    assert after_caption(look(*"No: AL B", printed=4))[0] == 7
    assert after_caption(look(*"No: AL B", printed=8))[0] == 0
    assert after_caption(look(*"No: AL B"))[0] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"type": "float"}, "one of integer"),
        ({"pattern": "[0-"}, "regular expression"),
        ({"charset": " "}, "empty"),
    ],
)
def test_a_bad_syntax_is_named(options, message):
    with pytest.raises(GlyphmatchError, match=message):
        Syntax(**options)


def test_commas_separate_a_charset_only_between_single_characters():
    assert Syntax(charset="A,B, C").characters == "ABC"
    assert Syntax(charset="01.,").characters == "01.,"


@pytest.mark.parametrize(
    ("charset", "characters"),
    [
        ("0-9", "0123456789"),
        ("A-D1-3-", "ABCD123-"),
        ("9-0", "9-0"),
        ("+-.", "+-."),
        ("1-A", "1-A"),
    ],
)
def test_a_charset_may_have_ranges(charset, characters):
    assert Syntax(charset=charset).characters == characters
