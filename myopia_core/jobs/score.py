"""Scoring a folder of images against photos of a person."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..photos import find_photos, load_photos, save_photo
from ..progress import Callback, silent
from ..report.pictures import score_sheet
from ..score.identity import Person, Score
from .models import load_face_model
from .safety import require_free, require_private


@dataclass(frozen=True)
class ScoredFiles:
    score: Score
    files: list[Path]
    references_left_out: dict[Path, str]
    face_model: str

    def lines(self) -> list[str]:
        scores = [f"{file}: {caption}" for file, caption in zip(self.files, self.score.captions, strict=True)]
        return scores + [f"Reference {file} was left out: {why}." for file, why in self.references_left_out.items()]


def score_files(
    images: Sequence[Path],
    references: Sequence[Path],
    *,
    face_model: str | None = None,
    sheet: Path | None = None,
    overwrite: bool = False,
    callback: Callback = silent,
) -> ScoredFiles:
    files, reference_files = find_photos(images), find_photos(references)
    if sheet:
        require_private(sheet)
        require_free([sheet], files + reference_files, overwrite)
    person = Person(load_face_model(face_model), load_photos(reference_files))
    score = person.score(load_photos(files), callback)
    if sheet:
        save_photo(score_sheet(load_photos(files), score, person), sheet)
    left_out = {file: why for file, why in zip(reference_files, person.left_out, strict=True) if why}
    return ScoredFiles(score, files, left_out, person.model.name)
