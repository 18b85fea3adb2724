"""Which recognisers can vouch for a cloak: those that are no kin of any that it was optimised against."""

from collections.abc import Sequence
from dataclasses import replace

from ..faces.kinship import Traits
from ..faces.model import FaceModel
from ..report.evidence import Appearance
from ..report.findings import Finding, Recogniser
from ..score.identity import Person
from .receipts import Receipts
from .records import cloaked_against, traits_of
from .sources import Source

UNTOUCHED = 0.8  # Photos that keep this share of their likeness were not optimised against the recogniser.
PRESUMED = "nothing says what the cloak was optimised against, and it may have been this"


def recognisers_of(
    models: Sequence[FaceModel],
    optimised_against: FaceModel | None,
    cloaked: Sequence[Source],
    person: Person | None,
    appearances: Sequence[Appearance],
    receipts: Receipts,
) -> list[Recogniser]:
    """Returns each encoder of the models once, with any tie that it has to the cloak.

    What the cloak used is what our records say and what the user says. If neither settles it, it is presumed to be the
    first model and Protect's default families, but for any encoder that the photos do not fool.
    """
    records = [cloaked_against(each.values(), receipts) for each in cloaked]
    used = [traits for record in records for traits in record or ()]
    if optimised_against:
        used += [traits_of(each, receipts) for each in optimised_against.encoders]
    settled = optimised_against or (records and None not in records)
    first = [traits_of(each, receipts) for each in models[0].encoders]

    recognisers = []
    for encoder in models[0].with_encoders(each for model in models for each in model.encoders).encoders:
        traits = traits_of(encoder, receipts)
        recogniser = Recogniser(encoder, _tie(traits, used))
        suspect = not settled and recogniser.independent and (recogniser.read_by_tools or _tie(traits, first))
        if suspect and not _is_untouched(recogniser, person, appearances):
            recogniser = replace(recogniser, tie=PRESUMED)
        recognisers.append(recogniser)
    return recognisers


def _tie(traits: Traits, used: Sequence[Traits]) -> str | None:
    if traits in used:
        return "the cloak was optimised against it"
    kinship = next(filter(None, map(traits.kinship, used)), None)
    return kinship and f"{kinship}, which the cloak was optimised against"


def _is_untouched(recogniser: Recogniser, person: Person | None, appearances: Sequence[Appearance]) -> bool:
    if not appearances:
        return False
    photos = Finding.of(recogniser, person, appearances, {}).photos
    return bool((photos["cloaked"].matches > UNTOUCHED * photos["clean"].matches).all())
