"""The one callback: it carries progress and previews, and cancels the work by raising."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Progress:
    fraction: float
    #: Draws the work so far as a [3, H, W] image. That waits for the device, so hosts call it sparingly.
    preview: Callable[[], Tensor] | None = None
    #: The training losses so far. That waits for the device too.
    losses: Callable[[], list[float]] | None = None
    #: What is being done and how long the job will take, in sentences. It seldom changes.
    note: str = ""


Callback = Callable[[Progress], None]


def silent(progress: Progress) -> None:
    """The callback of callers who do not watch."""


def smoothed(losses: Sequence[float]) -> list[float]:
    """The moving average over a tenth of the run, because one step's loss depends mostly on its timestep."""
    window, sums = max(1, len(losses) // 10), list(accumulate(losses, initial=0.0))
    return [(after - before) / window for before, after in zip(sums, sums[window:], strict=False)]


def part(callback: Callback, index: float, count: float, span: float = 1) -> Callback:
    """The callback for the piece of a job that starts at `index` and takes `span` of its `count` units."""
    return lambda progress: callback(replace(progress, fraction=(index + span * progress.fraction) / count))
