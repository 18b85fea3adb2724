"""Finding and embedding faces, with any model pack in InsightFace's format."""

import hashlib
import math
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from ..errors import MyopiaError
from ..images import Box, Size, require_image, rgb_levels, to_array
from .settings import LICENCE, PACKS

LONGEST_SIDE = 2048
SCORED_SIDE = 1024  # scoring needs no small faces
MARGIN = 0.2  # detectors miss a face that fills the picture, so it gets a border
DETECTION_SIZES = (256, 640)  # for faces that fill the picture, and for small ones
PROMINENT = 0.25  # of the picture's longer side: beside such a face, small ones are not looked for
TURNED_DOUBT = 0.1  # taken off the score of a face that is not upright


@dataclass(frozen=True)
class Face:
    embedding: NDArray  # of unit length
    box: Box
    landmarks: NDArray  # eyes, nose and the mouth's corners: x and y as shares of the picture
    picture: Size
    among: int  # how many faces the picture has

    @property
    def centre(self) -> NDArray:
        """Row and column, in pixels."""
        return np.reshape(self.box, (2, 2)).mean(0)[::-1] * self.picture

    @property
    def side(self) -> float:
        """The longer one, in pixels."""
        return max((self.box[2] - self.box[0]) * self.picture[1], (self.box[3] - self.box[1]) * self.picture[0])

    @property
    def note(self) -> str:
        return f", largest of {self.among}" if self.among > 1 else ""


def downloaded_pack(name: str, models: Path) -> Path:
    """The folder of a pack under `models`. One of InsightFace's own that is not there is downloaded, whole or not."""
    if name in PACKS and not (models / name).exists():
        from insightface.utils.storage import download

        print(f"Downloading InsightFace's {name}. {LICENCE}", file=sys.stderr)
        models.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=models, prefix=".") as partial, redirect_stdout(sys.stderr):
            try:
                Path(download("models", name, root=partial)).rename(models / name)
            except Exception as error:
                raise MyopiaError(f"Cannot download {name}; put its .onnx files in {models / name}. {error}") from error
    return models / name


class FaceModel:
    """Runs on the CPU. A fault in the model is an error, and never reads as a picture without a face."""

    def __init__(self, folder: Path) -> None:
        from insightface.app import FaceAnalysis

        self.name = folder.resolve().name
        # InsightFace's antelopev2 archive unpacks one level too deep.
        files = sorted(folder.glob("*.onnx")) or sorted(folder.glob("*/*.onnx"))
        if not files:
            raise MyopiaError(f"There is no face model in {folder}: it needs a detector and a recogniser as .onnx.")
        try:
            with redirect_stdout(sys.stderr):
                models = FaceAnalysis(
                    str(files[0].parent.resolve()),
                    allowed_modules=["detection", "recognition"],
                    providers=["CPUExecutionProvider"],
                ).models
            self._detector, self.recogniser = models["detection"], models["recognition"]
        except Exception as error:
            cause = "It lacks a detector or a recogniser." if isinstance(error, AssertionError | KeyError) else error
            raise MyopiaError(
                f"The face model in {folder} is damaged or half downloaded. Delete it and get it again. {cause}"
            ) from error
        #: Tells whether two packs share a recogniser, whatever they are called.
        self.fingerprint = hashlib.sha256(Path(self.recogniser.model_file).read_bytes()).hexdigest()[:16]

    def largest_face(self, image: Tensor) -> Face | None:
        """As InsightFace would score it: upright."""
        require_image(image)
        rgb = to_array(rgb_levels(image))
        small = _shrunk_bgr(rgb, max(rgb.shape) // SCORED_SIDE)
        found = self._locate(small, DETECTION_SIZES[:1], [0])
        if not any(((far - near) * rgb.shape[1::-1]).max() > PROMINENT * max(rgb.shape) for (near, far), _ in found):
            found = self._locate(small, DETECTION_SIZES[1:], [0]) or found
        if not found:
            return None
        return self._face(rgb, *max(found, key=lambda each: np.prod(each[0][1] - each[0][0])), len(found))

    def faces(self, photo: Tensor) -> list[Face]:
        """Every face in a photo or its levels, small and sideways ones too."""
        rgb = to_array(rgb_levels(photo))
        small = _shrunk_bgr(rgb, max(rgb.shape) / LONGEST_SIDE)
        finest = 32 * math.ceil(max(small.shape) * (1 + MARGIN) / 32)
        found = self._locate(small, [*DETECTION_SIZES, *[finest] * (finest > max(DETECTION_SIZES))], range(4))
        return [self._face(rgb, *each, len(found)) for each in found]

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

    def _face(self, rgb: NDArray, corners: NDArray, landmarks: NDArray, among: int) -> Face:
        from insightface.utils.face_align import norm_crop

        height, width = rgb.shape[:2]
        crop = norm_crop(rgb, landmarks * [width, height], self.recogniser.input_size[0])
        [embedding] = self.recogniser.get_feat(cv2.cvtColor(crop, cv2.COLOR_RGB2BGR))
        length = np.linalg.norm(embedding)
        if not 0 < length < np.inf:
            raise MyopiaError(f"The face model {self.name} gave an embedding that is zero or not finite.")
        return Face(embedding / length, tuple(corners.flatten().tolist()), landmarks, (height, width), among)


def _shrunk_bgr(rgb: NDArray, factor: float) -> NDArray:
    if (factor := min(factor, *rgb.shape[:2])) > 1:
        rgb = cv2.resize(rgb, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
