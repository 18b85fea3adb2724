"""Expectation over transformation: random damage that the cloak is optimised through.

Each transform maps [B, 3, H, W] to the same shape. For JPEG and blur the gradient is taken at the transformed photo
and applied to the untransformed one, as in the authors' recipe. The others are differentiated.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from ..backbone.randomness import RandomSource
from ..imaging.blur import gaussian_taps
from ..imaging.jpeg import jpeg
from ..imaging.tensors import Size, as_rgb, quantise, resampling, size_of
from .settings import Transform


def _straight_through(images: Tensor, transformed: Tensor) -> Tensor:
    return images + (transformed - images).detach()


def _scaled(images: Tensor, size: Size) -> Tensor:
    return functional.interpolate(images, size, mode="bilinear")


def _jpeg(images: Tensor, strength: float, rng: RandomSource) -> Tensor:
    quality = 100 - strength * (100 - rng.python.choice((10, 30, 50, 70)))
    return _straight_through(images, jpeg(images, max(1, round(quality))))


def _blur(images: Tensor, strength: float, rng: RandomSource) -> Tensor:
    radius = round(rng.python.randrange(4) * max(1, strength))
    taps = gaussian_taps(radius, strength, images.device)
    padded = functional.pad(images.detach(), (radius,) * 4, mode="reflect")
    return _straight_through(images, functional.conv2d(padded, taps.outer(taps).expand(3, 1, -1, -1), groups=3))


def _resize(images: Tensor, strength: float, rng: RandomSource) -> Tensor:
    height, width = size_of(images)
    scale = 0.5 ** rng.python.uniform(0, strength)
    return _scaled(_scaled(images, (round(height * scale), round(width * scale))), (height, width))


def _crop(images: Tensor, strength: float, rng: RandomSource) -> Tensor:
    kept, window = 1 - rng.python.uniform(0, strength / 10), images
    for axis in (2, 3):
        length = round(images.shape[axis] * kept)
        window = window.narrow(axis, rng.python.randint(0, images.shape[axis] - length), length)
    return _scaled(window, size_of(images))


def _zoom(images: Tensor, strength: float, rng: RandomSource) -> Tensor:
    """A trainer's own resampling of a looser or tighter crop. A larger head is cut to size, and a smaller mirrored."""
    scale, axes = 2 ** (strength * rng.python.uniform(-1, 1.5)), []
    for length in size_of(images):
        matrix = resampling((length, max(1, round(length * scale))), images.device)
        mirrored = torch.cat([matrix, matrix.flip(0)])
        start = round(max(0, len(matrix) - length) * rng.python.betavariate(2, 2))
        axes.append(mirrored.repeat(length // len(mirrored) + 1, 1)[start : start + length])
    return axes[0] @ images @ axes[1].T


def _noise(images: Tensor, strength: float, rng: RandomSource) -> Tensor:
    return (images + rng.normal(*images.shape) * rng.python.uniform(0, strength * 8 / 255)).clamp(0, 1)


TRANSFORMS = {"jpeg": _jpeg, "blur": _blur, "resize": _resize, "crop": _crop, "noise": _noise, "zoom": _zoom}


def augment(images: Tensor, transforms: Sequence[Transform], rng: RandomSource) -> Tensor:
    """One draw: each transform in turn, with its probability."""
    for each in transforms:
        if rng.python.random() < each.probability:
            images = TRANSFORMS[each.transform](images, each.strength, rng)
    return images


def example(photo: Tensor, transforms: Sequence[Transform], seed: int) -> Tensor:
    """A photo after one draw in which every transform that can happen does."""
    certain = [replace(each, probability=1.0) for each in transforms if each.probability > 0]
    return quantise(augment(as_rgb(photo)[None], certain, RandomSource(seed, torch.device("cpu")))[0])
