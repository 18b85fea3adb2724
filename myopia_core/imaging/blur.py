"""Differentiable Gaussian blur."""

import math

import torch
from torch import Tensor

from .tensors import Size, size_of


def gaussian_taps(radius: int, sigma: float, device: torch.device) -> Tensor:
    return (-(torch.arange(-radius, radius + 1, device=device) / sigma).square() / 2).softmax(0)


def _blurring(length: int, sigma: float, device: torch.device) -> Tensor:
    """Returns the matrix that blurs one axis, with the edges repeated outwards."""
    radius = math.ceil(2.5 * sigma)
    sources = torch.arange(length, device=device)[:, None] + torch.arange(-radius, radius + 1, device=device)
    taps = gaussian_taps(radius, sigma, device).expand(length, -1)
    return torch.zeros(length, length, device=device).scatter_add_(1, sources.clamp_(0, length - 1), taps)


class Blur:
    """At the sizes that a cloak works at, two products are faster than convolutions, most of all backwards."""

    def __init__(self, size: Size, sigma: float, device: torch.device) -> None:
        self._rows, self._columns = (_blurring(length, sigma, device) for length in size)

    def __call__(self, images: Tensor) -> Tensor:
        return self._rows @ images @ self._columns.T


def blur(images: Tensor, sigma: float) -> Tensor:
    return Blur(size_of(images), sigma, images.device)(images)
