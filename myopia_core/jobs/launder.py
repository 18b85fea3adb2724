"""Laundering photos into a training folder with captions."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..files import distinct_stems, require_writable
from ..imaging.tensors import Size, size_of
from ..photos import find_photos
from ..probe.launder import export, launder, require_model
from ..probe.settings import LaunderSettings
from ..progress import Callback, silent
from .models import load_model
from .overlap import each_photo
from .receipts import Receipts
from .records import note_laundering
from .safety import require_free, require_private
from .settings import ModelChoice
from .sources import Mention, Source


@dataclass(frozen=True)
class Laundered:
    source: Source
    output: Path
    size: Size


def launder_files(
    photos: Sequence[Path],
    out: Path,
    settings: LaunderSettings,
    models: ModelChoice,
    *,
    caption: str,
    seed: int = 0,
    overwrite: bool = False,
    callback: Callback = silent,
) -> list[Laundered | Mention]:
    files = find_photos(photos)
    require_model(settings, models.model)
    sources = [Source(file, file.name) for file in files]
    targets = [out / f"{stem}.png" for stem in distinct_stems([each.name for each in sources])]
    require_private(out)
    require_free(_with_captions(targets), _with_captions(files), overwrite)
    require_writable(out)
    backbone = load_model(models) if settings.purify else None

    def work(source: Source, watch: Callback) -> Laundered:
        photo = launder(source.read().pixels, settings, seed=seed, backbone=backbone, callback=watch)
        note_laundering(photo, str(settings), Receipts())
        target = targets[sources.index(source)]
        export(photo, caption, target)
        return Laundered(source, target, size_of(photo))

    return each_photo(sources, work, callback)


def _with_captions(files: Sequence[Path]) -> list[Path]:
    return [*files, *(each.with_suffix(".txt") for each in files)]
