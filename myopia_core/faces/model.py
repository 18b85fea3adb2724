"""A pack of face models in InsightFace's format, loaded."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

from ..errors import MyopiaError
from .arcface import ArcFace
from .detector import Detector
from .encoder import Encoder


class FaceModel:
    """A detector and an encoder. A fault in either is an error, and never reads as a picture without a face."""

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
            self.detector = Detector(models["detection"])
            self.encoder: Encoder = ArcFace(self.name, models["recognition"])
        except Exception as error:
            cause = "It lacks a detector or a recogniser." if isinstance(error, AssertionError | KeyError) else error
            raise MyopiaError(
                f"The face model in {folder} is damaged or half downloaded. Delete it and get it again. {cause}"
            ) from error
