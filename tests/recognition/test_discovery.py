import string

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from benchmarks.discovery import named, printed_page
from benchmarks.pages_text import FONTS, render
from congeal import InputError, discover, segment
from congeal.recognition.discovery import odd_ones
from congeal.recognition.grouping import find_groups
from congeal.sample import load_digits
from tests.glyphs import letters

IMAGES, DIGITS = load_digits()


@pytest.fixture(scope="module")
def groups():
    return discover(IMAGES, 25)


def test_digits_are_named_by_their_representatives(groups):
    assert len(groups.representatives) == len(groups.means) == 25
    assert (groups.group[groups.representatives] == np.arange(25)).all()
    assert (np.diff(groups.sizes) <= 0).all()
    assert groups.to_frame()["representative"].sum() == 25
    assert np.mean(named(groups, DIGITS) == DIGITS) > 0.97


def test_congealed_means_are_sharper_than_plain_ones(groups):
    def greyness(mean):
        return np.sum(mean * (1 - mean)) / mean.sum()

    for mean, rows in zip(groups.means[:10], groups.members(), strict=False):
        assert greyness(mean) < 0.85 * greyness(IMAGES[rows].mean(axis=0) / 255)


def test_planted_groups_of_any_size_are_counted():
    rng = np.random.default_rng(0)
    planted = np.repeat(np.arange(8), [400, 150, 40, 12, 3, 2, 1, 1])
    points = rng.normal(size=(8, 32))[planted] + 0.15 * rng.normal(size=(len(planted), 32))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    assert adjusted_rand_score(planted, find_groups(points.astype(np.float32), None, 1)) == 1


def test_a_page_keeps_rare_symbols_and_like_shapes_apart():
    glyphs, truth = printed_page(FONTS[0], seed=1, lines=12)
    groups = discover(glyphs)
    label = named(groups, truth)
    symbols, counts = np.unique(truth, return_counts=True)
    assert len(groups.sizes) < 1.2 * len(symbols)
    assert np.mean(np.isin(symbols[counts == 1], label)) > 0.85
    twins = np.isin(truth, list("oOsSwW,'"))
    assert (label[twins] == truth[twins]).all()


@pytest.mark.parametrize("text", ["AB", "ABEFG", string.ascii_uppercase + "AAEEE"])
def test_symbols_that_are_not_repeated_stay_apart(text):
    assert adjusted_rand_score(list(text), discover(letters(text)).group) == 1


def test_a_specimen_page_keeps_its_letters_and_their_cases_apart():
    glyphs = segment(render(" ".join(string.ascii_letters), FONTS[3]).image)
    group = discover(glyphs).group
    assert (group[:26] != group[26:]).all()
    assert group.max() + 1 >= 49  # Near twins, such as l and I, may share one.


def test_groups_depend_on_neither_threads_nor_polarity():
    group = discover(IMAGES[:300], n_jobs=1).group
    assert (discover(IMAGES[:300], n_jobs=3).group == group).all()
    assert adjusted_rand_score(discover(255 - IMAGES[:300]).group, group) > 0.95


@pytest.mark.parametrize("count", [1, 2, 7, 20])
def test_any_number_of_groups_can_be_asked_for_even_among_copies(count):
    assert len(discover(np.repeat(IMAGES[:4], 5, axis=0), count).sizes) == count


def test_copies_blanks_and_unreadable_images():
    groups = discover([*IMAGES[[0, 1, 0, 1, 0]], np.zeros((9, 9)), "missing.png"])
    assert groups.group.tolist() == [0, 1, 0, 1, 0, 2, 2]
    assert [bool(problem) for problem in groups.problem] == [False] * 6 + [True]
    assert discover(IMAGES[:1]).group.tolist() == [0]
    assert len(discover(IMAGES[:0]).group) == 0


@pytest.mark.parametrize("count", [0, -1, 2.5, True, 6])
def test_an_impossible_number_of_groups_is_refused(count):
    with pytest.raises(InputError, match="groups"):
        discover(IMAGES[:5], count)


def test_a_member_is_odd_for_its_own_group_or_if_that_is_small_for_all():
    distance = np.r_[[0.01] * 30, 0.08, [0.05] * 9, 0.1, 0.03, 0.08, 0.08]
    members = np.split(np.arange(len(distance)), [31, 41])
    assert np.flatnonzero(odd_ones(members, distance)).tolist() == [30, 42, 43]
