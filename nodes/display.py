"""What the page shows while a node runs and after. The host's own previews embed the graph; these embed nothing."""

import time
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import folder_paths
from comfy.model_management import throw_exception_if_processing_interrupted
from comfy.utils import ProgressBar
from comfy_api.latest import io, ui
from torch import Tensor

from ..myopia_core.images import thumbnail, to_pil
from ..myopia_core.photos import save_photo
from ..myopia_core.progress import Callback, Progress

TICKS = 1000
PREVIEW_SIDE = 1024
PREVIEW_SECONDS = 1.0


def progress_bar() -> Callback:
    """Moves the node's bar, shows the work so far, and raises when the user cancels."""
    bar, shown = ProgressBar(TICKS), -PREVIEW_SECONDS

    def callback(progress: Progress) -> None:
        nonlocal shown
        throw_exception_if_processing_interrupted()
        preview = None
        if progress.preview and time.monotonic() - shown >= PREVIEW_SECONDS:
            preview = ("JPEG", to_pil(thumbnail(progress.preview(), PREVIEW_SIDE)), None)
            shown = time.monotonic()
        bar.update_absolute(round(progress.fraction * TICKS), preview=preview)

    return callback


def previews(images: Iterable[Tensor], longest: int = PREVIEW_SIDE) -> Any:
    shown = []
    for image in images:
        name = f"{uuid.uuid4().hex}.png"
        save_photo(thumbnail(image, longest), Path(folder_paths.get_temp_directory(), name))
        shown.append(ui.SavedResult(name, "", io.FolderType.temp))
    return ui.SavedImages(shown)
