"""The detector's bound, and the code for ids."""

import itertools

import numpy as np
import pytest

from myopia_core.marks.detector import Finding, chance
from myopia_core.marks.ids import LENGTH, IdCode
from myopia_core.marks.keys import Key

CODE = IdCode(Key(bytes(32)), "a test")


@pytest.mark.parametrize("weights", [[1], [1, 1], [1] * 14, [9, 1, 1, 1], np.arange(1, 13)], ids=str)
def test_the_chance_is_never_under_the_exact_one(weights):
    signs = np.array(list(itertools.product((-1, 1), repeat=len(weights))))
    scores = signs @ weights / np.linalg.norm(weights)
    assert all((scores >= each - 1e-9).mean() <= chance(each) for each in np.unique(scores))


def test_the_odds_that_are_said_are_rounded_up():
    assert "at most 1e-06" in str(Finding(2e-7, 5)) and str(Finding(2e-6)) == "not found."


def test_an_id_is_read_through_noise_and_a_fainter_one_is_never_read_wrongly():
    draw = np.random.default_rng(0)
    for id in (0, 1, 2**31, 2**32 - 1):
        assert CODE.read(CODE.signs(id) * 11 / LENGTH**0.5 + draw.standard_normal(LENGTH)) == id
    faint = [CODE.signs(7) * score / LENGTH**0.5 + draw.standard_normal(LENGTH) for score in np.linspace(0, 9, 20)]
    assert {CODE.read(each) for each in faint} <= {7, None} and CODE.likeliest(faint[3], 256) != 7
    assert CODE.read(np.zeros(LENGTH)) is None


def test_the_average_of_two_ids_names_no_third():
    assert {CODE.read(CODE.signs(id) + CODE.signs(id + 1)) - id for id in range(0, 12, 3)} <= {0, 1}
