"""Reading a picture beside the unmarked original: it is put back in place, and the original is taken out of it."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...imaging.blur import blur
from ...imaging.tensors import resize, size_of
from .features import Whitener, cells_of, lightness
from .pattern import grid_of

KEYPOINTS = 2000
DISTINCT = 0.8  # Lowe's ratio of the nearest match to the next.
FEWEST_MATCHES = 8
DETAIL = 3.0  # cells. The original's share in the picture is fitted on what is finer than this,
FITTED_OVER = 6.0  # and anew over about this many cells.


class Original:
    """Nothing here sees the key, so the features that it gives are as fit for the detector as any."""

    def __init__(self, photo: Tensor) -> None:
        self.size = size_of(photo)
        self.light = lightness(photo)
        self._grid = grid_of(self.size)
        self._whiten = Whitener(self._grid)
        self._cells = cells_of(self.light, self._grid)
        self._features = self._whiten(self._cells)
        self._points, self._descriptors = _keypoints(self.light)

    def features_of(self, light: Tensor) -> Tensor:
        """Returns a picture's features on the original's grid, added to those of what it has beyond the original."""
        cells, inside = max(self._alignments(light), key=self._agreement)
        ours, theirs = (each - blur(each, DETAIL) for each in (self._cells, cells))
        share = blur(ours * theirs * inside, FITTED_OVER) / blur(ours * ours * inside, FITTED_OVER).add(0.01)
        beyond = (theirs - share * ours) * inside
        return (self._whiten(cells) + self._whiten(beyond)) * inside

    def _agreement(self, alignment: tuple[Tensor, Tensor]) -> float:
        cells, inside = alignment
        features = self._whiten(cells)[0] * inside
        return float((features * self._features[0]).sum() / features.norm().clamp(min=1))

    def _alignments(self, light: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Yields the ways that the picture may lie on the original: its cells, and which of them it covers."""
        for picture in (light, light.flip(1)):
            yield cells_of(picture, self._grid), torch.ones(self._grid)
            if (homography := self._homography(picture)) is not None:
                size = size_of(self.light)[::-1]
                warped = cv2.warpPerspective(picture.numpy(), homography, size, borderMode=cv2.BORDER_REPLICATE)
                covered = cv2.warpPerspective(np.ones(picture.shape, np.float32), homography, size)
                inside = resize(torch.from_numpy(covered)[None], self._grid)[0] > 0.98
                yield cells_of(torch.from_numpy(warped), self._grid), inside.float()

    def _homography(self, light: Tensor) -> NDArray | None:
        points, descriptors = _keypoints(light)
        if min(len(points), len(self._points)) < FEWEST_MATCHES:
            return None
        nearest = cv2.BFMatcher().knnMatch(descriptors, self._descriptors, k=2)
        pairs = [
            (best.queryIdx, best.trainIdx) for best, second in nearest if best.distance < DISTINCT * second.distance
        ]
        if len(pairs) < FEWEST_MATCHES:
            return None
        theirs, ours = np.array(pairs).T
        return cv2.findHomography(points[theirs], self._points[ours], cv2.USAC_MAGSAC, 3.0)[0]


def _keypoints(light: Tensor) -> tuple[NDArray, NDArray]:
    sift = cv2.SIFT_create(KEYPOINTS, contrastThreshold=0.01)
    keypoints, descriptors = sift.detectAndCompute(light.round().byte().numpy(), None)
    return np.array([each.pt for each in keypoints]), descriptors
