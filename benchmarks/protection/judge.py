"""dlib's recogniser, which Protect never uses. Two faces more than 0.6 apart are two people."""

from importlib.util import find_spec
from pathlib import Path

import dlib
import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from myopia_core.faces.face import Face
from myopia_core.faces.model import FaceModel
from myopia_core.imaging.tensors import pixels_in, rgb_array, size_of, thumbnail, to_pil


def largest_face(face_model: FaceModel, image: Tensor) -> Face | None:
    return max(face_model.detector.prominent_faces(rgb_array(image)), key=lambda each: each.side, default=None)


class Judge:
    def __init__(self, face_model: FaceModel) -> None:
        # Only its files are needed: importing it would need pkg_resources.
        models = Path(find_spec("face_recognition_models").origin).with_name("models")
        self._detector, self._face_model = dlib.get_frontal_face_detector(), face_model
        self._landmarks = dlib.shape_predictor(str(models / "shape_predictor_5_face_landmarks.dat"))
        self._network = dlib.face_recognition_model_v1(str(models / "dlib_face_recognition_resnet_model_v1.dat"))

    def __call__(self, image: Tensor) -> NDArray | None:
        """The largest face's embedding. dlib's own detector misses turned heads, so the face model's backs it up."""
        image = thumbnail(image, 1024)
        pixels = np.asarray(to_pil(image))
        box = max(self._detector(pixels, 0), key=dlib.rectangle.area, default=None)
        if box is None:
            if (face := largest_face(self._face_model, image)) is None:
                return None
            rows, columns = pixels_in(face.box, size_of(image))
            box = dlib.rectangle(columns.start, rows.stop - (columns.stop - columns.start), columns.stop, rows.stop)
        return np.array(self._network.compute_face_descriptor(pixels, self._landmarks(pixels, box)))
