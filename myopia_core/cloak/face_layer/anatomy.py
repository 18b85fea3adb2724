"""Where each pixel of a head lies on a standard face, which is frontal and symmetric. Lengths are template units."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...faces.alignment import to_template
from ...imaging.tensors import Size, Window

#: The eyes, the nose and the mouth's corners: x from the face's axis, and y from the top of the recogniser's crop.
LANDMARKS = np.array([[-17.6, 51.6], [17.6, 51.6], [0, 71.7], [-14.6, 92.3], [14.6, 92.3]])
AXIS = 56  # The axis's x in the template.
REACH = 22  # A landmark that is off its place takes this much of the face around it along.
SLACK = 0.1  # It stays about this share of the way short of its place.
#: All that is retouched, and all that an encoder's crop shows: the furthest x, and the least and most y.
BOUNDS = (62, -6, 127)


@dataclass(frozen=True)
class Zone:
    """An ellipse, and its mirror image. It counts fully within its radii, and fades out over `fade` of them more."""

    x: float
    y: float
    width: float
    height: float
    fade: float = 0.8


FACE = Zone(0, 62, 44, 48, 0.32)
EYES = Zone(18, 51.6, 9, 4.5)
BROWS = Zone(19, 40.5, 14, 5.5)
NOSE = Zone(0, 66, 11, 13, 0.5)
MOUTH = Zone(0, 93, 17, 8, 0.5)
MOUTH_CORNERS = Zone(15, 92, 4, 4, 1.5)
FROWN = Zone(0, 43, 8, 6, 1.0)
UPPER_LIP = Zone(0, 82, 13, 3.5, 1.2)
UNDER_EYES = Zone(18, 60, 8, 3, 1.2)
FEATURES = {"brows": BROWS, "eyes": EYES, "nose": NOSE, "mouth": MOUTH}


def _nearness(places: NDArray, marks: NDArray) -> NDArray:
    """Returns the Gaussian radial basis function of each place's distance to each landmark."""
    return np.exp(-np.square((places[:, None] - marks) / REACH).sum(2))


class Anatomy:
    """Holds the standard face's x and y for every pixel of a picture that has these landmarks."""

    def __init__(self, landmarks: NDArray, size: Size, device: torch.device) -> None:
        similarity = to_template(landmarks)[:2] - [[0, 0, AXIS], [0, 0, 0]]
        pixels = np.indices(size)[::-1].reshape(2, -1).T
        places, marks = (each @ similarity[:, :2].T + similarity[:, 2] for each in (pixels, landmarks))
        # In a turned head the nose is off the middle, and the axis bends to follow it.
        pulls = np.linalg.solve(_nearness(marks, marks) + SLACK * np.eye(len(marks)), LANDMARKS - marks)
        bent = places + _nearness(places, marks) @ pulls
        self.x, self.y = torch.from_numpy(bent.T.reshape(2, *size)).float().to(device)
        #: The [2, 2] map from a move on the standard face to one in the picture's pixels.
        self.to_pixels = torch.from_numpy(np.linalg.inv(similarity[:, :2])).float().to(device)

    def window(self) -> Window:
        """Returns the rows and columns that lie within `BOUNDS`."""
        reach, top, bottom = BOUNDS
        inside = ((self.x.abs() <= reach) & (top <= self.y) & (self.y <= bottom)).nonzero()
        (first_row, first_column), (last_row, last_column) = inside.amin(0).tolist(), inside.amax(0).tolist()
        return slice(first_row, last_row + 1), slice(first_column, last_column + 1)

    def __getitem__(self, zone: Zone) -> Tensor:
        """Returns how far each pixel is inside a zone, from 0 to 1."""
        distance = torch.hypot((self.x.abs() - zone.x) / zone.width, (self.y - zone.y) / zone.height)
        inside = ((1 + zone.fade - distance) / zone.fade).clamp(0, 1)
        return inside.square() * (3 - 2 * inside)
