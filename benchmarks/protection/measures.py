"""How a cloaked face looks, and how much of the person is left in it. Protect optimises on neither Lines nor dlib."""

from collections.abc import Sequence

import numpy as np
from judge import Judge
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from torch import Tensor

from myopia_core.faces.model import FaceModel
from myopia_core.imaging.tensors import resize, rgb_array

Embeddings = dict[str, NDArray]  # By recogniser.


def _detail(face: Tensor) -> NDArray:
    grey = 255 * resize(face, (128, 128)).mean(0).numpy()
    band = gaussian_filter(grey, 0.7) - gaussian_filter(grey, 2.5)
    return gaussian_filter(band**2, 3)[16:-16, 16:-16]


def lines(cloaked: Tensor, original: Tensor) -> float:
    """Returns the detail that was added to the smoother half of a face's box, in grey levels."""
    after, before = _detail(cloaked), _detail(original)
    smooth = before <= np.median(before)
    return float(np.sqrt(after[smooth].mean()) - np.sqrt(before[smooth].mean()))


class Recognisers:
    """The face model's encoders, and dlib's."""

    def __init__(self, face_model: FaceModel) -> None:
        self._face_model, self._dlib = face_model, Judge(face_model)

    def __call__(self, image: Tensor) -> Embeddings:
        rgb = rgb_array(image)
        detector = self._face_model.detector
        face = max(detector.prominent_faces(rgb) or detector.all_faces(rgb), key=lambda each: each.side)
        return {each.name: each.embed(rgb, face) for each in self._face_model.encoders} | {"dlib": self._dlib(image)}


def averaged(embeddings: Sequence[Embeddings]) -> Embeddings:
    return {name: np.mean([each[name] for each in embeddings], 0) for name in embeddings[0]}


def kept(cloaked: Embeddings, clean: Embeddings, person: Embeddings, strangers: Embeddings) -> dict[str, float]:
    """Returns the cloaked photo's likeness to the person over the clean one's. Centring makes 0 a stranger."""

    def likeness(photo: Embeddings, name: str) -> float:
        first, second = (each[name] - strangers[name] for each in (photo, person))
        return float(first @ second / np.linalg.norm(first) / np.linalg.norm(second))

    return {name: likeness(cloaked, name) / likeness(clean, name) for name in cloaked}
