"""Everything that a check found, as words and as data."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from ..imaging.tensors import resize, size_of
from ..score.identity import Person
from ..score.quality import SMALLEST_SIDE, Quality, measure
from .answers import NOT_TESTED, POSTED, YOU, Answer, PhotoAnswer, one_photo_answer, photo_answers, training_answer
from .evidence import RUNS, Evidence
from .findings import Finding
from .verdict import BANDS

FORMAT = 1


@dataclass(frozen=True)
class CheckReport:
    evidence: Evidence
    person: Person | None  # Without references, every face was checked against itself.
    findings: Sequence[Finding]

    @cached_property
    def visibility(self) -> Quality | None:
        """The SSIM of the cloaked heads to their originals."""
        heads = [(each.first("cloaked").picture, each.first("clean").picture) for each in self.evidence.appearances]
        heads = [
            (after, resize(before, size_of(after))) for after, before in heads if min(size_of(after)) >= SMALLEST_SIDE
        ]
        return measure([after for after, _ in heads], [before for _, before in heads], ["ssim"]) if heads else None

    @cached_property
    def photos(self) -> list[PhotoAnswer]:
        return photo_answers(self.evidence, self.findings)

    @cached_property
    def answers(self) -> list[Answer]:
        one_photo = one_photo_answer(self.photos, self.findings, everyone=self.person is None)
        return [one_photo, training_answer(YOU, self.findings), training_answer(POSTED, self.findings)]

    @property
    def verdict(self) -> str:
        """One word for scripts: the second answer, or the first if nothing was trained. People get all three."""
        one_photo, you, _ = self.answers
        return one_photo.verdict if you.verdict == NOT_TESTED else you.verdict

    @property
    def conditions(self) -> list[str]:
        runs = [f"{RUNS[name]}: {run.training}" for name, run in self.evidence.runs.items() if run.training]
        recognisers = [f"Recogniser {each.recogniser}." for each in self.findings]
        return [*self.evidence.conditions, *runs, *recognisers, *(self.person.notes if self.person else ())]

    @property
    def not_tested(self) -> list[str]:
        runs, gaps = self.evidence.runs, []
        if "cloaked" not in runs:
            gaps.append("Training on the cloaked photos.")
        else:
            gaps.append("Stronger laundering." if "laundered" in runs else "Uploads and purification before training.")
            gaps.append("Other models and ways to train, and chance: each run was trained once.")
        if not self.evidence.photos:
            gaps.append("The photos themselves, and whether the references were trained on.")
        if "mixed" not in runs:
            gaps.append("Clean photos of you that are already online, or mixed in with the cloaked ones.")
        return [*gaps, "Other recognisers, and editing models that read a photo with none."]

    def as_dict(self) -> dict[str, Any]:
        left_out = self.person.left_out if self.person else []
        photos = [
            {
                "name": each.photo.name,
                "original": each.photo.original,
                "sha256": each.photo.sha256,
                "verdict": each.verdict,
                "likeness": dict(each.likenesses),
            }
            for each in self.photos
        ]
        return {
            "format": FORMAT,
            "verdict": self.verdict,
            "advice": " ".join(map(str, self.answers)),
            "answers": [asdict(each) | {"verdict": each.verdict} for each in self.answers],
            "photos": photos,
            "bands": BANDS,
            "recognisers": [each.as_dict() | {"references_left_out": left_out} for each in self.findings],
            "visibility": self.visibility and self.visibility.values,
            "training": {name: run.record()["training"] for name, run in self.evidence.runs.items()},
            "conditions": self.conditions,
            "not_tested": self.not_tested,
        }

    def __str__(self) -> str:
        answers = ["\n  ".join([f"{each.title}.", each.headline, f"Next: {each.next_step}"]) for each in self.answers]
        return "\n".join([*answers, *map(str, self.photos), *(self.person.notes if self.person else ())])
