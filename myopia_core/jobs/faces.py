"""Numbering the faces in photos, and showing whom Protect would cloak, without cloaking."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..cloak.choice import FaceChooser
from ..cloak.result import NOT_CLOAKED, TO_CLOAK, FaceStatus, Problem
from ..files import distinct_stems, require_writable
from ..photos import load_photos, save_jpeg
from ..progress import Callback, silent
from ..report.proof import marked_up
from .choices import with_choices
from .models import load_face_model
from .overlap import each_photo
from .safety import require_free, require_private
from .settings import TypedChoices
from .sources import Mention, Source, find_album

LONGEST_SIDE = 2048


@dataclass(frozen=True)
class PhotoFaces:
    source: Source
    faces: list[FaceStatus]
    problems: list[Problem]
    absent: bool
    picture: Path | None

    def __str__(self) -> str:
        count = {0: "no face", 1: "1 face"}.get(len(self.faces), f"{len(self.faces)} faces")
        absent = ["The person in the references is not there."] if self.absent else []
        return "\n  ".join([f"{self.source.name}: {count}.", *absent, *map(str, [*self.problems, *self.faces])])


@dataclass(frozen=True)
class AlbumFaces:
    photos: list[PhotoFaces]
    failures: list[Mention]
    others: Sequence[Mention]


def find_faces(
    photos: Sequence[Path],
    out: Path | None,
    *,
    references: Sequence[Path] = (),
    reference_face: int = 0,
    choices: TypedChoices = TypedChoices(),  # noqa: B008
    face_model: str | None = None,
    overwrite: bool = False,
    callback: Callback = silent,
) -> AlbumFaces:
    """With `out`, it writes a marked-up copy of each photo there."""
    album = with_choices(find_album(photos, skipping=[*filter(None, [out]), *choices.masks]), choices)
    pictures = {}
    if out:
        stems = distinct_stems([each.name for each in album.sources])
        pictures = {source: out / f"{stem}.jpg" for source, stem in zip(album.sources, stems, strict=True)}
        require_private(out)
        require_free(list(pictures.values()), album.files, overwrite)
        require_writable(out)
    chooser = FaceChooser(load_face_model(face_model), load_photos(references), reference_face)

    def look(source: Source, watch: Callback) -> PhotoFaces:
        photo = source.read().values
        survey = chooser.survey(photo, source.choice, source.read_mask(), callback=watch)
        faces = [
            FaceStatus.of_face(
                each.number, each.face, NOT_CLOAKED if each.skipped else TO_CLOAK, reason=each.skipped, match=each.match
            )
            for each in survey.subjects
        ]
        if source in pictures:
            save_jpeg(marked_up(photo, faces, LONGEST_SIDE), pictures[source])
        return PhotoFaces(source, faces, survey.problems, survey.absent, pictures.get(source))

    outcomes = each_photo(album.sources, look, callback)
    done = [each for each in outcomes if isinstance(each, PhotoFaces)]
    return AlbumFaces(done, [each for each in outcomes if isinstance(each, Mention)], album.others)
