"""What became of each photo in an album."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from ..cloak.candidates import Candidate
from ..cloak.result import CloakReport
from .sources import Album, Mention, Source


class Folders(Protocol):
    posted: Path
    review: Path
    proofs: Path
    replaced: Path


@dataclass(frozen=True)
class PhotoResult:
    source: Source
    report: CloakReport
    output: Path
    recipe: str  # A hash of everything that its pixels depend on.
    proof: Path | None = None
    resumed: bool = False
    replaced: Sequence[Path] = ()  # Where earlier results for this photo were moved to.
    candidates: Sequence[Candidate] = ()
    candidate_sheet: Path | None = None

    def as_json(self) -> dict[str, Any]:
        return {
            "source": str(self.source.content),
            "output": str(self.output),
            "proof": self.proof and str(self.proof),
            "candidates": self.candidate_sheet and str(self.candidate_sheet),
            "resumed": self.resumed,
            "replaced": [str(each) for each in self.replaced],
            **self.report.as_json(),
        }

    def __str__(self) -> str:
        return f"{self.source.name}: {'already done, ' if self.resumed else ''}{self.report}"


@dataclass(frozen=True)
class AlbumResult:
    notes: Sequence[str]  # What was used, and under what licence.
    photos: Sequence[PhotoResult]
    failures: Sequence[Mention]
    others: Sequence[Mention]  # The files that are no photos.
    meant: str = "cloaked"  # What was to be done to them.

    def with_outcomes(self, outcomes: Sequence[PhotoResult | Mention]) -> "AlbumResult":
        """Takes these photos in place of its own, and adds these failures to its own."""
        photos = [each for each in outcomes if isinstance(each, PhotoResult)]
        failures = [each for each in outcomes if isinstance(each, Mention)]
        return replace(self, photos=photos, failures=[*self.failures, *failures])

    @property
    def ready(self) -> list[PhotoResult]:
        return [each for each in self.photos if each.report.ready]

    @property
    def for_review(self) -> list[PhotoResult]:
        return [each for each in self.photos if not each.report.ready]

    @property
    def changed(self) -> Album:
        """Returns the results that carry what they were meant to, ready or not, for a check to look at."""
        changed = (each for each in self.photos if each.report.peak or each.report.marked_only)
        return Album([Source(each.output, each.source.name) for each in changed])

    @property
    def all_ready(self) -> bool:
        return not (self.for_review or self.failures)

    @property
    def headline(self) -> str:
        total = len(self.photos) + len(self.failures)
        counts = {
            "with noise only": sum("noise only" in each.report.label for each in self.ready),
            "passed through uncloaked": sum(each.report.passed_through for each in self.ready),
            "marked, with no cloak added": sum(each.report.marked_only for each in self.ready),
        }
        caveats = ", ".join(f"{count} {text}" for text, count in counts.items() if count)
        text = f"{len(self.ready)} of {total} ready to post" + (f" ({caveats})" if caveats else "")
        if self.for_review:
            text += f", {len(self.for_review)} for review"
        if self.failures:
            text += f", {len(self.failures)} failed"
        return f"{text}."

    @property
    def tone(self) -> str:
        """Returns "good" if all is as it was meant to be, "bad" if nothing is ready, and otherwise "mixed"."""
        if self.all_ready and all(each.report.label == "ready" or each.report.marked_only for each in self.ready):
            return "good"
        return "mixed" if self.ready else "bad"

    def directions(self, folders: Folders, described: Callable[[Path], str] = str) -> list[str]:
        """Says where everything is."""
        lines = [f"Post what is in {described(folders.posted)}."] if self.ready else []
        if self.for_review:
            lines.append(f"Do NOT post what is in {described(folders.review)}: a note beside each photo says why.")
        if any(each.replaced for each in self.photos):
            lines.append(f"Earlier results were moved to {described(folders.replaced)}.")
        if self.photos:
            lines.append(f"Before and after are in {described(folders.proofs)}, which is private.")
        if any(each.candidate_sheet for each in self.photos):
            lines.append(f"Pick from the candidates in {described(folders.proofs / 'candidates')}, and run again.")
        return lines

    @property
    def failure_lines(self) -> list[str]:
        return [f"{each.name} was NOT {self.meant}: {each.reason}" for each in self.failures]

    @property
    def other_lines(self) -> list[str]:
        return [f"{each.name} was left: {each.reason}." for each in self.others]

    def lines(self) -> list[str]:
        """Returns what needs attention first, and then the rest."""
        return [*self.failure_lines, *map(str, self.for_review), *self.other_lines, *map(str, self.ready), *self.notes]

    def as_json(self) -> dict[str, Any]:
        return {
            "ready": self.all_ready,
            "summary": self.headline,
            "photos": [each.as_json() for each in self.photos],
            "failures": [each.as_json("error") for each in self.failures],
            "left": [each.as_json() for each in self.others],
        }


def joined(results: Iterable[AlbumResult]) -> AlbumResult:
    parts = list(results)
    return AlbumResult(
        notes=[note for each in parts for note in each.notes],
        photos=[photo for each in parts for photo in each.photos],
        failures=[failure for each in parts for failure in each.failures],
        others=[other for each in parts for other in each.others],
        meant=parts[0].meant,
    )
