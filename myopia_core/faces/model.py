"""A pack of face models in InsightFace's format, loaded."""

import copy
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path

from ..errors import MyopiaError
from .arcface import ArcFace
from .detector import Detector
from .encoder import Encoder


class FaceModel:
    """A detector and encoders. A fault in any is an error, and never reads as a picture without a face.

    The cloak works against all the encoders. The first, which is the pack's own, also tells people apart and scores.
    """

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
            self.encoders: list[Encoder] = [ArcFace(self.name, models["recognition"])]
        except Exception as error:
            cause = "It lacks a detector or a recogniser." if isinstance(error, AssertionError | KeyError) else error
            raise MyopiaError(
                f"The face model in {folder} is damaged or half downloaded. Delete it and get it again. {cause}"
            ) from error

    @property
    def encoder(self) -> Encoder:
        return self.encoders[0]

    def with_encoders(self, more: Iterable[Encoder]) -> "FaceModel":
        """Returns a model that has these encoders too, each of them once."""
        joined = copy.copy(self)
        joined.encoders = list({each.fingerprint: each for each in [*self.encoders, *more]}.values())
        return joined
