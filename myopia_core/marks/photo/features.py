"""What the detector reads of a picture: its lightness, whitened. No key is involved.

The lightness is split by scale and direction, and each part is divided by its own local strength. An edge then counts
for no more than a patch of sky, and a change of colour, tone or contrast changes little.
"""

import math

import cv2
import numpy as np
import torch
from torch import Tensor, fft
from torch.nn import functional

from ...imaging.blur import Blur
from ...imaging.tensors import Size, resize, shrunk_size, size_of, visible_levels

LUMA = (0.299, 0.587, 0.114)
LONGEST_COPY = 1024
MARGIN = 8  # cells
DIRECTIONS = 4
OCTAVES = 0.8  # from one band to the next
BANDS = [0.08 * 2 ** (OCTAVES * band) for band in range(4)]  # cycles a cell
POOLING = 0.35  # The local strength is pooled over this share of a band's wavelength.
NOISE = 0.04  # A part that has fewer grey levels than this is not amplified further.
#: A part that has more grey levels than this holds a smaller share of mark, so it is divided by a little more.
BUSY, DISCOUNT = 0.7, 0.3
#: Each view's weights for the bands. The first is for what a generator leaves, which is only the coarser detail.
VIEWS = (0.7, 1.0, 0.6, 0.1), (0.3, 0.7, 1.0, 0.7)


def lightness(photo: Tensor) -> Tensor:
    """Returns a small [H, W] copy of a photo, in grey levels that are not rounded."""
    levels = visible_levels(photo)
    size = shrunk_size(size_of(levels), LONGEST_COPY)
    red, green, blue = (each.numpy() * np.float32(weight) for each, weight in zip(levels, LUMA, strict=True))
    return torch.from_numpy(cv2.resize(red + green + blue, size[::-1], interpolation=cv2.INTER_AREA))


def cells_of(light: Tensor, grid: Size) -> Tensor:
    return resize(light[None], grid)[0]


def _bump(distance: Tensor) -> Tensor:
    """The squares of bumps that are 1 apart add up to 1."""
    return (distance.clamp(-1, 1) * math.pi / 2).cos().clamp(min=0)


def _filters(size: Size) -> Tensor:
    """Returns [band, direction, H, W] one-sided filters, whose outputs are complex and so have a smooth strength."""
    down, right = torch.meshgrid(fft.fftfreq(size[0]), fft.fftfreq(size[1]), indexing="ij")
    octaves = (torch.hypot(down, right) / torch.tensor(BANDS).view(-1, 1, 1, 1)).log2()
    sector = math.pi / DIRECTIONS
    angles = torch.atan2(down, right) - sector * torch.arange(DIRECTIONS).view(-1, 1, 1)
    return _bump(octaves / OCTAVES) * _bump(((angles + math.pi) % math.tau - math.pi) / sector)


class Whitener:
    """Turns a [H, W] lightness with one value a cell into [view, H, W] features, differentiably."""

    def __init__(self, size: Size) -> None:
        self._size = size
        self._padded = cv2.getOptimalDFTSize(size[0] + 2 * MARGIN), cv2.getOptimalDFTSize(size[1] + 2 * MARGIN)
        self._filters = _filters(self._padded)
        self._pools = [Blur(self._padded, POOLING / frequency, torch.device("cpu")) for frequency in BANDS]

    def bands(self, cells: Tensor) -> Tensor:
        (height, width), (rows, columns) = self._size, self._padded
        padding = MARGIN, columns - width - MARGIN, MARGIN, rows - height - MARGIN
        parts = fft.ifft2(fft.fft2(functional.pad(cells[None], padding, mode="replicate")) * self._filters)
        energies = parts.real.square() + parts.imag.square()
        strengths = torch.stack([pool(each) for pool, each in zip(self._pools, energies, strict=True)])
        weights = (strengths + NOISE**2).rsqrt() * (strengths + BUSY**2) ** -DISCOUNT
        spectra = fft.fft2(parts * weights) * self._filters
        return fft.ifft2(spectra.sum(1)).real[:, MARGIN : MARGIN + height, MARGIN : MARGIN + width]

    def __call__(self, cells: Tensor) -> Tensor:
        return torch.einsum("vb,bhw->vhw", torch.tensor(VIEWS), self.bands(cells))
