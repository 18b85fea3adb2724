"""Which parts of a photo get a cloak of their own."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..errors import MyopiaError
from ..faces.face import HEAD, Face, head_window
from ..imaging.tensors import Box, Size, Window, pixels_in, resize_mask, size_of

FEATHER = 0.15  # the cloak fades out over this share of the face's side
SMALLEST_FACE = 24  # pixels; no model learns a person from fewer
SMALLEST_PATCH = 0.02  # of a mask's largest: anything smaller is a slip of the brush
LARGE = 1.5  # times the working size
USUAL_SIZE = 512


@dataclass(frozen=True)
class Head:
    """A window of the photo. `weight` is how much of the cloak each of its pixels takes; None is all of it."""

    window: Window
    weight: Tensor | None
    face: Face | None = None

    @property
    def size(self) -> Size:
        rows, columns = self.window
        return rows.stop - rows.start, columns.stop - columns.start

    def of(self, photo: Tensor) -> Tensor:
        return photo[:, self.window[0], self.window[1]]

    @property
    def face_inside(self) -> Face:
        assert self.face is not None
        return self.face.inside(self.window)

    @property
    def box(self) -> Box | None:
        """The face, in shares of the window."""
        return self.face_inside.box if self.face else None


def region_of(mask: Tensor | None, size: Size) -> NDArray | None:
    """A user's [H, W] mask of any size, as booleans at the photo's."""
    if mask is None:
        return None
    region = resize_mask(mask.cpu()[None] > 0.5, size)[0].numpy()
    if not region.any():
        raise MyopiaError("The mask is empty, so nothing would be cloaked. Paint the face white, or remove it.")
    return region


def _faded(allowed: NDArray, window: Window, size: Size, width: float) -> Tensor | None:
    """Rises from 0 to 1 inwards from every edge but the photo's own, so that no seam shows."""
    padded = np.pad(allowed, 1, mode="edge").view(np.uint8)
    for side, span, length in zip((padded, padded.T), window, size, strict=True):
        side[0] *= span.start == 0
        side[-1] *= span.stop == length
    if padded.all():
        return None
    distance = cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_5)[1:-1, 1:-1]
    return torch.from_numpy(distance / max(1, min(width, distance.max() / 2))).clamp_(max=1)[None]


def head_of(face: Face, others: Sequence[Face], region: NDArray | None) -> Head:
    """It keeps to the pixels that are nearer to this face than to any other, so no two cloaks meet."""
    window = head_window(face)
    y, x = (np.arange(span.start, span.stop, dtype=np.float32) for span in window)

    def distance(to: Face) -> NDArray:
        return np.hypot(y[:, None] - float(to.centre[0]), x - float(to.centre[1])) / to.side

    own = distance(face)
    allowed = np.ones(own.shape, bool) if region is None else region[window].copy()
    for other in others:
        if other is not face and np.abs(other.centre - face.centre).max() < HEAD * (face.side + other.side):
            allowed &= own < distance(other)
    return Head(window, _faded(allowed, window, face.picture, FEATHER * face.side), face)


def whole(size: Size, region: NDArray | None) -> Head:
    window = slice(0, size[0]), slice(0, size[1])
    return Head(window, None if region is None else _faded(region, window, size, FEATHER * min(size) / 4))


def is_large(size: Size, working: int) -> bool:
    return size[0] * size[1] > (LARGE * max(working, USUAL_SIZE)) ** 2


def patches(region: NDArray, faces: Sequence[Face]) -> list[Head]:
    """Each painted patch that holds none of these faces, taken as a head that the detector missed."""
    size = size_of(torch.from_numpy(region))
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(region.view(np.uint8))
    taken = {0} | {int(label) for face in faces for label in np.unique(labels[pixels_in(face.box, size)])}
    least, heads = SMALLEST_PATCH * statistics[1:, cv2.CC_STAT_AREA].max(), []
    for label, (left, top, width, height, area) in enumerate(statistics.tolist()):
        if label not in taken and area >= least and min(width, height) >= SMALLEST_FACE:
            window = slice(top, top + height), slice(left, left + width)
            heads.append(Head(window, _faded(labels[window] == label, window, size, FEATHER * min(width, height) / 2)))
    return heads
