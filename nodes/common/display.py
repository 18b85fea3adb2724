"""What the page shows while a node runs and after. The host's own previews embed the graph; these embed nothing."""

import time
import uuid
from collections.abc import Iterable, Sequence
from typing import Any

from comfy.model_management import throw_exception_if_processing_interrupted
from comfy.utils import ProgressBar
from comfy_api.latest import io, ui
from server import PromptServer
from torch import Tensor

from ...myopia_core.imaging.tensors import thumbnail, to_pil
from ...myopia_core.photos import save_photo
from ...myopia_core.progress import Callback, Progress, smoothed
from .folders import temporary

TICKS = 1000
PREVIEW_SIDE = 1024
PREVIEW_SECONDS = 1.0
CURVE_POINTS = 200


def curve(losses: Sequence[float]) -> dict[str, Any]:
    """For web/loss.js."""
    values = smoothed(losses)
    return {"steps": len(losses), "values": values[:: 1 + len(values) // CURVE_POINTS]}


def progress_bar(node: str | None = None) -> Callback:
    """Moves the node's bar, shows the work so far, and raises when the user cancels. `node` gets the loss instead."""
    bar, shown = ProgressBar(TICKS), -PREVIEW_SECONDS

    def callback(progress: Progress) -> None:
        nonlocal shown
        throw_exception_if_processing_interrupted()
        preview = None
        if time.monotonic() - shown >= PREVIEW_SECONDS and (progress.preview or progress.losses):
            if progress.preview and not node:  # on the canvas it would go on hiding the finished samples
                preview = ("JPEG", to_pil(thumbnail(progress.preview(), PREVIEW_SIDE)), None)
            if progress.losses and node:
                server = PromptServer.instance
                server.send_sync("myopia.loss", {"node": node, **curve(progress.losses())}, server.client_id)
            shown = time.monotonic()
        bar.update_absolute(round(progress.fraction * TICKS), preview=preview)

    return callback


def preview(image: Tensor) -> Any:
    name = f"{uuid.uuid4().hex}.png"
    save_photo(image, temporary() / name, compression=0)
    return ui.SavedResult(name, "", io.FolderType.temp)


def previews(images: Iterable[Tensor], longest: int = PREVIEW_SIDE) -> dict[str, Any]:
    return {"images": [preview(thumbnail(image, longest)) for image in images]}


def card(headline: str, lines: Sequence[str], tone: str = "") -> dict[str, Any]:
    """For web/card.js."""
    return {"myopia_card": [{"headline": headline, "lines": list(lines), "tone": tone}]}
