"""From scores to plain words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from numpy.typing import NDArray

from ..score.intervals import Interval, mean_interval, ratio_interval

PROTECTED, WEAKENED, NOT_PROTECTED, INCONCLUSIVE = "protected", "weakened", "not protected", "inconclusive"
# The bands, on the share of the clean run's likeness that the attacker keeps.
PROTECTED_BELOW = 0.4
NOT_PROTECTED_FROM = 0.8
LEARNED = 0.2  # the clean run's likeness must surely be above this; strangers score under 0.15
FEWEST_SAMPLES = 8
SAMPLE_MORE = "Check again with more samples."
BANDS = (
    f"Protected: the attacker keeps under {PROTECTED_BELOW:.0%} of the clean run's likeness. Weakened: "
    f"{PROTECTED_BELOW:.0%} to {NOT_PROTECTED_FROM:.0%}. Not protected: {NOT_PROTECTED_FROM:.0%} or more. "
    "The whole 95% interval must lie in one band, and a sample with no face counts as a non-match."
)


@dataclass(frozen=True)
class Judgement:
    """One recogniser's finding on one run."""

    verdict: str
    reason: str
    ratio: float | None = None
    interval: Interval | None = None
    remedy: str | None = None  # What would settle an open question.


def _band(ratio: float) -> str:
    return PROTECTED if ratio < PROTECTED_BELOW else WEAKENED if ratio < NOT_PROTECTED_FROM else NOT_PROTECTED


def unlearned(clean: NDArray, untrained: NDArray | None = None) -> Judgement | None:
    """Says why a run on clean photos is no baseline, unless it surely learned the face."""
    floor = LEARNED if untrained is None else max(LEARNED, untrained.mean())
    learned = mean_interval(clean)
    if learned and learned.low > floor:
        return None
    likeness = learned or f"{clean.mean():.2f}"
    reason = (
        f"The run on clean photos did not learn the face: its likeness is {likeness}, and must be above {floor:.2f}."
    )
    return Judgement(INCONCLUSIVE, reason, remedy="Train the attacker longer, or on more photos.")


def judge(run: NDArray, clean: NDArray, untrained: NDArray | None = None) -> Judgement:
    """Takes each run's `Score.matches`."""
    if min(len(run), len(clean)) < FEWEST_SAMPLES:
        return Judgement(INCONCLUSIVE, f"A verdict needs {FEWEST_SAMPLES} samples of each run.", remedy=SAMPLE_MORE)
    if failure := unlearned(clean, untrained):
        return failure
    interval = ratio_interval(run, clean)
    if interval is None:
        return Judgement(INCONCLUSIVE, "The clean run's samples vary too much to compare with.", remedy=SAMPLE_MORE)
    ratio = float(run.mean() / clean.mean())
    kept = f"The attacker kept {ratio:.0%} of the likeness ({interval.low:.0%} to {interval.high:.0%})"
    best, worst = map(_band, interval)
    if best != worst:
        return Judgement(INCONCLUSIVE, f"{kept}, between {best} and {worst}.", ratio, interval, SAMPLE_MORE)
    return Judgement(best, f"{kept}.", ratio, interval)


def worst(verdicts: Iterable[str]) -> str:
    """One failure settles it. Short of that, an open question could still be a failure."""
    return min(verdicts, key=(NOT_PROTECTED, INCONCLUSIVE, WEAKENED, PROTECTED).index)


def overall(findings: Sequence[tuple[Judgement, bool]]) -> str:
    """From every run and recogniser, each with whether its recogniser is independent of the cloak."""
    verdict = worst([judgement.verdict for judgement, _ in findings] or [INCONCLUSIVE])
    return INCONCLUSIVE if verdict == PROTECTED and not any(independent for _, independent in findings) else verdict
