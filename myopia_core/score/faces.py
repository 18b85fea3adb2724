"""Faces as they are scored: each with the pixels of its head, so that any encoder can embed it later."""

from dataclasses import replace

import cv2
from numpy.typing import NDArray
from torch import Tensor

from ..faces.detector import places_of
from ..faces.encoder import Encoder
from ..faces.face import Face, head_window
from ..faces.model import FaceModel
from ..imaging.tensors import from_array, rgb_array, shrunk_size, visible_levels

LARGEST_HEAD = 1024  # In pixels. A larger head is kept at this size.


class Sighting:
    """`face` is the face in its picture, and `inside` the same face in `head`."""

    def __init__(self, rgb: NDArray, face: Face) -> None:
        self.face = replace(face, picture=rgb.shape[:2])
        window = head_window(self.face)
        size = shrunk_size(rgb[window].shape[:2], LARGEST_HEAD)
        self.head = cv2.resize(rgb[window], size[::-1], interpolation=cv2.INTER_AREA)
        self.inside = replace(self.face.inside(window), picture=size)
        self._embeddings: dict[str, NDArray] = {}

    @property
    def picture(self) -> Tensor:
        return from_array(self.head)

    def embedding(self, encoder: Encoder) -> NDArray:
        if encoder.fingerprint not in self._embeddings:
            self._embeddings[encoder.fingerprint] = encoder.embed(self.head, self.inside)
        return self._embeddings[encoder.fingerprint]


def visible_array(image: Tensor) -> NDArray:
    return rgb_array(visible_levels(image))


def all_sightings(model: FaceModel, image: Tensor) -> list[Sighting]:
    """Finds every face, of any size and at any turn."""
    rgb = visible_array(image)
    return [Sighting(rgb, face) for face in model.detector.all_faces(rgb) or model.detector.prominent_faces(rgb)]


def sightings_at(model: FaceModel, rgb: NDArray, face: Face) -> list[Sighting]:
    """Reads a known face in a changed copy of its picture."""
    return [Sighting(rgb, place) for place in places_of(model.detector, rgb, face)]
