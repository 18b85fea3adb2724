"""Who the references show, and where that person is in other pictures."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from ..errors import MyopiaError
from ..faces.encoder import Encoder
from ..faces.model import FaceModel
from ..progress import Callback, Progress, silent
from .faces import Sighting, all_sightings, visible_array
from .likeness import Identity, Score

SAME_PERSON = 0.2  # Two faces that are less alike than this are not linked.
SAME_PICTURE = 0.9  # A reference that is more alike than this to a training photo is a copy of it.
UPRIGHT = 20  # Up to this tilt, in degrees, the detector's first look gives true landmarks.


class Person:
    """The one person whom the references show, without those references that are among the faces in `trained_on`.

    For each reference, `faces` has the face that was read, and `left_out` says why it was not used, or holds None.
    """

    def __init__(
        self,
        model: FaceModel,
        references: Sequence[Tensor],
        trained_on: Sequence[Sighting] = (),
        names: Sequence[str] = (),
    ) -> None:
        self.model = model
        self.names = list(names) or [str(number) for number in range(1, len(references) + 1)]
        self.faces = self._one_face_each([all_sightings(model, each) for each in references])
        self.left_out = [self._unusable(face, trained_on) for face in self.faces]
        self._leave_out_other_people()
        self._identity = self.known_to(model.encoder)

    def _cosine(self, first: Sighting, second: Sighting) -> float:
        return float(first.embedding(self.model.encoder) @ second.embedding(self.model.encoder))

    def _one_face_each(self, found: list[list[Sighting]]) -> list[Sighting | None]:
        """In a group photo it is the face that most references show, and those that show one face count double."""

        def votes(face: Sighting) -> int:
            showing = [faces for faces in found if any(self._cosine(face, each) > SAME_PERSON for each in faces)]
            return sum(2 if len(faces) == 1 else 1 for faces in showing)

        if not any(found):
            return [None] * len(found)
        clearest = max(filter(None, found), key=lambda faces: (max(map(votes, faces)), -len(faces)))
        person, *others = sorted(clearest, key=votes, reverse=True)
        if others and votes(others[0]) == votes(person):
            raise MyopiaError(
                f"Reference {self.names[found.index(clearest)]} shows {len(clearest)} faces, and nothing says which is "
                "the person. Add a reference that shows them alone."
            )
        return [max(faces, key=lambda each: self._cosine(each, person), default=None) for faces in found]

    def _unusable(self, face: Sighting | None, trained_on: Sequence[Sighting]) -> str | None:
        if face is None:
            return "no face"
        return "a training photo" if any(self._cosine(face, each) > SAME_PICTURE for each in trained_on) else None

    def _usable(self) -> dict[int, Sighting]:
        return {index: face for index, face in enumerate(self.faces) if face and not self.left_out[index]}

    def _leave_out_other_people(self) -> None:
        usable = self._usable()
        if not usable:
            raise MyopiaError(f"No reference can be used. {' '.join(self.notes)} Give other photos of the person.")
        indices = np.array(list(usable))
        embeddings = np.stack([each.embedding(self.model.encoder) for each in usable.values()])
        count, groups = connected_components(embeddings @ embeddings.T > SAME_PERSON)
        main = groups == np.bincount(groups).argmax()
        if 2 * main.sum() <= len(main):
            people = (", ".join(self.names[index] for index in indices[groups == group]) for group in range(count))
            raise MyopiaError(f"The references show different people ({'; '.join(people)}). Keep one person's.")
        for index in indices[~main]:
            self.left_out[index] = "another person"

    @property
    def notes(self) -> list[str]:
        reasons = zip(self.names, self.left_out, strict=True)
        return [f"Reference {name} was left out: {why}." for name, why in reasons if why]

    def known_to(self, encoder: Encoder) -> Identity:
        return Identity(encoder, self._usable().values())

    def among(self, faces: Sequence[Sighting]) -> Sighting | None:
        """Returns the person's face, if it is one of these."""
        best = max(faces, key=self._identity.likeness, default=None)
        return best if best and self._identity.likeness(best) > SAME_PERSON else None

    def surely_is(self, face: Sighting) -> bool:
        return self._identity.likeness(face) >= self.model.encoder.threshold

    def candidates_in(self, image: Tensor) -> list[Sighting]:
        """Returns the faces that could be the person. It searches thoroughly unless a first look finds them."""
        rgb = visible_array(image)
        prominent = [Sighting(rgb, face) for face in self.model.detector.prominent_faces(rgb)]
        if any(self.surely_is(each) and abs(each.face.tilt) < UPRIGHT for each in prominent):
            return prominent
        return [Sighting(rgb, face) for face in self.model.detector.all_faces(rgb)] or prominent

    def score(self, images: Sequence[Tensor], callback: Callback = silent) -> Score:
        if not images:
            raise MyopiaError("There are no images to score.")
        matches = []
        for image in images:
            matches.append(self._identity.match(self.candidates_in(image)))
            callback(Progress(len(matches) / len(images)))
        return Score(matches)
