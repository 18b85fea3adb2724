"""The evidence for a verdict: the same attacker, with the same seeds, on clean, cloaked and laundered photos."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from torch import Tensor

from ..backbone.base import Backbone
from ..backbone.fingerprint import model_digest
from ..digests import digest
from ..errors import MyopiaError
from ..probe.launder import launder
from ..probe.probe import describe, generate, probe, settle
from ..probe.settings import LaunderSettings, ProbeSettings
from ..progress import Callback, part, silent
from ..report.findings import Evidence, Run, photo_evidence
from ..score.pairs import pair_photos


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
    kept: Callable[[str, str, Callable[[], Run]], Run] = lambda name, key, make: make(),
) -> Evidence:
    """`kept` gets each run's name, a key of all that it depends on and the way to make it, and may have it already."""
    settings, training = settle(backbone, settings), {"clean": split.clean, "cloaked": split.cloaked}
    conditions = [f"{len(split.clean)} training photos captioned {settings.train_prompt!r}, with seed {seed}."]
    conditions.append(f"Sampled: {'; '.join(settings.prompt_list)}.")
    if laundry != LaunderSettings():
        training["laundered"] = [launder(photo, laundry, seed=seed, backbone=backbone) for photo in split.cloaked]
        conditions.append(f"Laundering: {laundry}.")
    attacker = model_digest(backbone, settings.train_prompt), settings, seed
    runs, total = {}, len(training) + 0.2

    def trained(photos: Sequence[Tensor], watch: Callback) -> Run:
        probed = probe(backbone, photos, settings, cache=cache, seed=seed, callback=watch)
        return Run(probed.samples, probed.losses)

    for index, (name, photos) in enumerate(training.items()):
        key = digest(attacker, [digest(each) for each in photos])
        runs[name] = kept(name, key, partial(trained, photos, part(callback, index, total)))
        conditions.append(f"{name.capitalize()} run, {describe(settings, runs[name].losses, len(runs[name].samples))}")
    watch = part(callback, len(training), total, 0.2)
    runs["untrained"] = kept("untrained", digest(attacker), lambda: Run(generate(backbone, settings, seed, watch)))
    quick = quick_evidence(backbone, split.clean, split.cloaked)
    return Evidence(runs, quick.photos, [*quick.conditions, *conditions])
