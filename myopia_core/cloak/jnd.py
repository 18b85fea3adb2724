"""The mask that MYOPIA makes of a photo's just-noticeable difference."""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..imaging.jnd import Plane, jnd
from ..imaging.tensors import to_levels
from .settings import MaskSettings


def jnd_map(photo: Tensor) -> Tensor:
    """How much change each value of a [3, H, W] photo hides, scaled for each channel to 0..255, as uint8."""
    return torch.from_numpy(np.stack([_stretch(jnd(plane)) for plane in to_levels(photo).float().numpy()]))


def jnd_mask(jnd: Tensor, settings: MaskSettings) -> Tensor:
    """Where the cloak may go, from `jnd_map`'s result, as booleans."""
    window = np.ones((2 * settings.dilation + 1,) * 2, np.uint8)
    return torch.from_numpy(np.stack([cv2.dilate(plane, window) > settings.threshold * 255 for plane in jnd.numpy()]))


def heat_map(jnd: Tensor) -> Tensor:
    """`jnd_map`'s result as a picture: bright hides much."""
    bgr = cv2.applyColorMap(jnd.amax(0).numpy(), cv2.COLORMAP_INFERNO)
    return torch.from_numpy(bgr).movedim(-1, 0).flip(0) / 255


def _stretch(values: Plane) -> NDArray[np.uint8]:
    low, high = values.min(), values.max()
    return ((values - low) / ((high - low) or 1) * 255).astype(np.uint8)
