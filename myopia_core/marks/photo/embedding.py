"""Marking a photo: the change that the detector reads best, of those that the photo hides."""

import cv2
import numpy as np
import torch
from torch import Tensor

from ...imaging.blur import Blur
from ...imaging.tensors import size_of, to_levels, visible_levels
from .features import Whitener, cells_of, lightness
from .limits import limits_of
from .pattern import Pattern, folded, grid_of

PSNR = 38.4  # Enlarging the change and rounding it take a little, and leave 38 or more.
FINER = 2  # The change is shaped with this many pixels to a cell's side.
STEPS = 4
PILOT_SHARE = 0.4  # of the mark's energy
VIEW_WEIGHTS = 1.0, 0.5
PEAK = 2.5  # No pixel changes by more than this many times the RMS that is allowed there.
AROUND = 4.0  # pixels
DITHER_SIDE = 509


@torch.inference_mode(False)
@torch.enable_grad()
def mark_for(photo: Tensor, pattern: Pattern, id: int) -> Tensor:
    """Returns the change of lightness that marks a photo, in grey levels, at a small size.

    The tile is laid where the photo agrees with it best already. That strengthens the mark for nothing, and it gives
    each photo a placement of its own, so that the marks of many photos cancel in their average.
    """
    grid = grid_of(size_of(photo))
    light = lightness(photo)
    whiten, cells = Whitener(grid), cells_of(light, grid)
    _, placement = pattern.best_placement(folded(whiten(cells)[0]))
    signs = placement.of(PILOT_SHARE**0.5 * pattern.pilot + (1 - PILOT_SHARE) ** 0.5 * pattern.message(id))

    limits = limits_of(visible_levels(photo), cells_of(light, (FINER * grid[0], FINER * grid[1])))
    change, direction = torch.zeros_like(limits), torch.zeros_like(limits)
    for _ in range(STEPS):
        views = folded(whiten(cells + cells_of(change.requires_grad_(), grid)))
        scores = (views * signs).sum((1, 2)) / (views.square().sum((1, 2)) + 1).sqrt()
        [gradient] = torch.autograd.grad(scores @ torch.tensor(VIEW_WEIGHTS), change)
        direction += gradient / gradient.norm()
        change = _strongest(direction, limits)
    return change


def _strongest(direction: Tensor, limits: Tensor) -> Tensor:
    """Scales a change up until it meets the PSNR, while each part of it levels off at its own limit."""
    direction = direction / _rms(direction)
    fullness = Blur(size_of(direction), AROUND, direction.device)(direction.square()).sqrt() / limits

    def scaled(octaves: float) -> Tensor:
        levelled = direction / (2 ** (-4 * octaves) + fullness**4) ** 0.25
        return PEAK * limits * (levelled / (PEAK * limits)).tanh()

    low, high = 0.0, 6.0
    for _ in range(10):
        middle = (low + high) / 2
        low, high = (low, middle) if _rms(scaled(middle)) > 255 / 10 ** (PSNR / 20) else (middle, high)
    return scaled(low)


def _rms(values: Tensor) -> Tensor:
    return values.square().mean().sqrt()


def with_change(photo: Tensor, change: Tensor) -> Tensor:
    """Returns a photo's levels with a change of lightness stretched over it. Alpha stays as it is.

    The rounding is dithered, or a change of under one level would vanish in places and draw contours in others.
    """
    levels = to_levels(photo).clone(memory_format=torch.contiguous_format)
    height, width = size_of(levels)
    steps = cv2.resize(change.numpy(), (width, height), interpolation=cv2.INTER_CUBIC)
    dither = np.random.default_rng(0).random((DITHER_SIDE, DITHER_SIDE), np.float32)
    steps += np.pad(dither, ((0, height), (0, width)), "wrap")[:height, :width]
    steps = np.floor(steps, out=steps).astype(np.int16)
    for channel in levels[:3].numpy():
        channel[:] = cv2.add(channel, steps, dtype=cv2.CV_8U)
    return levels
