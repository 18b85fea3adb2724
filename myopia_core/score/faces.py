"""The face that stands for a picture when it is scored."""

from dataclasses import dataclass

from numpy.typing import NDArray
from torch import Tensor

from ..faces.face import Face
from ..faces.model import FaceModel
from ..imaging.tensors import Box, rgb_array


@dataclass(frozen=True)
class ScoredFace:
    box: Box
    embedding: NDArray
    among: int  # The number of faces in the picture.

    @property
    def note(self) -> str:
        return f", largest of {self.among}" if self.among > 1 else ""


def _area(face: Face) -> float:
    left, top, right, bottom = face.box
    return (right - left) * (bottom - top)


def largest_face(model: FaceModel, image: Tensor) -> ScoredFace | None:
    """Embeds the largest upright face, which is the one that the paper's scores use."""
    rgb = rgb_array(image)
    faces = model.detector.prominent_faces(rgb)
    if not faces:
        return None
    face = max(faces, key=_area)
    return ScoredFace(face.box, model.encoder.embed(rgb, face), len(faces))
