"""Training crops, made as diffusers' DreamBooth scripts make them."""

import random
from collections.abc import Iterator

from torch import Tensor

from ..imaging.tensors import as_rgb, quantise, resize, size_of

PLACES = 4  # each photo's crops are encoded once, so there are only a few


def training_crops(photo: Tensor, side: int, randomly: bool, draw: random.Random) -> Iterator[Tensor]:
    """Scales the short side to `side` and cuts squares: one from the centre, or several at random, with mirrors."""
    height, width = size_of(photo)
    scale = side / min(height, width)
    scaled = quantise(resize(as_rgb(photo), (round(height * scale), round(width * scale))))
    axis = 1 if height > width else 2
    slack = scaled.shape[axis] - side
    if not randomly:
        yield scaled.narrow(axis, slack // 2, side)
        return
    # The same draws whatever the photo's size, so that runs on clean and laundered photos stay in step.
    for offset in dict.fromkeys(round(slack * draw.random()) for _ in range(PLACES)):
        crop = scaled.narrow(axis, offset, side)
        yield from (crop, crop.flip(2))
