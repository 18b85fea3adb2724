"""What hosts let people set about a job. This module does not import torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..options import MARK_ID, Options, option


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
    candidates: int = option(
        0, "Also show this many ways to retouch each face, to pick from. Each takes time.", 2, 8, automatic=True
    )
    id: int = option(0, f"{MARK_ID.help} It needs a key.", MARK_ID.low, MARK_ID.high)


@dataclass(frozen=True, kw_only=True)
class TypedChoices:
    """Each text is PHOTO:NUMBERS, PHOTO:X,Y for `add`, or PHOTO:FACE=CANDIDATE for `pick`.

    With only one photo, its name can be left out.
    """

    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    add: Sequence[str] = ()
    pick: Sequence[str] = ()
    masks: Sequence[Path] = ()


CHOICE_HELP = {
    "include": "Cloak these faces, whatever the references or the mask say, as in party.jpg:1,3.",
    "exclude": "Leave these faces as they are, as in party.jpg:2.",
    "add": "Cloak a face that was missed too, by its x and y in pixels, as in party.jpg:640,410.",
    "pick": "Give a face another of its candidates than the first, as in party.jpg:2=3 for face 2.",
    "mask": "White over the faces to cloak, for all photos or named after one. Over a missed face only, it adds that.",
}


@dataclass(frozen=True, kw_only=True)
class ModelChoice:
    """The diffusion models that a job loads for itself. With no `model` it uses the built-in prior."""

    model: str | None = None
    config: str | None = None
    vae: str | None = None  # In place of the model's, or of the prior's.
    device: str = "auto"
    precision: str = "auto"
    other_models: Sequence[str] = field(default_factory=tuple)
    other_vaes: Sequence[str] = field(default_factory=tuple)
    vision_encoders: Sequence[str] = field(default_factory=tuple)


@dataclass(frozen=True, kw_only=True)
class CheckSettings(Options):
    """Saved workflows hold these by position: add new ones at the end."""

    clean_share: float = option(
        0.0, "Also train on a mix in which this share of the photos is clean, as if found elsewhere. 0 is off.", 0, 0.9
    )
    whole_photos: bool = option(False, "Train on the photos as they are, where an attacker would crop to the head.")
    anyway: bool = option(
        False, "Train even when too few samples, or the lack of an independent recogniser, rule out 'protected'."
    )
