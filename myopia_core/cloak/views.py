"""Pictures for judging a cloak by eye."""

import torch
from torch import Tensor

from ..backbone.base import Autoencoder
from ..faces.face import HEAD
from ..imaging.tensors import resize, size_of, thumbnail, visible_rgb, working_size
from .frame import amplify
from .result import CloakReport

LONGEST_SIDE = 2048
SEEN_SIDE = 256


@torch.no_grad()
def close_up(original: Tensor, cloaked: Tensor, report: CloakReport, vae: Autoencoder) -> dict[str, Tensor]:
    """The largest cloaked head: before, after, the cloak amplified, and what the VAE keeps of it.

    The last is made at half the working size at most, so that it costs a fraction of one step.
    """
    status = max((each for each in report.faces if each.working_size), key=lambda each: each.box[2] - each.box[0])
    left, top, right, bottom = status.box
    half = round(max(right - left, bottom - top) * (HEAD if status.kind == "face" else 1) / 2)
    rows, columns = (
        slice(max(0, centre - half), centre + half) for centre in ((top + bottom) // 2, (left + right) // 2)
    )
    before, after = (thumbnail(visible_rgb(each[:, rows, columns]), LONGEST_SIDE) for each in (original, cloaked))
    size = working_size(size_of(after), min(SEEN_SIDE, max(status.working_size or ()) // 2), 16)
    seen = vae.decode(vae.encode(resize(after, size).clamp(0, 1)[None]))[0].cpu()
    return {"before": before, "after": after, "cloak": amplify(after - before), "seen": seen}
