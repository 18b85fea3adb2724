"""95% confidence intervals for a handful of samples."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats


class Interval(NamedTuple):
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:.2f} to {self.high:.2f}"


def mean_interval(values: NDArray) -> Interval | None:
    """Student's interval, or None for fewer than two values."""
    if len(values) < 2:
        return None
    low, high = stats.t.interval(0.95, len(values) - 1)
    mean, error = values.mean(), stats.sem(values)
    return Interval(float(mean + low * error), float(mean + high * error))


def ratio_interval(top: NDArray, bottom: NDArray) -> Interval | None:
    """Fieller's interval for the ratio of two means, or None if the bottom one could be 0.

    Lists of one length are taken as pairs. That is sound for any order, and narrower when they share their seeds.
    """
    t2 = stats.t.ppf(0.975, min(len(top), len(bottom)) - 1) ** 2
    shared = np.cov(top, bottom)[0, 1] / len(top) if len(top) == len(bottom) else 0
    a = bottom.mean() ** 2 - t2 * bottom.var(ddof=1) / len(bottom)
    b = top.mean() * bottom.mean() - t2 * shared
    c = top.mean() ** 2 - t2 * top.var(ddof=1) / len(top)
    if not a > 0:
        return None
    reach = max(0, b**2 - a * c) ** 0.5
    return Interval(float((b - reach) / a), float((b + reach) / a))
