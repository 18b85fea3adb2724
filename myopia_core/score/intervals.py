"""95% confidence intervals for a handful of samples."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit


class Interval(NamedTuple):
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:.2f} to {self.high:.2f}"


def mean_interval(values: NDArray) -> Interval | None:
    """Student's interval, or None for fewer than two values."""
    if len(values) < 2:
        return None
    reach = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / len(values) ** 0.5
    return Interval(float(values.mean() - reach), float(values.mean() + reach))


def ratio_interval(top: NDArray, bottom: NDArray) -> Interval | None:
    """Fieller's interval for the ratio of two means, or None if the bottom one could be 0.

    Lists of one length are taken as pairs. That is sound for any order, and narrower when they share their seeds.
    """
    t2 = stdtrit(min(len(top), len(bottom)) - 1, 0.975) ** 2
    shared = np.cov(top, bottom)[0, 1] / len(top) if len(top) == len(bottom) else 0
    a = bottom.mean() ** 2 - t2 * bottom.var(ddof=1) / len(bottom)
    b = top.mean() * bottom.mean() - t2 * shared
    c = top.mean() ** 2 - t2 * top.var(ddof=1) / len(top)
    if not a > 0:
        return None
    reach = max(0, b**2 - a * c) ** 0.5
    return Interval(float((b - reach) / a), float((b + reach) / a))
