"""What each recogniser makes of the evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from ..faces.encoder import Encoder
from ..faces.packs import FAMILIES
from ..score.faces import Sighting
from ..score.identity import Person
from ..score.likeness import Identity, Score
from .evidence import BASELINES, Appearance
from .verdict import INCONCLUSIVE, NOT_PROTECTED, Judgement, judge

#: A face that keeps this share of its likeness is recognised, even if its clean photo is a poor match too.
STILL_KNOWN = 0.6
ADD_BASELINE = "Add a run on clean photos that were laundered the same way."


@dataclass(frozen=True)
class Recogniser:
    """`tie` says why the encoder is not independent of the cloak, and is None if it is."""

    encoder: Encoder
    tie: str | None = None

    @property
    def name(self) -> str:
        return self.encoder.name

    @property
    def independent(self) -> bool:
        return self.tie is None

    @property
    def read_by_tools(self) -> bool:
        """Says whether it is of a family that face-swap and one-photo tools read."""
        return self.encoder.family in FAMILIES

    def __str__(self) -> str:
        return f"'{self.name}'" + (f" (not independent: {self.tie})" if self.tie else " (independent of the cloak)")


@dataclass(frozen=True)
class Finding:
    recogniser: Recogniser
    photos: dict[str, Score]  # By view, with one entry for each appearance.
    runs: dict[str, Score]  # Each run's likeness to the person.
    posted: dict[str, Score]  # Each run's likeness to the photos that it was trained on, before any laundering.

    @classmethod
    def of(
        cls,
        recogniser: Recogniser,
        person: Person | None,
        appearances: Sequence[Appearance],
        samples: Mapping[str, Sequence[Sequence[Sighting]]],
    ) -> "Finding":
        """`samples` has the faces in each sample of each run. With no `person`, each face is compared with itself."""
        encoder = recogniser.encoder
        known = person.known_to(encoder) if person else None
        identities = [known or Identity(encoder, each.views["clean"]) for each in appearances]
        photos = {
            view: Score([who.match(each.views[view]) for who, each in zip(identities, appearances, strict=True)])
            for view in (appearances[0].views if appearances else ())
        }
        runs = {name: known.score(faces) for name, faces in samples.items() if known}
        posted = {}
        for name in (each for each in runs if appearances and each != "untrained"):
            view = "cloaked" if name in BASELINES else "clean"
            posted[name] = Identity(encoder, [each.first(view) for each in appearances]).score(samples[name])
        return cls(recogniser, photos, runs, posted)

    @cached_property
    def judgements(self) -> dict[str, Judgement]:
        return _judgements(self.runs)

    @cached_property
    def posted_judgements(self) -> dict[str, Judgement]:
        return _judgements(self.posted)

    def likeness(self, appearance: int) -> float:
        """Returns a cloaked face's likeness: the worse of as it is and after an upload."""
        return float(max(self.photos[view].matches[appearance] for view in ("cloaked", "cloaked_upload")))

    def recognises(self, appearance: int) -> bool:
        enough = min(self.recogniser.encoder.threshold, STILL_KNOWN * self.photos["clean"].matches[appearance])
        return bool(self.likeness(appearance) >= enough)

    def as_dict(self) -> dict[str, Any]:
        return {
            "name": self.recogniser.name,
            "independent": self.recogniser.independent,
            "tie": self.recogniser.tie,
            "judgements": {name: asdict(each) for name, each in self.judgements.items()},
            "posted_judgements": {name: asdict(each) for name, each in self.posted_judgements.items()},
            "runs": {name: score.as_dict() for name, score in self.runs.items()},
            "posted": {name: score.as_dict() for name, score in self.posted.items()},
            "photos": {name: score.as_dict() for name, score in self.photos.items()},
        }


def _judgements(scores: Mapping[str, Score]) -> dict[str, Judgement]:
    """Without its own baseline a run can still show that the cloak failed, but not that it worked."""
    matches = {name: score.matches for name, score in scores.items()}
    judgements = {}
    for name in (each for each in BASELINES if each in matches):
        has_baseline = BASELINES[name] in matches
        baseline = matches[BASELINES[name] if has_baseline else "clean"]
        judgement = judge(matches[name], baseline, matches.get("untrained"))
        if not has_baseline and judgement.interval and judgement.verdict != NOT_PROTECTED:
            reason = f"{judgement.reason} The laundering alone may explain that."
            judgement = replace(judgement, verdict=INCONCLUSIVE, reason=reason, remedy=ADD_BASELINE)
        judgements[name] = judgement
    return judgements
