"""A cloaked photo, and what there is to say about it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import cv2
import numpy as np
from torch import Tensor

from ..faces.face import Face
from ..imaging.tensors import Size, Window, pixels_in, size_of, to_array, to_floats

CLOAKED = "cloaked"
NOISE_ONLY = "noise only"  # The user chose to do without the face layer.
WEAKLY_CLOAKED = "weakly cloaked"
NOT_CLOAKED = "not cloaked"
TO_CLOAK = "to be cloaked"  # Only in a list of faces that is made before cloaking.


@dataclass(frozen=True)
class Problem:
    """Why a photo is not ready to post, and what to do about it."""

    reason: str
    next_step: str

    def __str__(self) -> str:
        return f"{self.reason} {self.next_step}"


@dataclass(frozen=True)
class Reading:
    """What one encoder makes of a cloaked face."""

    encoder: str
    likeness: float  # The cosine to the face as it was: the worse of the saved file and an upload of it.
    fooled: bool  # The likeness is as low as the preset promises.


@dataclass(frozen=True)
class FaceStatus:
    """What became of a face, or of an area in which none was located."""

    number: int
    kind: str  # "face" or "area"
    box: tuple[int, int, int, int]  # Left, top, right and bottom, in pixels.
    status: str
    reason: str | None = None
    next_step: str | None = None  # Only a face that keeps its photo from being posted has one.
    working_size: tuple[int, int] | None = None  # Width and height.
    visibility: float | None = None
    likeness: float | None = None  # The first reading's.
    match: float | None = None  # The highest cosine to a reference.
    landmarks: list[list[float]] | None = None
    readings: list[Reading] = field(default_factory=list)

    @classmethod
    def of_face(cls, number: int, face: Face, status: str, **details: Any) -> "FaceStatus":
        box = corners(pixels_in(face.box, face.picture))
        return cls(number, "face", box, status, landmarks=face.points.round(2).tolist(), **details)

    def as_face(self, picture: Size) -> Face:
        box = np.reshape(self.box, (2, 2)) / picture[::-1]
        return Face(tuple(box.flatten().tolist()), np.array(self.landmarks) / picture[::-1], picture)

    @property
    def name(self) -> str:
        return f"{self.kind.capitalize()} {self.number}"

    def __str__(self) -> str:
        text = f"{self.name}: {self.status}"
        if self.reason:
            text += f" ({self.reason})"
        if self.readings:
            text += ", likeness left " + " and ".join(
                f"{each.likeness:.2f} for {each.encoder}" for each in self.readings
            )
        if self.match is not None:
            text += f", match to the references {self.match:.2f}"
        return f"{text}."


def corners(window: Window) -> tuple[int, int, int, int]:
    rows, columns = window
    return columns.start, rows.start, columns.stop, rows.stop


@dataclass(frozen=True)
class CloakReport:
    width: int
    height: int
    faces: list[FaceStatus] = field(default_factory=list)
    photo_problems: list[Problem] = field(default_factory=list)  # Those that belong to no one face.
    passed_through: bool = False  # The person is not in it, and the user asked for such photos as they are.
    steps: int = 0  # For each head, as are the surrogate's.
    surrogate_steps: int = 0
    rms: float = 0.0  # In grey levels, as is the peak.
    peak: int = 0
    changed: float = 0.0  # The share of pixels that differ.
    seconds: float = 0.0
    mark: int | None = None  # The id that was read back from the file.
    marked_only: bool = False  # The user asked for a mark and for no cloak.

    @property
    def problems(self) -> list[Problem]:
        weak = (each for each in self.faces if each.next_step)
        of_faces = [Problem(f"{each.name} is {each.status}: {each.reason}.", each.next_step or "") for each in weak]
        return [*self.photo_problems, *of_faces]

    @property
    def ready(self) -> bool:
        """Says whether every face that the user meant is cloaked to what the preset promises."""
        return not self.problems

    @property
    def has_face_layer(self) -> bool:
        return any(each.kind == "face" and each.status in (CLOAKED, WEAKLY_CLOAKED) for each in self.faces)

    @property
    def best_match(self) -> float | None:
        return max((each.match for each in self.faces if each.match is not None), default=None)

    @property
    def label(self) -> str:
        if not self.ready:
            return "for review"
        if self.marked_only:
            return "marked, with no cloak added"
        if self.passed_through:
            return "passed through, not cloaked"
        return "ready, noise only" if any(each.status == NOISE_ONLY for each in self.faces) else "ready"

    def with_problem(self, problem: Problem) -> "CloakReport":
        return replace(self, photo_problems=[*self.photo_problems, problem])

    def with_change(self, before: Tensor, after: Tensor) -> "CloakReport":
        """Measures how far the cloak moved the photo's levels."""
        height, width = size_of(before)
        change = cv2.absdiff(to_array(before), to_array(after))
        unchanged = cv2.countNonZero(cv2.inRange(change, (0, 0, 0), (0, 0, 0)))
        rms = cv2.norm(change) / change.size**0.5
        return replace(self, rms=rms, peak=int(change.max()), changed=1 - unchanged / (height * width))

    @classmethod
    def from_dict(cls, facts: dict[str, Any]) -> "CloakReport":
        """Reverses `dataclasses.asdict`."""
        faces = [
            FaceStatus(**face | {"readings": [Reading(**each) for each in face["readings"]]}) for face in facts["faces"]
        ]
        problems = [Problem(**each) for each in facts["photo_problems"]]
        return replace(cls(**facts), faces=faces, photo_problems=problems)

    def as_json(self) -> dict[str, Any]:
        facts = asdict(self)
        del facts["photo_problems"]
        problems = [asdict(each) for each in self.problems]
        return {"ready": self.ready, "problems": problems, "best_match": self.best_match, **facts}

    def lines(self) -> Sequence[str]:
        """Lists the problems, then the faces that have a cloak, the other faces, and the mark."""
        faces = sorted((each for each in self.faces if not each.next_step), key=lambda each: not each.working_size)
        mark = [] if self.mark is None else [f"The mark reads back as id {self.mark}."]
        return [*map(str, self.problems), *map(str, faces), *mark]

    def __str__(self) -> str:
        return "\n  ".join([f"{self.label}.", *self.lines()])


@dataclass(frozen=True)
class Cloaked:
    levels: Tensor  # At the photo's size, with its alpha.
    original: Tensor  # The photo's `visible_levels`.
    report: CloakReport

    @property
    def image(self) -> Tensor:
        return to_floats(self.levels)

    @property
    def cloak(self) -> Tensor:
        return (self.levels[:3].short() - self.original) / 255
