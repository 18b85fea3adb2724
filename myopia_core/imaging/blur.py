"""Differentiable Gaussian blur."""

import math

import torch
from torch import Tensor
from torch.nn import functional


def gaussian_taps(radius: int, sigma: float, device: torch.device) -> Tensor:
    return (-(torch.arange(-radius, radius + 1, device=device) / sigma).square() / 2).softmax(0)


def blur(images: Tensor, sigma: float) -> Tensor:
    """Gaussian. Unlike kornia's, it builds its kernel on the device."""
    radius, channels = math.ceil(2.5 * sigma), images.shape[1]
    taps = gaussian_taps(radius, sigma, images.device)
    images = functional.pad(images, (radius,) * 4, mode="replicate")
    for kernel in (taps[None], taps[:, None]):
        images = functional.conv2d(images, kernel.expand(channels, 1, -1, -1), groups=channels)
    return images
