"""Where a face is in a picture."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..imaging.tensors import Box, Size, Window

HEAD = 1.8  # The side of a head with its hair, ears and neck, in sides of its face.


@dataclass(frozen=True, eq=False)
class Face:
    """A face's place, in shares of the picture's width and height. Each encoder gives it an embedding of its own."""

    box: Box
    landmarks: NDArray  # [5, 2]: x and y of the eyes, the nose and the mouth's corners.
    picture: Size

    @property
    def points(self) -> NDArray:
        """The landmarks' x and y in pixels."""
        return self.landmarks * self.picture[::-1]

    @property
    def centre(self) -> NDArray:
        """The row and column of the box's centre, in pixels."""
        return np.reshape(self.box, (2, 2)).mean(0)[::-1] * self.picture

    @property
    def side(self) -> float:
        """The longer side of the box, in pixels."""
        left, top, right, bottom = self.box
        height, width = self.picture
        return max((right - left) * width, (bottom - top) * height)

    @property
    def tilt(self) -> float:
        """How far the face is turned anticlockwise from upright, in degrees."""
        right, down = self.points[3:].mean(0) - self.points[:2].mean(0)
        return float(np.degrees(np.arctan2(right, down)))

    def inside(self, window: Window) -> "Face":
        """Returns the same face in a picture that is cut down to this window."""
        rows, columns = window
        size = rows.stop - rows.start, columns.stop - columns.start

        def moved(places: NDArray) -> NDArray:
            return (places * self.picture[::-1] - [columns.start, rows.start]) / size[::-1]

        return Face(tuple(moved(np.reshape(self.box, (2, 2))).flatten().tolist()), moved(self.landmarks), size)

    def is_at(self, other: "Face") -> bool:
        """Says whether this face's centre lies in the other's box."""
        left, top, right, bottom = other.box
        x, y = np.reshape(self.box, (2, 2)).mean(0)
        return bool(left <= x <= right and top <= y <= bottom)


def head_window(face: Face) -> Window:
    """Returns the rows and columns of a square around the head, cut off at the picture's edges."""
    half = HEAD * face.side / 2
    rows, columns = (
        slice(max(0, round(centre - half)), min(length, round(centre + half)))
        for centre, length in zip(face.centre, face.picture, strict=True)
    )
    return rows, columns
