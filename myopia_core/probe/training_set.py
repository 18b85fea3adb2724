"""The photos as a trainer sees them: encoded once, captioned, and dealt out in batches."""

import random
from collections.abc import Iterator, Sequence
from itertools import islice

import torch
from torch import Tensor

from ..backbone.base import Backbone
from ..backbone.training import Example
from ..progress import Callback, Progress
from .crops import training_crops
from .settings import ProbeSettings

#: The crops of one photo at one size. An epoch shows one of them.
Entry = list[Example]


def encoded(
    backbone: Backbone, photos: Sequence[Tensor], settings: ProbeSettings, draw: random.Random, callback: Callback
) -> list[Entry]:
    sides = [settings.size, *(side for side in settings.recipe.buckets if side < settings.size)]
    entries = []
    for photo, caption in zip(photos, settings.captions_for(len(photos)), strict=True):
        for side in sides:
            callback(Progress(0))
            crops = training_crops(photo, side, settings.crops == "random", draw)
            entries.append([Example(backbone.vae.encode(crop[None]), caption) for crop in crops])
    return entries


def _epochs(entries: Sequence[Entry], draw: random.Random) -> Iterator[Example]:
    while True:
        for crops in draw.sample(entries, len(entries)):
            yield crops[int(draw.random() * len(crops))]  # It takes one draw, however many crops there are.


def batches(entries: Sequence[Entry], settings: ProbeSettings, draw: random.Random) -> Iterator[list[Example]]:
    """Yields each step's photos without end. Those that share a size and a caption are joined."""
    examples = _epochs(entries, draw)
    while True:
        uncaptioned = draw.random() < settings.recipe.caption_dropout
        alike: dict[tuple[torch.Size, str], list[Tensor]] = {}
        for each in islice(examples, settings.batch):
            alike.setdefault((each.latents.shape, "" if uncaptioned else each.prompt), []).append(each.latents)
        yield [Example(torch.cat(latents), caption) for (_, caption), latents in alike.items()]
