"""Whom a check is about, and where they are in each photo."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..errors import MyopiaError
from ..faces.model import FaceModel
from ..imaging.lazy import Lazy
from ..progress import Callback, Progress
from ..score.faces import Sighting, all_sightings
from ..score.identity import Person
from .pairs import Pair, paired
from .sources import Source


@dataclass(frozen=True)
class Subject:
    person: Person | None  # With no references, every face is meant.
    faces: dict[Pair, list[Sighting]]  # Those that are meant, in each pair's clean photo.
    held_out: Sequence[Source]  # The clean photos that stand in for references, and must not be trained on.


def person_in(model: FaceModel, references: Sequence[Source], trained_on: Sequence[Sighting] = ()) -> Person:
    return Person(model, Lazy(each.values for each in references), trained_on, [each.name for each in references])


def find_subject(
    model: FaceModel,
    clean: Sequence[Source],
    cloaked: Sequence[Source],
    references: Sequence[Source],
    *,
    trained: bool,
    callback: Callback,
) -> Subject:
    """Photos that are `trained` on cannot be references too. If there are no others, some of them are held out."""

    def faces_in(source: Source) -> list[Sighting]:
        callback(Progress(0))
        return all_sightings(model, source.values())

    if bool(clean) != bool(cloaked):
        raise MyopiaError("Give both the clean and the cloaked photos, or neither.")
    faces = {pair: faces_in(pair.clean) for pair in (paired(clean, cloaked) if clean else ())}
    if faces and not any(faces.values()):
        raise MyopiaError("There is no face in the clean photos, so there is nothing to check.")
    if not (references or trained):
        return Subject(None, faces, ())

    held_out = []
    if not references:
        originals = {pair.clean for pair in faces}
        held_out = [each for each in clean if each not in originals and faces_in(each)] or _quarter_of(faces)
    training = [face for pair, found in faces.items() if trained and pair.clean not in held_out for face in found]
    person = person_in(model, references or held_out, training)
    own = {pair: [face] if (face := person.among(found)) else [] for pair, found in faces.items()}
    checked = [face for pair, found in own.items() if pair.clean not in held_out for face in found]
    if faces and not any(map(person.surely_is, checked)):
        raise MyopiaError(
            f"The person in the references ({', '.join(person.names)}) is in none of the clean photos, so nothing can "
            "be said about the cloak. Give references of the person whom you cloaked."
        )
    return Subject(person, own, held_out)


def _quarter_of(faces: Mapping[Pair, Sequence[Sighting]]) -> list[Source]:
    """Takes the last of the photos that show the fewest faces."""
    usable = sorted((pair for pair in reversed([*faces]) if faces[pair]), key=lambda pair: len(faces[pair]))
    if len(usable) < 2:
        raise MyopiaError("One photo cannot be both trained on and the reference. Give other photos of the person.")
    return [pair.clean for pair in usable[: max(1, len(usable) // 4)]]
