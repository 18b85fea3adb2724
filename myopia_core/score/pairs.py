"""Which clean photo each cloaked one came from. It goes by content, because cloaked files are often renamed."""

from collections.abc import Sequence

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from ..errors import MyopiaError
from ..imaging.lazy import Lazy, picked
from ..imaging.tensors import resize, visible_rgb

SIDE = 16
FARTHEST = 0.06  # RMS between thumbnails; a cloak moves them by about 0.01


def pair_photos(clean: Sequence[Tensor], cloaked: Sequence[Tensor]) -> tuple[Lazy, Lazy, Lazy]:
    """The originals of the cloaked photos, the cloaked photos in the same order, and the other clean photos."""
    small = [
        torch.stack([resize(visible_rgb(each), (SIDE, SIDE)).flatten() for each in group]) for group in (clean, cloaked)
    ]
    distances = torch.cdist(small[0], small[1]) / (3 * SIDE**2) ** 0.5
    pairs = {a: b for a, b in zip(*linear_sum_assignment(distances), strict=True) if distances[a, b] < FARTHEST}
    if orphans := [str(index + 1) for index in range(len(cloaked)) if index not in pairs.values()]:
        raise MyopiaError(f"Cloaked photo {', '.join(orphans)} has no original among the clean photos.")
    spare = (index for index in range(len(clean)) if index not in pairs)
    return picked(clean, pairs), picked(cloaked, pairs.values()), picked(clean, spare)
