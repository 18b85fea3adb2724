"""Scoring images against photos of a person."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from ..faces.model import FaceModel
from ..imaging.lazy import Lazy
from ..photos import find_photos, save_photo
from ..progress import Callback, silent
from ..report.pictures import score_sheet
from ..score.identity import Person
from ..score.likeness import Score
from .models import load_face_model
from .safety import require_free, require_private
from .sources import Source
from .subject import person_in


@dataclass(frozen=True)
class Scored:
    score: Score
    images: Sequence[Source]
    person: Person

    def lines(self) -> list[str]:
        scores = [f"{each.name}: {caption}" for each, caption in zip(self.images, self.score.captions, strict=True)]
        return scores + self.person.notes

    def sheet(self) -> Tensor:
        names = [Path(each.name).name for each in self.images]
        return score_sheet(Lazy(each.pixels for each in self.images), names, self.score, self.person)


def score_images(
    images: Sequence[Source], references: Sequence[Source], model: FaceModel, callback: Callback = silent
) -> Scored:
    person = person_in(model, references)
    return Scored(person.score(Lazy(each.values for each in images), callback), images, person)


def score_files(
    images: Sequence[Path],
    references: Sequence[Path],
    *,
    face_model: str | None = None,
    sheet: Path | None = None,
    overwrite: bool = False,
    callback: Callback = silent,
) -> Scored:
    files, reference_files = find_photos(images), find_photos(references)
    if sheet:
        require_private(sheet)
        require_free([sheet], files + reference_files, overwrite)
    sources, reference_sources = ([Source(each, str(each)) for each in group] for group in (files, reference_files))
    scored = score_images(sources, reference_sources, load_face_model(face_model), callback)
    if sheet:
        save_photo(scored.sheet(), sheet)
    return scored
