"""How much a change to a face shows."""

from collections.abc import Sequence
from itertools import product

import torch
from torch import Tensor

from ..imaging.blur import blur
from ..imaging.tensors import Box, pixels_in, size_of

TEXTURE_REACH = 1 / 80  # texture hides change over this share of the face's height
FLAT = 0.03**2  # SSIM's constant: contrast below this hides nothing
TYPICAL = 0.075**2  # the local variance, doubled and with FLAT, at which a grey level counts as one
HALVES = [(left, top, left + 0.5, top + 0.5) for left, top in product((0, 0.25, 0.5), repeat=2)]


class Visibility:
    """The RMS of a change in grey levels, each pixel weighted by how well the photo hides it there.

    It is the worse of the face and the whole picture or, where `face` is not known, the worst half-size window.
    """

    def __init__(self, photo: Tensor, face: Box | None) -> None:
        size, grey = size_of(photo), photo.mean(1, keepdim=True)
        zones: Sequence[Box] = [face, (0, 0, 1, 1)] if face else HALVES
        self._zones = [pixels_in(zone, size) for zone in zones]
        rows = self._zones[0][0]
        sigma = max(0.7, TEXTURE_REACH * (rows.stop - rows.start))
        mean = blur(grey, sigma)
        variance = (blur(grey**2, sigma) - mean**2).clamp(min=0)
        # A grey level is a larger step in lightness on dark skin than on light: this is the inverse of L*'s slope.
        step = ((mean.clamp(min=0.1) + 0.055) / 0.555) ** 0.2
        self.tolerance = step * ((2 * variance + FLAT) / TYPICAL) ** 0.3

    def __call__(self, change: Tensor) -> Tensor:
        energy = (255 * change.detach() / self.tolerance).square()
        return torch.stack([energy[..., rows, columns].mean() for rows, columns in self._zones]).max().sqrt()

    def room(self, change: Tensor, limit: float) -> Tensor:
        """The factor that takes this change to the limit."""
        return limit / self(change).clamp(min=1e-3)
