"""Whom to cloak: every face, unless references, a mask or a choice by number say otherwise."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from numpy.typing import NDArray
from torch import Tensor

from ..errors import MyopiaError
from ..faces.face import Face
from ..faces.model import FaceModel
from ..imaging.tensors import Size, pixels_in, rgb_array, size_of, visible_levels
from ..progress import Callback, silent
from .heads import SMALLEST_FACE, Head, patches, region_of
from .result import Problem

LOOKALIKE = 0.2  # A face that is more like a reference than this is cloaked, which errs towards a lookalike.
STRANGER = 0.14  # Below this, it is surely someone else.
COVERED = 0.25  # A mask chooses a face when it covers this share of it.

EXCLUDED = "you left it out"
OUTSIDE = "outside the mask"
TOO_SMALL = f"under {SMALLEST_FACE} pixels, too small to learn from"
SOMEONE_ELSE = "not the person in the references"


@dataclass(frozen=True)
class FaceChoice:
    """What a person says about one photo. Faces are numbered from the left, and added ones come after the rest."""

    include: tuple[int, ...] = ()
    exclude: tuple[int, ...] = ()
    add: tuple[tuple[float, float], ...] = ()  # The x and y of each face that was missed, in pixels.
    pick: tuple[tuple[int, int], ...] = ()  # A face's number, and that of the candidate that it is to get.


@dataclass(frozen=True)
class Reference:
    """A face in a reference photo."""

    face: Face
    embeddings: list[NDArray]  # One for each encoder.

    @property
    def embedding(self) -> NDArray:
        return self.embeddings[0]


@dataclass(frozen=True)
class Subject:
    """A face in the photo, with the decision on it."""

    number: int
    face: Face
    embedding: NDArray
    match: float | None  # Its highest cosine to a reference.
    skipped: str | None  # The reason to leave it as it is.
    region: NDArray | None  # The mask that its cloak stays inside.
    candidate: int = 1


@dataclass(frozen=True)
class Survey:
    subjects: list[Subject] = field(default_factory=list)
    areas: list[Head] = field(default_factory=list)  # Painted heads in which no face could be located.
    region: NDArray | None = None
    problems: list[Problem] = field(default_factory=list)
    absent: bool = False  # There are references, and nothing suggests that the person is in this photo.


class FaceChooser:
    """`reference_face` says which face is meant, counted from the left, if no reference shows the person alone."""

    def __init__(self, model: FaceModel | None, references: Sequence[Tensor] = (), reference_face: int = 0) -> None:
        self._model = model
        #: The person's face in each reference. Without a face model there are none.
        self.references: list[Reference] = []
        if model and references:
            self.references = _the_person([self._reference_faces(model, each) for each in references], reference_face)

    @staticmethod
    def _reference_faces(model: FaceModel, photo: Tensor) -> list[Reference]:
        rgb = rgb_array(visible_levels(photo))
        faces = model.detector.all_faces(rgb)
        return [Reference(face, [each.embed(rgb, face) for each in model.encoders]) for face in faces]

    def survey(
        self,
        photo: Tensor,
        choice: FaceChoice = FaceChoice(),
        mask: Tensor | None = None,
        size: Size | None = None,
        callback: Callback = silent,
    ) -> Survey:
        """Finds and numbers the faces, and places them in a copy of the photo that has `size`.

        A mask that covers found faces chooses them. One that covers none of them only adds what it covers.
        """
        size = size or size_of(photo)
        region = region_of(mask, size)
        painted_heads = region is not None and region.mean() < 0.5
        if not self._model:
            if choice != FaceChoice():
                raise MyopiaError("Faces can be chosen by number or place only with a face model.")
            return Survey(areas=patches(region, []) if region is not None and painted_heads else [], region=region)

        rgb = rgb_array(visible_levels(photo))
        found = [replace(face, picture=size) for face in self._model.detector.all_faces(rgb, callback)]
        covered = [face for face in found if region is not None and _is_covered(face, region)]
        areas = patches(region, covered) if region is not None and painted_heads else []
        faces, added, areas, problems = self._with_added(rgb, found, choice, areas, size)
        named = (*choice.include, *choice.exclude, *dict(choice.pick))
        if unknown := [number for number in named if not 1 <= number <= len(faces)]:
            raise MyopiaError(f"There is no face {unknown[0]} to choose: this photo has {len(faces)}.")

        subjects = []
        for number, face in enumerate(faces, 1):
            embedding = self._model.encoder.embed(rgb, replace(face, picture=rgb.shape[:2]))
            match = max((float(each.embedding @ embedding) for each in self.references), default=None)
            skipped = None
            if number in choice.exclude:
                skipped = EXCLUDED
            elif number in choice.include or face in added:
                pass
            elif covered and face not in covered:
                skipped = OUTSIDE
            elif face.side < SMALLEST_FACE:
                skipped = TOO_SMALL
            elif match is not None and match <= LOOKALIKE:
                skipped = SOMEONE_ELSE
            inside = region if face in covered else None
            subjects.append(Subject(number, face, embedding, match, skipped, inside, dict(choice.pick).get(number, 1)))
        doubts = [] if choice.include or any(face in found for face in added) else self._doubts(subjects)
        absent = bool(self.references) and not (doubts or problems or areas) and all(each.skipped for each in subjects)
        return Survey(subjects, areas, region, problems + doubts, absent)

    def _with_added(
        self, rgb: NDArray, found: list[Face], choice: FaceChoice, areas: list[Head], size: Size
    ) -> tuple[list[Face], list[Face], list[Head], list[Problem]]:
        """Looks for a face at each added point and in each painted area. It may be one that was already found.

        Returns all the faces, those that were pointed at, the areas that remain without one, and any problems.
        """
        assert self._model is not None
        faces, faceless, problems = list(found), [], []
        added: list[Face] = []
        height, width = rgb.shape[:2]

        def add(x: float, y: float) -> bool:
            assert self._model is not None
            face = self._model.detector.face_at(rgb, x, y)
            if face is None:
                return False
            known = next((each for each in faces if face.is_at(each)), None)
            if known is None:
                known = replace(face, picture=size)
                faces.append(known)
            added.append(known)
            return True

        for x, y in choice.add:
            if not (0 <= x < width and 0 <= y < height):
                raise MyopiaError(f"The point {x:.0f}, {y:.0f} is outside this photo of {width} x {height} pixels.")
            if not add(x, y):
                reason = f"No face could be located at {x:.0f}, {y:.0f}, where you added one."
                problems.append(Problem(reason, "Add it again at the tip of the nose, or crop it out."))
        for area in areas:
            rows, columns = area.window
            x, y = (columns.start + columns.stop) / 2, (rows.start + rows.stop) / 2
            if not add(x * width / size[1], y * height / size[0]):
                faceless.append(area)
        return faces, added, faceless, problems

    def _doubts(self, subjects: Sequence[Subject]) -> list[Problem]:
        """Names the faces that may be the person, when no other face surely is."""
        assert self._model is not None
        if any((each.match or 0) >= self._model.encoder.threshold for each in subjects):
            return []
        return [
            Problem(
                f"Not sure whether face {each.number} is the person: it matches the references by {each.match:.2f}.",
                "Include or exclude it, or add a reference that is more like this photo.",
            )
            for each in subjects
            if each.skipped == SOMEONE_ELSE and (each.match or 0) > STRANGER
        ]


def _is_covered(face: Face, region: NDArray) -> bool:
    return bool(region[pixels_in(face.box, face.picture)].mean() >= COVERED)


def _the_person(references: list[list[Reference]], reference_face: int) -> list[Reference]:
    """Picks one face in each reference. In a group photo it is the one that the other references show."""
    for number, faces in enumerate(references, 1):
        if not faces:
            raise MyopiaError(f"There is no face in reference {number}, so it cannot say whom to cloak.")
    picked = {index: faces[0] for index, faces in enumerate(references) if len(faces) == 1}
    for index, faces in enumerate(references):
        if index in picked:
            continue
        matches = [max((face.embedding @ each.embedding for each in picked.values()), default=0) for face in faces]
        if max(matches) > LOOKALIKE:
            picked[index] = faces[matches.index(max(matches))]
        elif 1 <= reference_face <= len(faces):
            picked[index] = faces[reference_face - 1]
            reference_face = 0
        else:
            raise MyopiaError(
                f"Reference {index + 1} shows {len(faces)} faces. Which is the person? Set reference face to a number "
                f"from 1 to {len(faces)}, counted from the left, or add a photo of them alone."
            )
    return [picked[index] for index in range(len(references))]
