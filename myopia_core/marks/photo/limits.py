"""How much of a mark each part of a photo hides. All amounts are RMS grey levels."""

import cv2
import numpy as np
import torch
from torch import Tensor

from ...imaging.blur import blur
from ...imaging.jnd import masking
from ...imaging.tensors import Size, resize, rgb_array, shrunk_levels, size_of, to_floats

#: The JND model allows a flat area 2 levels or more, but that is for single pixels, and blotches show far sooner.
#: So a flat area gets only as much as its own grain, within this range.
FLAT = 0.2, 0.7
MASKING = 4.0  # Texture gets this many times the JND model's masking,
ACROSS = 2.5  # but at most this many times its detail in the direction that has least, or a horizon would fray.
MOST = 7.0
MOST_ON_SKIN = 2.0
SKIN = (0, 133, 77), (255, 173, 127)  # The usual box of Y, Cr and Cb for skin, light or dark.
INSIDE = 5  # Texture counts only where it fills a square of this side, so that no halo spills from an edge into a sky.
BORDER = 4


def limits_of(photo: Tensor, light: Tensor) -> Tensor:
    """Returns the change that may be made around each pixel of `light`, which is the photo's lightness at any size."""
    size = size_of(light)
    detail = _weakest_detail(light)
    texture = torch.minimum(MASKING * _masking(light), ACROSS * detail)
    limits = _eroded(detail.clamp(*FLAT) + texture)
    return blur(torch.minimum(limits, torch.where(_is_skin(photo, size), MOST_ON_SKIN, MOST)), 1.5)


def _masking(light: Tensor) -> Tensor:
    padded = np.pad(light.round().numpy(), BORDER, "reflect")
    return torch.from_numpy(masking(padded)[BORDER:-BORDER, BORDER:-BORDER])


def _weakest_detail(light: Tensor) -> Tensor:
    """Returns the root of the smaller eigenvalue of the fine detail's structure tensor.

    It is near 0 on a gradient, on a straight edge and in a background that is out of focus.
    """
    down, right = torch.gradient(light - blur(light, 1.2))
    downs, rights, mixed = blur(torch.stack([down * down, right * right, down * right]), 2)
    return ((downs + rights) / 2 - torch.hypot((downs - rights) / 2, mixed)).clamp(min=0).sqrt()


def _eroded(values: Tensor) -> Tensor:
    return torch.from_numpy(cv2.erode(values.numpy(), np.ones((INSIDE, INSIDE))))


def _is_skin(photo: Tensor, size: Size) -> Tensor:
    small = rgb_array(resize(to_floats(shrunk_levels(photo, max(size))), size))
    return torch.from_numpy(cv2.inRange(cv2.cvtColor(small, cv2.COLOR_RGB2YCrCb), *SKIN) > 0)
