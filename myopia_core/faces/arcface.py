"""Recognisers in InsightFace's ONNX format, as encoders."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from ..digests import digest
from ..errors import MyopiaError
from .encoder import USUAL_THRESHOLD, Network
from .face import Face
from .onnx_graph import OnnxGraph
from .packs import family_of


class ArcFace:
    """Wraps InsightFace's `ArcFaceONNX`, which runs on the CPU."""

    threshold = USUAL_THRESHOLD

    def __init__(self, name: str, session: Any) -> None:
        self.name = name
        self.fingerprint = digest(Path(session.model_file))[:16]
        self.family = family_of(name, Path(session.model_file).name) or self.fingerprint
        self.side: int = session.input_size[0]
        self._session = session

    def embed(self, rgb: NDArray, face: Face) -> NDArray:
        from insightface.utils.face_align import norm_crop

        crop = norm_crop(rgb, face.points, self.side)
        [embedding] = self._session.get_feat(cv2.cvtColor(crop, cv2.COLOR_RGB2BGR))
        length = np.linalg.norm(embedding)
        if not 0 < length < np.inf:
            raise MyopiaError(f"The face model {self.name} gave an embedding that is zero or not finite.")
        return embedding / length

    def differentiable(self, device: torch.device) -> Network:
        try:
            graph = OnnxGraph(self._session.model_file, device)
        except MyopiaError as error:
            raise MyopiaError(f"Cannot optimise against the face model {self.name}. {error}") from error
        mean, spread = self._session.input_mean, self._session.input_std
        return lambda crops: graph((255 * crops.to(device) - mean) / spread).to(crops.device)
