"""Pictures for judging a cloak by eye."""

import torch
from torch import Tensor

from ..backbone.base import Autoencoder
from ..faces.face import HEAD
from ..imaging.tensors import resize, size_of, thumbnail, visible_rgb, working_size
from .frame import amplify
from .result import CloakReport, FaceStatus

LONGEST_SIDE = 2048
SEEN_SIDE = 256


def head_in(photo: Tensor, face: FaceStatus) -> Tensor:
    """Cuts a square around a face's head, or around an area."""
    left, top, right, bottom = face.box
    half = max(1, round(max(right - left, bottom - top) * (HEAD if face.kind == "face" else 1) / 2))
    row, column = (top + bottom) // 2, (left + right) // 2
    return photo[:, max(0, row - half) : row + half, max(0, column - half) : column + half]


@torch.no_grad()
def close_up(original: Tensor, cloaked: Tensor, report: CloakReport, vae: Autoencoder | None) -> dict[str, Tensor]:
    """Shows the largest cloaked head: before, after, the cloak amplified, and what any VAE keeps of it.

    The last is made at half the working size at most, so that it costs a fraction of one step.
    """
    face = max((each for each in report.faces if each.working_size), key=lambda each: each.box[2] - each.box[0])
    before, after = (thumbnail(visible_rgb(head_in(each, face)), LONGEST_SIDE) for each in (original, cloaked))
    views = {"before": before, "after": after, "cloak": amplify(after - before)}
    if vae:
        size = working_size(size_of(after), min(SEEN_SIDE, max(face.working_size or ()) // 2), max(16, vae.downscale))
        views["seen"] = vae.round_trip(resize(after, size).clamp(0, 1)[None])[0].cpu()
    return views
