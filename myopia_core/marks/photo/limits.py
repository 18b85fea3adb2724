"""How much of a mark each part of a photo hides."""

import cv2
import numpy as np
import torch
from torch import Tensor

from ...imaging.blur import blur
from ...imaging.jnd import masking
from ...imaging.tensors import Size, resize, rgb_array, shrunk_levels, to_floats

#: RMS grey levels. The JND model allows a flat area 2 or more, but that is for single pixels, and blotches show sooner.
FLAT = 0.5
MOST = 7.0
#: How many times the JND model's masking is allowed. People look harder at skin.
ON_SKIN, ELSEWHERE = 2.0, 4.0
SKIN = (0, 133, 77), (255, 173, 127)  # Every skin tone lies in this box of Y, Cr and Cb (Chai and Ngan 1999).
INSIDE = 5  # Texture counts only where it fills a square of this side, so that no halo spills from an edge into a sky.
BORDER = 4


def limits_of(photo: Tensor, size: Size) -> Tensor:
    """Returns the RMS change in grey levels that may be made around each pixel of the photo at this size."""
    small = rgb_array(resize(to_floats(shrunk_levels(photo, 2 * max(size))), size))
    colours = cv2.cvtColor(small, cv2.COLOR_RGB2YCrCb)
    padded = np.pad(colours[..., 0], BORDER, "reflect").astype(np.float32)
    hidden = cv2.erode(masking(padded)[BORDER:-BORDER, BORDER:-BORDER], np.ones((INSIDE, INSIDE)))
    hidden *= np.where(cv2.inRange(colours, *SKIN), ON_SKIN, ELSEWHERE)
    return (FLAT + blur(torch.from_numpy(hidden), 1.5)).clamp(max=MOST)
