"""A folder of samples, with the record of the training that made them."""

import json
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import MyopiaError
from ..files import write_text
from ..photos import load_photo, load_photos, save_photo
from ..report.evidence import RUNS, Run, Training
from .receipts import Receipts, release

LOSS = "loss.json"
LORA = "lora.safetensors"


def earlier_run(folder: Path) -> list[Path]:
    """The files of a run that is in the folder already."""
    return [file for pattern in ("sample_[0-9][0-9][0-9][0-9].png", LOSS, LORA) for file in folder.glob(pattern)]


def save_run(run: Run, folder: Path) -> list[Path]:
    for file in earlier_run(folder):  # or its samples would be scored with this run's
        file.unlink()
    files = [folder / f"sample_{index + 1:04}.png" for index in range(len(run.samples))]
    for image, file in zip(run.samples, files, strict=True):
        save_photo(image, file)
    write_text(json.dumps(run.record()), folder / LOSS)
    return files


def load_run(folder: Path) -> Run:
    samples = load_photos([folder])
    if not (folder / LOSS).exists():
        return Run(samples)
    try:
        return Run.from_record(samples, json.loads((folder / LOSS).read_bytes()))
    except (ValueError, KeyError, TypeError) as error:
        raise MyopiaError(f'{folder / LOSS} must hold {{"loss": [numbers]}}: {error}') from error


@dataclass(frozen=True)
class RunFolders:
    """A check's runs, each in a folder of its own under `out`."""

    out: Path
    receipts: Receipts

    def files(self, but_for: Collection[str] = ()) -> list[Path]:
        return [file for name in RUNS if name not in but_for for file in earlier_run(self.out / f"{name}-samples")]

    def kept(self, name: str, key: str, make: Callable[[], Run], training: Training | None = None) -> Run:
        """`key` stands for all that the run depends on. If an earlier check's folder still holds it, it is reused."""
        earlier = self.receipts.find(release(), key)
        files = [Path(each) for each in earlier["files"]] if earlier else []
        if earlier and self.receipts.find(release(), key, *files):
            print(f"The {name} run is reused from {files[0].parent}.", file=sys.stderr)
            run = Run([load_photo(file) for file in files], earlier["losses"])
        else:
            run = make()
        run = replace(run, training=training)
        files = save_run(run, self.out / f"{name}-samples")
        facts = {"files": [str(file.resolve()) for file in files], "losses": list(run.losses)}
        self.receipts.note(facts, release(), key, *files)
        self.receipts.note(facts, release(), key)
        return run
