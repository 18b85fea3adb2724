"""What was done to a photo here. A photo is known by its pixels, so it may be renamed or pass through other nodes."""

from collections.abc import Sequence
from dataclasses import asdict

from torch import Tensor

from ..faces.encoder import Encoder
from ..faces.kinship import Traits
from ..imaging.tensors import visible_levels
from .receipts import Receipts

CLOAKED, LAUNDERED, TRAITS = "cloaked against", "laundered", "an encoder's traits"


def traits_of(encoder: Encoder, receipts: Receipts) -> Traits:
    """An encoder's behaviour is measured once."""
    if facts := receipts.find(TRAITS, encoder.fingerprint):
        return Traits(encoder.name, encoder.family, facts["behaviour"])
    traits = Traits.of(encoder)
    receipts.note(asdict(traits), TRAITS, encoder.fingerprint)
    return traits


def note_cloak(photo: Tensor, encoders: Sequence[Encoder], receipts: Receipts) -> None:
    facts = {"encoders": [asdict(traits_of(each, receipts)) for each in encoders]}
    receipts.note(facts, CLOAKED, visible_levels(photo))


def cloaked_against(photo: Tensor, receipts: Receipts) -> list[Traits] | None:
    """Returns the encoders that the photo's cloak was optimised against, or None if it is not on record."""
    facts = receipts.find(CLOAKED, visible_levels(photo))
    return [Traits(**each) for each in facts["encoders"]] if facts else None


def note_laundering(photo: Tensor, laundering: str, receipts: Receipts) -> None:
    receipts.note({"laundering": laundering}, LAUNDERED, visible_levels(photo))


def laundering_of(photos: Sequence[Tensor], receipts: Receipts) -> str | None:
    found = (receipts.find(LAUNDERED, visible_levels(each)) for each in photos)
    return "; ".join(dict.fromkeys(each["laundering"] for each in found if each)) or None
