"""An SCRFD detector, run on any part of a picture at any scale and angle."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from .face import Face


@dataclass(frozen=True, eq=False)
class Detection:
    """A face as the network reported it, in the picture's pixels."""

    corners: NDArray  # [4, 2]: x and y of its box, clockwise from the top left of the view in which it was found.
    landmarks: NDArray  # [5, 2]
    score: float

    @property
    def centre(self) -> NDArray:
        return self.corners.mean(0)

    @property
    def side(self) -> float:
        return float(np.linalg.norm(np.diff(self.corners[:3], axis=0), axis=1).max())

    @property
    def angle(self) -> float:
        """How far the face is turned clockwise, in degrees, by the line from its eyes to its mouth."""
        x, y = self.landmarks[3:].mean(0) - self.landmarks[:2].mean(0)
        return float(np.degrees(np.arctan2(-x, y)))

    def overlaps(self, other: "Detection") -> bool:
        """Says whether both are the same face, or one is a part of the other."""
        return bool(np.linalg.norm(self.centre - other.centre) < 0.35 * max(self.side, other.side))

    def as_face(self, picture: tuple[int, int]) -> Face:
        """Gives it the upright box that reaches the middle of each of its own box's sides."""
        middles = (self.corners + np.roll(self.corners, 1, axis=0)) / 2
        reach = np.linalg.norm(middles[:2] - self.centre, axis=0)
        box = np.array([self.centre - reach, self.centre + reach]) / picture[::-1]
        return Face(tuple(box.flatten().tolist()), self.landmarks / picture[::-1], picture)


def strongest(detections: Sequence[Detection]) -> list[Detection]:
    """Keeps the surest detection of each face."""
    kept: list[Detection] = []
    for detection in sorted(detections, key=lambda each: -each.score):
        if not any(map(detection.overlaps, kept)):
            kept.append(detection)
    return kept


class Pyramid:
    """A picture at its own size and at each half of that, so that a view costs the same at any scale."""

    def __init__(self, rgb: NDArray) -> None:
        self.size: tuple[int, int] = rgb.shape[:2]
        self._levels = [rgb]

    def view(self, to_view: NDArray, side: int) -> NDArray:
        """Returns a square through a [2, 3] similarity from the picture's pixels, with black beyond its edges."""
        scale, level = np.hypot(*to_view[0, :2]), 0
        while scale * 2**level < 0.6 and min(self._levels[level].shape[:2]) > 1:
            level += 1
            if level == len(self._levels):
                self._levels.append(cv2.resize(self._levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        step = 2**level
        from_level = np.array([[step, 0, (step - 1) / 2], [0, step, (step - 1) / 2], [0, 0, 1]])
        return _warped(self._levels[level], to_view @ from_level, side)


def _warped(rgb: NDArray, to_view: NDArray, side: int) -> NDArray:
    """OpenCV warps pictures of up to 32767 pixels a side, so it is given only the part that shows."""
    square = np.array([[0, 0, 1], [side, 0, 1], [side, side, 1], [0, side, 1]])
    shown = square @ cv2.invertAffineTransform(to_view).T
    left, top = np.clip(shown.min(0) - 2, 0, np.subtract(rgb.shape[1::-1], 1)).astype(int)
    right, bottom = np.maximum(shown.max(0) + 2, [left + 1, top + 1]).astype(int)
    from_part = np.array([[1, 0, left], [0, 1, top], [0, 0, 1]])
    return cv2.warpAffine(rgb[top:bottom, left:right], to_view @ from_part, (side, side))


class Scrfd:
    """ONNX Runtime plans its memory anew for each size of input, so callers use only a few fixed sides."""

    def __init__(self, session: Any) -> None:
        self._session = session

    def look(
        self, picture: Pyramid, centre: NDArray, *, scale: float, side: int, angle: float = 0, least: float = 0.5
    ) -> list[Detection]:
        """Detects faces with a score of at least `least` in a square view of `side` pixels.

        The view is centred on x and y, magnified by `scale`, and turned so that a face at `angle` is upright in it.
        """
        to_view = cv2.getRotationMatrix2D((float(centre[0]), float(centre[1])), angle, scale)
        to_view[:, 2] += (side - 1) / 2 - centre
        bgr = cv2.cvtColor(picture.view(to_view, side), cv2.COLOR_RGB2BGR)
        boxes, landmarks = self._session.detect(bgr, input_size=(side, side), det_thresh=least)
        to_picture = cv2.invertAffineTransform(to_view)
        detections = []
        for (left, top, right, bottom, score), marks in zip(boxes, landmarks, strict=True):
            points = np.vstack([[left, top], [right, top], [right, bottom], [left, bottom], marks])
            points = points @ to_picture[:, :2].T + to_picture[:, 2]
            detections.append(Detection(points[:4], points[4:], float(score)))
        return detections
