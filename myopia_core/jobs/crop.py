"""Cutting one person's head out of each photo, as a trainer would."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from torch import Tensor

from ..errors import MyopiaError
from ..faces.crop import head_crop
from ..faces.model import FaceModel
from ..files import distinct_stems, require_writable
from ..photos import save_photo
from ..progress import Callback, silent
from ..score.faces import all_sightings
from .models import load_face_model
from .overlap import each_photo
from .pairs import paired
from .safety import require_free, require_private
from .sources import Mention, Source, find_album
from .subject import person_in

T = TypeVar("T")
NOT_THERE = "the person in the references was not found in it."
IF_CLOAKED = " If it is cloaked, give its original too: a recogniser does not know a cloaked face."


def crop_heads(
    photos: Sequence[Source],
    references: Sequence[Source],
    originals: Sequence[Source],
    model: FaceModel,
    keep: Callable[[Source, Tensor], T],
    callback: Callback = silent,
) -> list[T | Mention]:
    """Hands each head to `keep`. With `originals`, the person is looked for in those, and cut out at the same place."""
    person = person_in(model, references)
    searched = {pair.cloaked: pair.clean for pair in paired(originals, photos)} if originals else {}

    def crop(source: Source, watch: Callback) -> T:
        photo = source.read().values
        found = person.among(all_sightings(model, searched[source].read().values if originals else photo))
        if not found:
            raise MyopiaError(NOT_THERE if originals else NOT_THERE + IF_CLOAKED)
        return keep(source, head_crop(photo, found.face))

    return each_photo(photos, crop, callback)


@dataclass(frozen=True)
class Cropped:
    source: Source
    output: Path
    side: int


def crop_files(
    photos: Sequence[Path],
    references: Sequence[Path],
    out: Path,
    *,
    originals: Sequence[Path] = (),
    face_model: str | None = None,
    overwrite: bool = False,
    callback: Callback = silent,
) -> list[Cropped | Mention]:
    skipping = [out, *filter(Path.is_dir, [*photos, *references, *originals])]
    albums = [find_album(each, skipping=skipping) for each in (photos, references, originals)]
    sources = albums[0].sources
    stems = distinct_stems([Path(each.name).name for each in sources])
    targets = {source: out / f"{stem}.png" for source, stem in zip(sources, stems, strict=True)}
    require_private(out)
    require_free(list(targets.values()), [file for album in albums for file in album.files], overwrite)
    require_writable(out)

    def save(source: Source, head: Tensor) -> Cropped:
        save_photo(head, targets[source])
        return Cropped(source, targets[source], head.shape[1])

    return crop_heads(sources, albums[1].sources, albums[2].sources, load_face_model(face_model), save, callback)
