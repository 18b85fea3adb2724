"""Training the attacker on a folder of photos, and keeping what it draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import save

from ..files import require_writable, write_bytes
from ..photos import find_photos, load_photos
from ..probe.probe import Probed, probe
from ..probe.settings import ProbeSettings
from ..progress import Callback, silent
from .models import load_model
from .receipts import cache_folder
from .safety import require_free, require_private
from .samples import LORA, earlier_run, save_run
from .settings import ModelChoice


@dataclass(frozen=True)
class ProbedFiles:
    probed: Probed
    model: str
    samples: list[Path]
    lora: Path | None


def probe_files(
    photos: Sequence[Path],
    out: Path,
    models: ModelChoice,
    settings: ProbeSettings,
    *,
    seed: int = 0,
    overwrite: bool = False,
    callback: Callback = silent,
) -> ProbedFiles:
    files = find_photos(photos)
    require_private(out)
    require_free(earlier_run(out), files, overwrite)
    require_writable(out)
    backbone = load_model(models)
    cache = cache_folder("class-images")
    probed = probe(backbone, load_photos(files), settings, cache=cache, seed=seed, callback=callback)
    samples = save_run(probed.samples, probed.losses, out)
    if lora := probed.lora():
        write_bytes(save(lora), out / LORA)
    return ProbedFiles(probed, backbone.name, samples, out / LORA if lora else None)
