"""Training the attacker on a folder of photos, and keeping what it draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import save
from torch import Tensor

from ..backbone.base import Backbone
from ..files import require_writable, write_bytes
from ..photos import find_photos, load_photos
from ..probe.probe import Probed, probe
from ..probe.settings import ProbeSettings
from ..progress import Callback, silent
from ..report.evidence import Run, Training
from .models import Loader, load_model
from .receipts import Receipts, cache_folder
from .records import laundering_of
from .safety import require_free, require_private
from .samples import LORA, earlier_run, save_run
from .settings import ModelChoice


@dataclass(frozen=True)
class ProbedFiles:
    probed: Probed
    model: str
    samples: list[Path]
    lora: Path | None


def probe_photos(
    backbone: Backbone,
    photos: Sequence[Tensor],
    settings: ProbeSettings,
    class_images: Path,
    receipts: Receipts,
    seed: int,
    callback: Callback,
) -> tuple[Probed, Run]:
    """Also returns the samples with the record of how they were made, for a report."""
    probed = probe(backbone, photos, settings, cache=class_images, seed=seed, callback=callback)
    training = Training(backbone.name, seed, probed.settings, len(photos), laundering_of(photos, receipts))
    return probed, Run(probed.samples, probed.losses, training)


def probe_files(
    photos: Sequence[Path],
    out: Path,
    models: ModelChoice,
    settings: ProbeSettings,
    *,
    seed: int = 0,
    overwrite: bool = False,
    callback: Callback = silent,
    load: Loader | None = None,
) -> ProbedFiles:
    files = find_photos(photos)
    require_private(out)
    require_free(earlier_run(out), files, overwrite)
    require_writable(out)
    backbone = (load or load_model)(models)
    cache = cache_folder("class-images")
    probed, run = probe_photos(backbone, load_photos(files), settings, cache, Receipts(), seed, callback)
    samples = save_run(run, out)
    if lora := probed.lora():
        write_bytes(save(lora), out / LORA)
    return ProbedFiles(probed, backbone.name, samples, out / LORA if lora else None)
