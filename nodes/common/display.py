"""What the page shows while a node runs and after. The host's own previews embed the graph; these embed nothing."""

import time
import uuid
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from comfy.model_management import throw_exception_if_processing_interrupted
from comfy.utils import ProgressBar
from comfy_api.latest import io, ui
from comfy_execution.utils import get_executing_context
from server import PromptServer
from torch import Tensor

from ...myopia_core.imaging.encoding import data_url
from ...myopia_core.imaging.tensors import thumbnail
from ...myopia_core.photos import save_jpeg, save_photo
from ...myopia_core.progress import Callback, Progress, smoothed
from .folders import temporary

if TYPE_CHECKING:
    from ...myopia_core.report.answers import Answer

TICKS = 1000
PREVIEW_SIDE = 1024
PREVIEW_SECONDS = 1.0
CURVE_POINTS = 200


def shown(*parts: dict[str, Any]) -> dict[str, Any]:
    """Joins what a node shows, and marks it as ours, so that web/runs.js keeps it to its own workflow."""
    return {"myopia": [True]} | {key: value for part in parts for key, value in part.items()}


def curve(losses: Sequence[float]) -> dict[str, Any]:
    """For web/loss.js."""
    values = smoothed(losses)
    return {"myopia_loss": [{"steps": len(losses), "values": values[:: 1 + len(values) // CURVE_POINTS]}]}


def progress_bar() -> Callback:
    """Moves the node's bar, sends the work so far to its panel, and raises when the user cancels."""
    bar, context, last_sent = ProgressBar(TICKS), get_executing_context(), -PREVIEW_SECONDS

    def callback(progress: Progress) -> None:
        nonlocal last_sent
        throw_exception_if_processing_interrupted()
        bar.update_absolute(round(progress.fraction * TICKS))
        if not context or time.monotonic() - last_sent < PREVIEW_SECONDS:
            return
        if progress.note:
            output: dict[str, Any] = {"myopia_doing": [progress.note]}
        elif progress.losses:
            output = curve(progress.losses())
        elif progress.preview:
            output = {"myopia_live": [data_url(thumbnail(progress.preview(), PREVIEW_SIDE), "jpeg")]}
        else:
            return
        server = PromptServer.instance
        message = {"prompt_id": context.prompt_id, "display_node": context.node_id, "output": output}
        server.send_sync("myopia.progress", message, server.client_id)
        last_sent = time.monotonic()

    return callback


def preview(image: Tensor, exact: bool = True) -> Any:
    """Saves a picture for the page in the host's temporary folder."""
    name = uuid.uuid4().hex + (".png" if exact else ".jpg")
    if exact:
        save_photo(image, temporary() / name, compression=0)
    else:
        save_jpeg(image, temporary() / name)
    return ui.SavedResult(name, "", io.FolderType.temp)


def previews(images: Iterable[Tensor], longest: int = PREVIEW_SIDE) -> dict[str, Any]:
    return shown({"images": [preview(thumbnail(image, longest)) for image in images]})


def card(headline: str, lines: Sequence[str], tone: str = "") -> dict[str, Any]:
    """For web/card.js."""
    return shown({"myopia_card": [{"headline": headline, "lines": list(lines), "tone": tone}]})


def answer_cards(answers: Sequence["Answer"], lines: Sequence[str], pages: Sequence[Any]) -> dict[str, Any]:
    """For web/answers.js. `pages` are the saved report and the page for a client."""
    cards = [
        {"title": each.title, "tone": each.outcome, "text": f"{each.headline} Next: {each.next_step}"}
        for each in answers
    ]
    return shown({"myopia_answers": [{"answers": cards, "lines": list(lines), "pages": list(pages)}]})
