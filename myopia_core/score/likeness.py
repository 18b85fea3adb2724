"""How much faces look like one person: the paper's ISM and FDFR."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..faces.encoder import Encoder
from ..imaging.tensors import Box
from .faces import Sighting
from .intervals import Interval, mean_interval


@dataclass(frozen=True)
class Match:
    """The face in a picture that is most like the person."""

    box: Box
    similarity: float
    among: int  # The number of faces that were compared.

    def __str__(self) -> str:
        return f"{self.similarity:.2f}" + (f", best of {self.among}" if self.among > 1 else "")


class Identity:
    """A person as one encoder knows them: the direction of the mean of these faces."""

    def __init__(self, encoder: Encoder, faces: Iterable[Sighting]) -> None:
        self.encoder = encoder
        mean = np.mean([each.embedding(encoder) for each in faces], 0)
        self._embedding = mean / np.linalg.norm(mean)

    def likeness(self, face: Sighting) -> float:
        return float(face.embedding(self.encoder) @ self._embedding)

    def match(self, faces: Sequence[Sighting]) -> Match | None:
        if not faces:
            return None
        best = max(faces, key=self.likeness)
        others = sum(not each.face.is_at(best.face) for each in faces)
        return Match(best.face.box, self.likeness(best), 1 + others)

    def score(self, pictures: Iterable[Sequence[Sighting]]) -> "Score":
        """Takes the faces of each picture."""
        return Score([self.match(faces) for faces in pictures])


@dataclass(frozen=True)
class Score:
    """For each picture, the face that is most like the person and its cosine to them, or None if it has no face."""

    faces: list[Match | None]

    @property
    def similarities(self) -> list[float | None]:
        return [each.similarity if each else None for each in self.faces]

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
        return [str(each or "no face") for each in self.faces]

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
