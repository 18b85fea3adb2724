"""The trace job: look for a key's mark in each picture. A bad file costs only itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from ..marks.detector import Finding
from ..marks.keys import Key
from ..marks.photo.mark import Tracer
from ..progress import Callback, silent
from .overlap import each_photo_overlapped
from .sources import Album, Mention, Source

NO_PROOF = "'Not found' does not show that a picture is not yours: a mark can be lost, or be another key's."
TRY_THE_ORIGINAL = "With the original, more can be found."


@dataclass(frozen=True)
class TracedFile:
    source: Source
    finding: Finding


@dataclass(frozen=True)
class Traced:
    files: Sequence[TracedFile]
    failures: Sequence[Mention]
    others: Sequence[Mention]  # The files that are no pictures.
    with_original: bool

    @property
    def found(self) -> list[TracedFile]:
        return [each for each in self.files if each.finding.found]

    @property
    def headline(self) -> str:
        failed = f" {len(self.failures)} could not be traced." if self.failures else ""
        return f"The mark is in {len(self.found)} of {len(self.files)}.{failed}"

    @property
    def failure_lines(self) -> list[str]:
        return [f"{each.name} was NOT traced: {each.reason}" for each in self.failures]

    def lines(self) -> list[str]:
        """Lists the pictures that have the mark first."""
        ordered = sorted(self.files, key=lambda each: not each.finding.found)
        lines = [f"{each.source.name}: {each.finding}" for each in ordered]
        lines += [f"{each.name} was left: it is not a picture that can be traced." for each in self.others]
        if len(self.found) < len(self.files):
            lines.append(NO_PROOF if self.with_original else f"{NO_PROOF} {TRY_THE_ORIGINAL}")
        return lines

    def as_json(self) -> dict[str, Any]:
        return {
            "summary": self.headline,
            "files": [{"path": str(each.source.content), **each.finding.as_json()} for each in self.files],
            "failures": [each.as_json("error") for each in self.failures],
            "left": [each.as_json() for each in self.others],
        }


def trace_album(key: Key, album: Album, original: Source | None = None, callback: Callback = silent) -> Traced:
    """`original` is the photo as it was before it was marked."""
    tracer = Tracer(key, original.values() if original else None)

    def load(source: Source, _: Callback) -> tuple[Source, Tensor]:
        return source, source.read().values

    def work(loaded: tuple[Source, Tensor], _: Callback) -> Callable[[], TracedFile]:
        source, picture = loaded
        traced = TracedFile(source, tracer(picture))
        return lambda: traced

    outcomes = each_photo_overlapped(album.sources, load, work, callback)
    files = [each for each in outcomes if isinstance(each, TracedFile)]
    failures = [each for each in outcomes if isinstance(each, Mention)]
    return Traced(files, failures, album.others, original is not None)
