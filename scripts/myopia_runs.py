"""A form of the tab, what its job is given, and what the job gives back."""

import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import ZipFile

from myopia_core.backbone.base import Backbone
from myopia_core.jobs.settings import ModelChoice
from myopia_core.progress import Callback
from scripts.myopia_forms import Fields, Filled

if TYPE_CHECKING:
    from myopia_core.jobs.results import AlbumResult, Folders


@dataclass(frozen=True)
class Shown:
    text: str
    pictures: Sequence[Path] = ()
    downloads: Sequence[Path] = ()
    page: Path | None = None  # A report, which is shown below the form.


def shown_album(album: "AlbumResult", folders: "Folders", notes: Sequence[str] = ()) -> Shown:
    """Shows every photo's proof, and offers only the ready photos for download."""
    directions = album.directions(folders, lambda folder: f"outputs/myopia/{folder.name}")
    shown = [*album.for_review, *album.ready]
    proofs = [sheet for each in shown for sheet in (each.proof, each.candidate_sheet) if sheet]
    files = [each.output for each in album.ready]
    if len(files) > 1:
        files.insert(0, _zipped(files, folders.posted.with_name(f"all-{album.meant}-photos.zip")))
    return Shown("\n".join([album.headline, *directions, *notes, *album.lines()]), proofs, files)


def _zipped(files: Sequence[Path], target: Path) -> Path:
    with ZipFile(target, "w") as archive:
        for file in files:
            archive.write(file, file.name)
    return target


@dataclass(frozen=True)
class Run:
    """What a job is given."""

    form: Filled
    outputs: Path
    models: ModelChoice
    callback: Callback
    backbone: Callable[[bool], Backbone]

    def loader(self, *, training: bool) -> Callable[[ModelChoice], Backbone]:
        """Gives a job the host's model, if and when it needs one. `training` asks for gradients through it."""
        return lambda _: self.backbone(training)

    def private_folder(self) -> Path:
        return self.outputs / "private" / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"


@dataclass(frozen=True)
class Form:
    name: str
    title: str
    button: str
    layout: Callable[[], Fields]
    job: Callable[[Run], Shown]
    pictures: str = "Results (private)"
    downloads: str = ""
