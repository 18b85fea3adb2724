"""The head, as someone who trains a model on a photo would cut it out."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from ..imaging.tensors import size_of, to_floats, visible_levels
from .face import HEAD, Face


def head_crop(photo: Tensor, face: Face) -> Tensor:
    """Returns a square around the head, at the photo's own resolution, turned upright by quarter turns."""
    size = size_of(photo)
    face = replace(face, picture=size)
    side = min(round(HEAD * face.side), *size)
    top, left = np.clip(np.round(face.centre - side / 2), 0, np.subtract(size, side)).astype(int)
    square = to_floats(visible_levels(photo[:, top : top + side, left : left + side]))
    return square.rot90(-round(face.tilt / 90), (1, 2))
