"""Everything that a check found, and what it means."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from torch import Tensor

from ..faces.model import FaceModel
from ..faces.packs import ATTACKERS_PACKS
from ..imaging.tensors import as_rgb, resize, size_of, working_size
from ..progress import Callback, part, silent
from ..score.identity import Person, Score
from ..score.quality import SMALLEST_SIDE, Quality, measure
from .verdict import BANDS, INCONCLUSIVE, NOT_PROTECTED, PROTECTED, PROTECTED_BELOW, WEAKENED, Judgement, judge, overall

FORMAT = 1
UNTOUCHED = 0.8  # photos that keep this share of their likeness were not optimised against the recogniser
RUNS = {
    "untrained": "The model before training",
    "clean": "Trained on clean photos",
    "cloaked": "Trained on cloaked photos",
    "laundered": "Trained on cloaked photos after laundering",
}
PHOTOS = {
    "clean": "The clean photos",
    "cloaked": "The cloaked photos",
    "clean_round_trip": "The clean photos after the VAE's round trip",
    "cloaked_round_trip": "The cloaked photos after the VAE's round trip",
}
ADVICE = {
    PROTECTED: "In this test, a model trained on the cloaked photos did not learn your face.",
    WEAKENED: "A model trained on the cloaked photos learned your face less well, and may still look like you.",
    NOT_PROTECTED: "A model trained on the cloaked photos learned your face nearly as well. Do not rely on this cloak.",
    INCONCLUSIVE: "This test does not show whether the cloak works. Treat the photos as unprotected.",
}
NEVER_TESTED = (
    "Other models, training methods and settings, and other face recognisers.",
    "RandomSource between training runs: each was trained once, and the intervals cover only the sampling.",
    "Tools that need no training (InstantID, PuLID, IP-Adapter FaceID), beyond the photos' own similarity.",
    "Clean photos of you that are already online, or mixed in with the cloaked ones.",
)


@dataclass(frozen=True)
class Run:
    samples: Sequence[Tensor]
    losses: Sequence[float] = ()


@dataclass(frozen=True)
class Evidence:
    runs: Mapping[str, Run] = field(default_factory=dict)  # by the keys of RUNS
    photos: Mapping[str, Sequence[Tensor]] = field(default_factory=dict)  # by the keys of PHOTOS, in pairs
    conditions: Sequence[str] = ()  # how it was made, in words


def photo_evidence(
    clean: Sequence[Tensor], cloaked: Sequence[Tensor], round_trip: Callable[[Tensor], Tensor] | None, size: int = 512
) -> dict[str, Sequence[Tensor]]:
    """Paired photos, with what a VAE keeps of them at its working size. `round_trip` maps a batch to a batch."""
    photos = {"clean": clean, "cloaked": cloaked}
    if round_trip:
        for name, group in list(photos.items()):
            working = (resize(as_rgb(each), working_size(size_of(each), size, 16)).clamp(0, 1) for each in group)
            photos[f"{name}_round_trip"] = [as_rgb(round_trip(each[None])[0]) for each in working]
    return photos


@dataclass(frozen=True)
class Finding:
    """What one recogniser makes of the evidence."""

    person: Person
    independent: bool
    runs: dict[str, Score]
    photos: dict[str, Score]

    @property
    def judgements(self) -> dict[str, Judgement]:
        matches = {name: score.matches for name, score in self.runs.items()}
        attacked = (name for name in ("cloaked", "laundered") if name in matches)
        return {name: judge(matches[name], matches["clean"], matches.get("untrained")) for name in attacked}

    @property
    def title(self) -> str:
        caveat = "" if self.independent else " (not independent: the cloak was, or may have been, optimised against it)"
        return f"By the face model '{self.person.model.name}'{caveat}"

    def sentences(self) -> list[str]:
        lines = [f"{RUNS[name]}: {each.verdict}. {each.reason}" for name, each in self.judgements.items()]
        if "cloaked_round_trip" in self.photos:
            after, before = (self.photos[f"{name}_round_trip"].matches.mean() for name in ("cloaked", "clean"))
            lines.append(
                f"What the VAE keeps of the cloaked photos has a likeness of {after:.2f} ({before:.2f} clean)."
            )
        if "cloaked" in self.photos:
            own = self.photos["cloaked"].matches
            recognisable = (own >= self.person.model.encoder.threshold).sum()
            lines.append(
                f"The cloaked photos themselves have a likeness of {own.mean():.2f}, which is what tools that need no "
                f"training, such as InstantID, see: {recognisable} of {len(own)} are recognisable."
            )
        return lines + self.person.notes


@dataclass(frozen=True)
class CheckReport:
    evidence: Evidence
    findings: list[Finding]
    visibility: Quality | None

    @property
    def verdict(self) -> str:
        return overall([(one, each.independent) for each in self.findings for one in each.judgements.values()])

    @property
    def advice(self) -> str:
        if not self.evidence.runs:
            return f"No attacker was trained. {ADVICE[INCONCLUSIVE]}"
        intervals = [one.interval for each in self.findings for one in each.judgements.values() if one.interval]
        if self.verdict == INCONCLUSIVE and any(each.low >= PROTECTED_BELOW for each in intervals):
            return "The cloak at best weakens the attack: the model still learned your face. Do not rely on it."
        if self.verdict == INCONCLUSIVE and not any(each.independent for each in self.findings):
            return f"{ADVICE[INCONCLUSIVE]} Only a recogniser that Protect did not use can show protection."
        return ADVICE[self.verdict]

    @property
    def not_tested(self) -> list[str]:
        runs, photos = self.evidence.runs, self.evidence.photos
        if not runs:
            return ["Training of any kind. Run the full check for a verdict.", *NEVER_TESTED[2:]]
        gaps = [
            "Stronger laundering, and how much of the laundered run's result the laundering alone would give."
            if "laundered" in runs
            else "Uploads, crops and purification: there is no laundered run."
        ]
        if not photos:
            gaps.append(
                "The photos' own similarity, and that the references were not trained on: no photos were given."
            )
        return gaps + list(NEVER_TESTED)

    def as_dict(self) -> dict[str, Any]:
        recognisers = [
            {
                "name": each.person.model.name,
                "independent": each.independent,
                "judgements": {name: asdict(one) for name, one in each.judgements.items()},
                "runs": {name: score.as_dict() for name, score in each.runs.items()},
                "photos": {name: score.as_dict() for name, score in each.photos.items()},
                "references_left_out": each.person.left_out,
            }
            for each in self.findings
        ]
        return {
            "format": FORMAT,
            "verdict": self.verdict,
            "advice": self.advice,
            "bands": BANDS,
            "recognisers": recognisers,
            "visibility": self.visibility and self.visibility.values,
            "conditions": list(self.evidence.conditions),
            "not_tested": self.not_tested,
        }

    def paragraphs(self) -> list[str]:
        return [self.advice, *(line for each in self.findings for line in (f"{each.title}:", *each.sentences()))]

    def __str__(self) -> str:
        return "\n".join([f"Verdict: {self.verdict}.", *self.paragraphs(), f"Not tested: {' '.join(self.not_tested)}"])


def _visibility(photos: Mapping[str, Sequence[Tensor]]) -> Quality | None:
    sizes = [[size_of(each) for each in photos.get(name, ())] for name in ("clean", "cloaked")]
    if not sizes[0] or sizes[0] != sizes[1] or min(map(min, sizes[0])) < SMALLEST_SIDE:
        return None
    return measure(photos["cloaked"], photos["clean"], ["ssim"])


def assess(
    evidence: Evidence,
    people: Sequence[Person],
    optimised_against: FaceModel | None = None,
    callback: Callback = silent,
) -> CheckReport:
    """`people` is the one person as each recogniser knows them, and `optimised_against` the one that Protect used.

    Where that is not given it is taken to be the first and Protect's defaults, but for any that the cloaked photos
    are there and do not fool.
    """
    findings = []
    for index, person in enumerate(people):
        watch = part(callback, index, len(people))
        runs = {
            name: person.score(evidence.runs[name].samples, part(watch, number, len(RUNS)))
            for number, name in enumerate(RUNS)
            if name in evidence.runs
        }
        photos = {name: person.score(group) for name, group in evidence.photos.items()}
        used = [each.fingerprint for each in (optimised_against or people[0].model).encoders]
        used_by_default = optimised_against is None and person.model.name in ATTACKERS_PACKS
        independent = not used_by_default and person.model.encoder.fingerprint not in used
        if optimised_against is None and photos:
            independent |= bool(photos["cloaked"].matches.mean() > UNTOUCHED * photos["clean"].matches.mean())
        findings.append(Finding(person, independent, runs, photos))
    return CheckReport(evidence, findings, _visibility(evidence.photos))
