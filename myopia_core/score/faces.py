"""Finding and embedding faces, with any model pack in InsightFace's format."""

import hashlib
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from ..errors import MyopiaError
from ..images import as_rgb, thumbnail, to_pil
from .settings import LICENCE, PACKS

LONGEST_SIDE = 2048
MARGIN = 0.2  # detectors miss a face that fills the picture, so it gets a border
DETECTION_SIZES = (256, 640)  # for faces that fill the picture, and for small ones


@dataclass(frozen=True)
class Face:
    """The largest face in a picture."""

    embedding: NDArray  # of unit length
    box: tuple[float, ...]  # left, top, right and bottom, as shares of the picture's width and height
    among: int  # how many faces the picture has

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
            self._detector, self._recogniser = models["detection"], models["recognition"]
        except Exception as error:
            cause = "It lacks a detector or a recogniser." if isinstance(error, AssertionError | KeyError) else error
            raise MyopiaError(
                f"The face model in {folder} is damaged or half downloaded. Delete it and get it again. {cause}"
            ) from error
        #: Tells whether two packs share a recogniser, whatever they are called.
        self.fingerprint = hashlib.sha256(Path(self._recogniser.model_file).read_bytes()).hexdigest()[:16]

    def largest_face(self, image: Tensor) -> Face | None:
        from insightface.utils.face_align import norm_crop

        bgr = np.asarray(to_pil(thumbnail(as_rgb(image), LONGEST_SIDE)))[..., ::-1]
        height, width = bgr.shape[:2]
        margin = round(MARGIN * min(height, width))
        padded = np.pad(bgr, ((margin, margin), (margin, margin), (0, 0)))
        found = [self._detector.detect(padded, input_size=(side, side)) for side in DETECTION_SIZES]
        boxes, landmarks = (np.concatenate(each) for each in zip(*found, strict=True))
        distinct = self._detector.nms(boxes)
        if not distinct:
            return None
        largest = max(distinct, key=lambda index: np.prod(boxes[index, 2:4] - boxes[index, :2]))
        [embedding] = self._recogniser.get_feat(norm_crop(padded, landmarks[largest], self._recogniser.input_size[0]))
        length = np.linalg.norm(embedding)
        if not 0 < length < np.inf:
            raise MyopiaError(f"The face model {self.name} gave an embedding that is zero or not finite.")
        box = (boxes[largest, :4] - margin) / [width, height, width, height]
        return Face(embedding / length, tuple(box.tolist()), len(distinct))
