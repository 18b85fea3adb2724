"""The crop that recognisers read: a square with the eyes, nose and mouth where ArcFace's template has them."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from ..backbone.randomness import RandomSource
from ..imaging.tensors import Size

CROP = 112  # The crop's side in the template's units, which are the pixels of the usual recogniser.
JITTER = 0.03  # Of angle, scale and position: no two detectors put the landmarks in the same place.


def to_template(landmarks: NDArray) -> NDArray:
    """Returns the [3, 3] similarity from a picture's pixels to the template's units."""
    from insightface.utils.face_align import estimate_norm

    return np.vstack([estimate_norm(landmarks, CROP), [0, 0, 1]])


def pixels_per_unit(landmarks: NDArray) -> float:
    return float(1 / np.hypot(*to_template(landmarks)[0, :2]))


def _to_unit_square(size: Size) -> NDArray:
    """Maps pixels to the coordinates of `grid_sample`."""
    height, width = size
    return np.array([[2 / width, 0, 1 / width - 1], [0, 2 / height, 1 / height - 1], [0, 0, 1]])


def alignment(landmarks: NDArray, size: Size) -> Tensor:
    """Returns the [2, 3] map from the crop into a picture that has these landmarks. It holds at any resolution."""
    to_crop = _to_unit_square((CROP, CROP)) @ to_template(landmarks)
    return torch.from_numpy(_to_unit_square(size) @ np.linalg.inv(to_crop))[:2].float()


def crop(image: Tensor, aligned: Tensor, side: int, mirrored: bool = False, rng: RandomSource | None = None) -> Tensor:
    """Cuts the crop out of a [1, 3, H, W] image, differentiably. With `rng` it is a little off, as a detector's is."""
    angle, zoom, x, y = JITTER * rng.normal(4) if rng else image.new_zeros(4)
    cos, sin = zoom.exp() * angle.cos(), zoom.exp() * angle.sin()
    mirror = -1 if mirrored else 1
    move = torch.stack([mirror * cos, -sin, x, mirror * sin, cos, y, 0 * x, 0 * x, 0 * x + 1]).view(1, 3, 3)
    grid = functional.affine_grid(aligned @ move, [1, 3, side, side], align_corners=False)
    return functional.grid_sample(image, grid, align_corners=False)
