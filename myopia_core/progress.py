"""The one callback: it carries progress and previews, and cancels the work by raising."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Progress:
    fraction: float
    #: Draws the work so far as a [3, H, W] image. That waits for the device, so hosts call it sparingly.
    preview: Callable[[], Tensor] | None = None


Callback = Callable[[Progress], None]


def silent(progress: Progress) -> None:
    """The callback of callers who do not watch."""


def part(callback: Callback, index: float, count: float, span: float = 1) -> Callback:
    """The callback for the piece of a job that starts at `index` and takes `span` of its `count` units."""
    return lambda progress: callback(replace(progress, fraction=(index + span * progress.fraction) / count))
