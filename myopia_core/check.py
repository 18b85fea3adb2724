"""The full check: the same attacker, with the same seeds, on clean, cloaked and laundered photos."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from .backbone.base import Backbone
from .errors import MyopiaError
from .probe.launder import launder
from .probe.probe import generate, probe, settle
from .probe.settings import LaunderSettings, ProbeSettings
from .progress import Callback, part, silent
from .score.pairs import pair_photos
from .score.report import Evidence, Run, photo_evidence


@dataclass(frozen=True)
class Split:
    clean: Sequence[Tensor]
    cloaked: Sequence[Tensor]
    references: Sequence[Tensor]


def split_photos(clean: Sequence[Tensor], cloaked: Sequence[Tensor], references: Sequence[Tensor] = ()) -> Split:
    """Without references, they are the clean photos that were not cloaked, or else a quarter kept from training."""
    originals, cloaked, spare = pair_photos(clean, cloaked)
    if references or spare:
        return Split(originals, cloaked, references or spare)
    if len(originals) < 2:
        raise MyopiaError("One photo cannot be both trained on and the reference. Give other photos of the person.")
    kept = len(originals) - max(1, len(originals) // 4)
    return Split(originals[:kept], cloaked[:kept], originals[kept:])


def quick_evidence(backbone: Backbone, clean: Sequence[Tensor], cloaked: Sequence[Tensor]) -> Evidence:
    vae = backbone.vae
    photos = photo_evidence(clean, cloaked, lambda images: vae.decode(vae.encode(images)), backbone.native_size)
    return Evidence(photos=photos, conditions=[f"Model: {backbone.name}."])


def full_evidence(
    backbone: Backbone,
    split: Split,
    settings: ProbeSettings,
    laundry: LaunderSettings,
    *,
    cache: Path,
    seed: int = 0,
    callback: Callback = silent,
) -> Evidence:
    settings, training = settle(backbone, settings), {"clean": split.clean, "cloaked": split.cloaked}
    conditions = [f"{len(split.clean)} training photos captioned {settings.train_prompt!r}, with seed {seed}."]
    conditions.append(f"Sampled: {'; '.join(settings.prompt_list)}.")
    if laundry != LaunderSettings():
        training["laundered"] = [launder(photo, laundry, seed=seed, backbone=backbone) for photo in split.cloaked]
        conditions.append(f"Laundering: {laundry}.")
    runs, total = {}, len(training) + 0.2
    for index, (name, photos) in enumerate(training.items()):
        probed = probe(backbone, photos, settings, cache=cache, seed=seed, callback=part(callback, index, total))
        runs[name] = Run(probed.samples, probed.losses)
        conditions.append(f"{name.capitalize()} run, {probed}")
        del probed  # its weights would not fit beside the next run's
    runs["untrained"] = Run(generate(backbone, settings, seed, part(callback, len(training), total, 0.2)))
    quick = quick_evidence(backbone, split.clean, split.cloaked)
    return Evidence(runs, quick.photos, [*quick.conditions, *conditions])
