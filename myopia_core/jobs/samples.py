"""A folder of samples, with the loss curve that made them."""

import json
import math
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from torch import Tensor

from ..errors import MyopiaError
from ..files import write_text
from ..photos import load_photo, load_photos, save_photo
from ..report.findings import Run
from .receipts import Receipts, release

LOSS = "loss.json"
LORA = "lora.safetensors"


def earlier_run(folder: Path) -> list[Path]:
    """The files of a run that is in the folder already."""
    return [file for pattern in ("sample_[0-9][0-9][0-9][0-9].png", LOSS, LORA) for file in folder.glob(pattern)]


def save_run(samples: Sequence[Tensor], losses: Sequence[float], folder: Path) -> list[Path]:
    for file in earlier_run(folder):  # or its samples would be scored with this run's
        file.unlink()
    files = [folder / f"sample_{index + 1:04}.png" for index in range(len(samples))]
    for image, file in zip(samples, files, strict=True):
        save_photo(image, file)
    write_text(json.dumps({"loss": list(losses)}), folder / LOSS)
    return files


def load_run(folder: Path) -> Run:
    losses = []
    if (folder / LOSS).exists():
        try:
            losses = [float(each) for each in json.loads((folder / LOSS).read_bytes())["loss"]]
        except (ValueError, KeyError, TypeError) as error:
            raise MyopiaError(f'{folder / LOSS} must hold {{"loss": [numbers]}}: {error}') from error
    return Run(load_photos([folder]), [*filter(math.isfinite, losses)])


def kept_run(out: Path, receipts: Receipts, name: str, key: str, make: Callable[[], Run]) -> Run:
    """A check's run, saved under `out`. If an earlier check's folder still holds it unchanged, it comes from there."""
    folder = out / f"{name}-samples"
    earlier = receipts.find(release(), key)
    files = [Path(each) for each in earlier["files"]] if earlier else []
    if earlier and receipts.find(release(), key, *files):
        print(f"The {name} run is reused from {files[0].parent}.", file=sys.stderr)
        run = Run([load_photo(file) for file in files], earlier["losses"])
    else:
        run = make()
    files = save_run(run.samples, run.losses, folder)
    facts = {"files": [str(file.resolve()) for file in files], "losses": list(run.losses)}
    receipts.note(facts, release(), key, *files)
    receipts.note(facts, release(), key)
    return run
