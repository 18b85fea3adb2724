"""What hosts let people set about a job. This module does not import torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..options import Options, option


@dataclass(frozen=True, kw_only=True)
class AlbumSettings(Options):
    """Saved workflows hold these by position: add new ones at the end."""

    long_edge: int = option(
        0, "Shrink larger photos to this many pixels before cloaking. 0 keeps their size.", 256, 16384, automatic=True
    )
    pass_through: bool = option(
        False, "With references: export the photos that the person is not in, uncloaked and with no metadata."
    )
    reference_face: int = option(
        0, "Which face in a reference with several is the person, counted from the left.", 1, 999, automatic=True
    )


@dataclass(frozen=True, kw_only=True)
class TypedChoices:
    """Each text is PHOTO:NUMBERS, or PHOTO:X,Y for `add`. With only one photo, its name can be left out."""

    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    add: Sequence[str] = ()
    masks: Sequence[Path] = ()


CHOICE_HELP = {
    "include": "Cloak these faces, whatever the references or the mask say, as in party.jpg:1,3.",
    "exclude": "Leave these faces as they are, as in party.jpg:2.",
    "add": "Cloak a face that was missed too, by its x and y in pixels, as in party.jpg:640,410.",
    "mask": "White over the faces to cloak, for all photos or named after one. Over a missed face only, it adds that.",
}


@dataclass(frozen=True, kw_only=True)
class ModelChoice:
    """The diffusion models that a job loads for itself. With no `model` it uses the built-in prior."""

    model: str | None = None
    config: str | Mapping[str, str] | None = None
    device: str = "auto"
    precision: str = "auto"
    other_models: Sequence[str] = field(default_factory=tuple)
    other_vaes: Sequence[str] = field(default_factory=tuple)
