"""Which clean photo each cloaked one came from. It goes by content, because cloaked files are often renamed."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from ..errors import MyopiaError
from ..imaging.tensors import resize, shrunk_levels, to_floats, visible_levels
from .sources import Source

SIDE = 16
FARTHEST = 0.06  # The RMS between thumbnails. A cloak moves them by about 0.01.


@dataclass(frozen=True)
class Pair:
    clean: Source
    cloaked: Source


def _thumbnail(photo: Tensor) -> Tensor:
    """The distance between two of these is an RMS."""
    small = to_floats(shrunk_levels(visible_levels(photo), 16 * SIDE))
    return resize(small, (SIDE, SIDE)).flatten() / (3 * SIDE**2) ** 0.5


def look_alike(first: Tensor, second: Tensor) -> bool:
    return bool(torch.dist(_thumbnail(first), _thumbnail(second)) < FARTHEST)


def paired(clean: Sequence[Source], cloaked: Sequence[Source]) -> list[Pair]:
    """Gives each cloaked photo its original, in the order of the originals."""
    originals, copies = (torch.stack([_thumbnail(each.values()) for each in group]) for group in (clean, cloaked))
    distances = torch.cdist(originals, copies)
    assigned = zip(*linear_sum_assignment(distances), strict=True)
    pairs = [Pair(clean[row], cloaked[column]) for row, column in assigned if distances[row, column] < FARTHEST]
    placed = {each.cloaked for each in pairs}
    if orphans := [each.name for each in cloaked if each not in placed]:
        raise MyopiaError(f"There is no original among the clean photos for {', '.join(orphans)}.")
    return pairs
