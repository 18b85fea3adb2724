"""A cloaked photo, and what there is to say about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
from torch import Tensor

from ..faces.arcface import ArcFace
from ..faces.face import Face
from ..imaging.tensors import Size, Window, pixels_in, size_of, to_array, to_floats
from .heads import Head

STRETCH_LIMIT = 2


def _corners(window: Window) -> tuple[int, int, int, int]:
    rows, columns = window
    return columns.start, rows.start, columns.stop, rows.stop


@dataclass(frozen=True)
class FaceStatus:
    """What became of a face, or of an area in which none was located. `box` is left, top, right, bottom, in pixels."""

    kind: str
    box: tuple[int, int, int, int]
    status: str
    reason: str | None = None
    working_size: tuple[int, int] | None = None  # width, height
    visibility: float | None = None
    likeness: float | None = None  # to the face as it was

    @classmethod
    def skipped(cls, face: Face, reason: str) -> "FaceStatus":
        return cls("face", _corners(pixels_in(face.box, face.picture)), "not cloaked", reason)

    @classmethod
    def cloaked(cls, head: Head, working: Size, visibility: float, likeness: float | None) -> "FaceStatus":
        stretch, warning = (head.size[0] * head.size[1] / (working[0] * working[1])) ** 0.5, None
        if likeness is not None and likeness >= ArcFace.threshold:
            warning = "a recogniser still knows this face"
        elif not head.face:
            warning = "no face was located, so there is no identity term: the cloak is weak, and an upload may undo it"
            if stretch > STRETCH_LIMIT:
                warning += f". It is stretched {stretch:.1f} times, and does not protect a face that is cropped out"
        kind, window = ("face", pixels_in(head.face.box, head.face.picture)) if head.face else ("area", head.window)
        status = "weakly cloaked" if warning else "cloaked"
        return cls(kind, _corners(window), status, warning, working[::-1], visibility, likeness)

    def __str__(self) -> str:
        left, top, right, bottom = self.box
        text = f"The {self.kind} of {right - left} x {bottom - top} at {left}, {top}: "
        text += self.status if self.status == "cloaked" else f"{self.status.upper()} ({self.reason})"
        if self.working_size:
            text += f", worked at {self.working_size[0]} x {self.working_size[1]}, visibility {self.visibility:.1f}"
        return text + ("." if self.likeness is None else f", likeness left {self.likeness:.2f}.")


@dataclass(frozen=True)
class CloakReport:
    """`rms` and `peak` are in grey levels, and `changed` is the share of pixels that differ. Steps are per head."""

    width: int
    height: int
    steps: int
    surrogate_steps: int
    rms: float
    peak: int
    changed: float
    seconds: float
    faces: list[FaceStatus]  # from left to right

    @classmethod
    def measure(
        cls,
        before: Tensor,
        after: Tensor,
        faces: Sequence[FaceStatus],
        steps: int,
        surrogate_steps: int,
        seconds: float,
    ) -> "CloakReport":
        (height, width), change = size_of(before), cv2.absdiff(to_array(before), to_array(after))
        rms, peak = cv2.norm(change) / change.size**0.5, int(change.max())
        changed = 1 - cv2.countNonZero(cv2.inRange(change, (0, 0, 0), (0, 0, 0))) / (height * width)
        ordered = sorted(faces, key=lambda each: each.box)
        return cls(width, height, steps, surrogate_steps, rms, peak, changed, seconds, ordered)

    @classmethod
    def from_dict(cls, facts: dict[str, Any]) -> "CloakReport":
        return replace(cls(**facts), faces=[FaceStatus(**each) for each in facts["faces"]])

    def __str__(self) -> str:
        return (
            f"{self.width} x {self.height}. "
            f"{self.steps} steps and {self.surrogate_steps} surrogate steps in {self.seconds:.0f} s. "
            f"{self.changed:.0%} of pixels changed: RMS {self.rms:.1f} grey levels, peak {self.peak}."
        ) + "".join(f"\n  {face}" for face in self.faces)


@dataclass(frozen=True)
class Cloaked:
    levels: Tensor  # at the photo's size, with its alpha
    original: Tensor  # the photo's `visible_levels`
    report: CloakReport

    @property
    def image(self) -> Tensor:
        return to_floats(self.levels)

    @property
    def cloak(self) -> Tensor:
        return (self.levels[:3].short() - self.original) / 255
