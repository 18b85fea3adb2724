import numpy as np
import pytest
from scipy import stats

from myopia_core.report.verdict import Judgement, judge, overall
from myopia_core.score.intervals import mean_interval, ratio_interval

CLEAN = np.array([0.52, 0.55, 0.48, 0.50, 0.57, 0.53, 0.46, 0.51])
WOBBLE = np.array([0.01, -0.01] * 4)


def test_the_mean_interval_is_students():
    assert mean_interval(CLEAN) == pytest.approx(tuple(stats.ttest_1samp(CLEAN, 0).confidence_interval()))


@pytest.mark.parametrize(("count", "correlation"), [(8, 0), (8, 0.8), (12, 0)])
def test_the_ratio_interval_holds_the_truth_95_times_in_100(count, correlation):
    draw, hits = np.random.default_rng(0), 0
    for _ in range(1500):
        shared = draw.normal(size=count)
        top = 0.3 + 0.1 * (correlation * shared + (1 - correlation**2) ** 0.5 * draw.normal(size=count))
        low, high = ratio_interval(top, 0.5 + 0.1 * shared[:8])
        hits += low <= 0.6 <= high
    assert 0.935 < hits / 1500 < 0.98


@pytest.mark.parametrize(
    ("run", "verdict"),
    [
        (CLEAN, "not protected"),
        (0.9 * CLEAN + WOBBLE, "not protected"),
        (0.64 * CLEAN + WOBBLE, "weakened"),  # the paper's result
        (0.2 * CLEAN + WOBBLE, "protected"),
        (0 * CLEAN, "protected"),  # no face in any sample
        (0.4 * CLEAN + WOBBLE, "inconclusive"),
        (0.8 * CLEAN + WOBBLE, "inconclusive"),
        (CLEAN * [1, 0, 0, 1, 0, 0, 0, 0], "inconclusive"),  # mostly faceless, but two are the person
        (0 * CLEAN[:7], "inconclusive"),
    ],
)
def test_the_whole_interval_must_lie_in_one_band(run, verdict):
    assert judge(run, CLEAN).verdict == verdict


def test_a_copy_is_not_protected_however_much_the_samples_vary():
    clean = np.array([0.6, 0.2, 0.55, 0.3, 0.0, 0.5, 0.45, 0.6])
    assert judge(clean, clean).verdict == "not protected"


@pytest.mark.parametrize(("clean", "untrained"), [(0.3 * CLEAN, None), (0 * CLEAN, None), (CLEAN, CLEAN)])
def test_a_clean_run_that_learned_nothing_shows_nothing(clean, untrained):
    judgement = judge(0 * CLEAN, clean, untrained)
    assert judgement.verdict == "inconclusive" and "did not learn" in judgement.reason


@pytest.mark.parametrize(
    ("findings", "verdict"),
    [
        ([("protected", True), ("weakened", True)], "weakened"),
        ([("protected", True), ("inconclusive", True)], "inconclusive"),
        ([("inconclusive", True), ("not protected", True)], "not protected"),
        ([("protected", False)], "inconclusive"),
        ([("not protected", False)], "not protected"),
        ([("protected", False), ("protected", True)], "protected"),
        ([], "inconclusive"),
    ],
)
def test_the_worst_finding_stands_and_a_dependent_recogniser_cannot_alone_protect(findings, verdict):
    assert overall([(Judgement(each, ""), independent) for each, independent in findings]) == verdict
