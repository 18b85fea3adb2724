"""Finding faces with an SCRFD detector."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from .face import Face

LONGEST_SIDE = 2048
SCORED_SIDE = 1024  # scoring needs no small faces
MARGIN = 0.2  # detectors miss a face that fills the picture, so it gets a border
DETECTION_SIZES = (256, 640)  # for faces that fill the picture, and for small ones
PROMINENT = 0.25  # of the picture's longer side: beside such a face, small ones are not looked for
TURNED_DOUBT = 0.1  # taken off the score of a face that is not upright


class Detector:
    def __init__(self, session: Any) -> None:
        self._detector = session

    def prominent_faces(self, rgb: NDArray) -> list[Face]:
        """Finds upright faces, as InsightFace would. Beside a large one it does not look for small ones."""
        small = _shrunk_bgr(rgb, max(rgb.shape) // SCORED_SIDE)
        faces = _faces(rgb, self._locate(small, DETECTION_SIZES[:1], [0]))
        if any(face.side > PROMINENT * max(rgb.shape) for face in faces):
            return faces
        return _faces(rgb, self._locate(small, DETECTION_SIZES[1:], [0])) or faces

    def all_faces(self, rgb: NDArray) -> list[Face]:
        """Finds small and sideways faces too."""
        small = _shrunk_bgr(rgb, max(rgb.shape) / LONGEST_SIDE)
        finest = 32 * math.ceil(max(small.shape) * (1 + MARGIN) / 32)
        sizes = [*DETECTION_SIZES, finest] if finest > max(DETECTION_SIZES) else DETECTION_SIZES
        return _faces(rgb, self._locate(small, sizes, range(4)))

    def _locate(self, bgr: NDArray, sizes: Sequence[int], turns: Sequence[int]) -> list[tuple[NDArray, NDArray]]:
        """Each face's two corners and five landmarks, as shares of the picture. Turns get the usual sizes only."""
        margin = round(MARGIN * min(bgr.shape[:2]))
        padded = cv2.copyMakeBorder(bgr, *[margin] * 4, cv2.BORDER_CONSTANT)
        found = []
        for turn, side in product(turns, sizes):
            if turn and side not in DETECTION_SIZES:
                continue
            turned = cv2.rotate(padded, 3 - turn) if turn else padded  # anticlockwise
            boxes, landmarks = self._detector.detect(turned, input_size=(side, side))
            points, extent = np.concatenate([boxes[:, :4].reshape(-1, 2, 2), landmarks], 1), turned.shape[:2]
            for _ in range(turn):
                points, extent = np.stack([extent[0] - 1 - points[..., 1], points[..., 0]], -1), extent[::-1]
            scores = boxes[:, 4:] - TURNED_DOUBT * bool(turn)
            boxes = np.hstack([points[:, :2].min(1), points[:, :2].max(1), scores])
            sure = scores[:, 0] >= self._detector.det_thresh
            found.append((boxes[sure], points[sure, 2:]))
        boxes, landmarks = (np.concatenate(each) for each in zip(*found, strict=True))
        shares = [(each - margin) / bgr.shape[1::-1] for each in (boxes[:, :4].reshape(-1, 2, 2), landmarks)]
        return [(shares[0][index], shares[1][index]) for index in self._detector.nms(boxes)]


def _faces(rgb: NDArray, found: Sequence[tuple[NDArray, NDArray]]) -> list[Face]:
    return [Face(tuple(corners.flatten().tolist()), landmarks, rgb.shape[:2]) for corners, landmarks in found]


def _shrunk_bgr(rgb: NDArray, factor: float) -> NDArray:
    if (factor := min(factor, *rgb.shape[:2])) > 1:
        rgb = cv2.resize(rgb, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
