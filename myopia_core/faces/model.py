"""A pack of face models in InsightFace's format, loaded."""

import copy
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import MyopiaError
from .arcface import ArcFace
from .detector import Detector
from .encoder import Encoder

TASKS = ("detection", "recognition")
#: InsightFace's packs also hold these, which take a second to load and which we never use.
UNUSED = ("1k3d68.onnx", "2d106det.onnx", "genderage.onnx")


def _by_task(files: list[Path]) -> dict[str, Any]:
    """Loads a pack file by file, since InsightFace's own search misses those under a name such as "[AI]"."""
    from insightface.model_zoo.model_zoo import get_model, has_model_package_manifest
    from onnxruntime import SessionOptions, set_default_logger_severity

    set_default_logger_severity(3)
    options = SessionOptions()
    # Its idle threads would otherwise take the cores from torch's.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    load = partial(get_model, providers=["CPUExecutionProvider"], sess_options=options, static_shape_sessions=False)
    if has_model_package_manifest(folder := files[0].parent):
        return {task: load(folder, model_task=task) for task in TASKS}
    models = (load(each) for each in reversed(files) if each.name not in UNUSED)
    return {each.taskname: each for each in models if each}


class FaceModel:
    """A detector and encoders. A fault in any is an error, and never reads as a picture without a face.

    The cloak works against all the encoders. The first, which is the pack's own, also tells people apart and scores.
    """

    def __init__(self, folder: Path) -> None:
        self.name = folder.resolve().name
        # InsightFace's antelopev2 archive unpacks one level too deep.
        files = sorted(folder.glob("*.onnx")) or sorted(folder.glob("*/*.onnx"))
        if not files:
            raise MyopiaError(f"There is no face model in {folder}: it needs a detector and a recogniser as .onnx.")
        try:
            with redirect_stdout(sys.stderr):
                models = _by_task([each.absolute() for each in files])
            self.detector = Detector(models["detection"])
            self.encoders: list[Encoder] = [ArcFace(self.name, models["recognition"])]
        except Exception as error:
            cause = "It lacks a detector or a recogniser." if isinstance(error, KeyError) else error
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
