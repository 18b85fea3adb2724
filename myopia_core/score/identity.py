"""How much pictures look like one person: the paper's ISM and FDFR."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from ..errors import MyopiaError
from ..faces.model import FaceModel
from ..progress import Callback, Progress, silent
from .faces import ScoredFace, largest_face
from .intervals import Interval, mean_interval

SAME_PERSON = 0.2  # two references less alike than this are not linked
SAME_PICTURE = 0.9  # a reference more alike than this to a training photo is a copy of it


@dataclass(frozen=True)
class Score:
    """For each picture, its largest face and that face's cosine to the person; None where there is no face."""

    faces: list[ScoredFace | None]
    similarities: list[float | None]

    @property
    def found(self) -> list[float]:
        return [each for each in self.similarities if each is not None]

    @property
    def ism(self) -> float | None:
        """The mean over the pictures with a face. With no face at all it is undefined, not 0."""
        return float(np.mean(self.found)) if self.found else None

    @property
    def interval(self) -> Interval | None:
        return mean_interval(np.array(self.found))

    @property
    def fdfr(self) -> float:
        return 1 - len(self.found) / len(self.faces)

    @property
    def matches(self) -> NDArray:
        """What a verdict rests on: a picture without a face counts as a stranger's, whose cosine is about 0."""
        return np.array([each or 0.0 for each in self.similarities])

    @property
    def captions(self) -> list[str]:
        return [
            f"{similarity:.2f}{face.note}" if face else "no face"
            for face, similarity in zip(self.faces, self.similarities, strict=True)
        ]

    def as_dict(self) -> dict[str, Any]:
        images = [
            {"similarity": similarity, "faces": face.among if face else 0}
            for face, similarity in zip(self.faces, self.similarities, strict=True)
        ]
        return {"ism": self.ism, "ism_interval": self.interval, "fdfr": self.fdfr, "images": images}

    def __str__(self) -> str:
        ism = "undefined" if self.ism is None else f"{self.ism:.2f}"
        interval = f" (95%: {self.interval})" if self.interval else ""
        return f"ISM {ism}{interval}, FDFR {self.fdfr:.2f}, n = {len(self.faces)}"


class Person:
    """The mean embedding of the references that show one person and were not trained on.

    `left_out` says, for each reference, why it was not used, or holds None.
    """

    def __init__(self, model: FaceModel, references: Sequence[Tensor], trained_on: Sequence[Tensor] = ()) -> None:
        self.model, self.references = model, references
        self.faces = [largest_face(model, each) for each in references]
        self.left_out: list[str | None] = [None if face else "no face" for face in self.faces]
        trained_faces = (largest_face(model, each) for each in trained_on)
        trained = [face.embedding for face in trained_faces if face]
        usable = {}
        for index, face in enumerate(self.faces):
            if face and any(face.embedding @ each > SAME_PICTURE for each in trained):
                self.left_out[index] = "a training photo"
            elif face:
                usable[index] = face.embedding
        if not usable:
            raise MyopiaError(f"No reference can be used. {' '.join(self.notes)} Give other photos of the person.")
        indices, embeddings = np.array(list(usable)), np.stack(list(usable.values()))
        count, groups = connected_components(embeddings @ embeddings.T > SAME_PERSON)
        main = groups == np.bincount(groups).argmax()
        if 2 * main.sum() <= len(main):
            listing = "; ".join(", ".join(map(str, indices[groups == group] + 1)) for group in range(count))
            raise MyopiaError(f"The references show different people (by number: {listing}). Keep one person's.")
        for index in indices[~main]:
            self.left_out[index] = "another person"
        mean = embeddings[main].mean(0)
        self._embedding = mean / np.linalg.norm(mean)

    @property
    def notes(self) -> list[str]:
        return [f"Reference {index + 1} was left out: {why}." for index, why in enumerate(self.left_out) if why]

    def score(self, images: Sequence[Tensor], callback: Callback = silent) -> Score:
        if not images:
            raise MyopiaError("There are no images to score.")
        faces = []
        for image in images:
            faces.append(largest_face(self.model, image))
            callback(Progress(len(faces) / len(images)))
        return Score(faces, [float(face.embedding @ self._embedding) if face else None for face in faces])
