"""Where an album's photos go: the ready ones into the folder to post, and all else into private folders beside it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, Protocol

from torch import Tensor

from ..cloak.result import CloakReport
from ..errors import MyopiaError
from ..faces.encoder import Encoder
from ..files import (
    distinct_stems,
    numbered_stems,
    remove_partials,
    require_writable,
    write_bytes,
    write_new,
    write_text,
)
from ..imaging.formats import SUFFIXES, Format
from ..photos import save_jpeg
from ..report.proof import candidate_sheet, proof_sheet
from .receipts import Receipts
from .records import note_cloak
from .results import PhotoResult
from .safety import note_posted, posted_folder_around
from .sources import PROOF, REPLACED, REVIEW, Source

SAVED = "a saved photo"


@dataclass(frozen=True)
class Encoded:
    """A photo as the bytes of its file, with the report on those very bytes."""

    content: bytes
    report: CloakReport
    original: Tensor
    pixels: Tensor
    encoders: Sequence[Encoder]  # Those that its cloak was optimised against.

    def note(self, receipts: Receipts) -> None:
        """Records what its cloak was made against. A photo that was only marked may hold any cloak, or none."""
        if not self.report.marked_only:
            note_cloak(self.pixels, self.encoders, receipts)


class Store(Protocol):
    """Keeps finished photos, and knows them again."""

    format: Format

    def plan(self, sources: Sequence[Source]) -> None:
        """Is told the whole album before any of it is done."""

    def find(self, source: Source, recipe: str) -> PhotoResult | None: ...

    def put(self, source: Source, recipe: str, photo: Encoded) -> PhotoResult: ...


class Destination:
    """`root` is the folder that gets posted, and the photos go to `subfolder` inside it.

    A name belongs to the first photo that gets it. A later result for that photo takes the name over, and the earlier
    one is moved aside. Any other file stays, unless `overwrite` is set, and the new photo gets a numbered name.
    """

    def __init__(
        self, root: Path, format: Format, receipts: Receipts, *, subfolder: Path = Path(), overwrite: bool = False
    ) -> None:
        named = root if root.name not in ("", "..") else root.resolve()
        if not named.name:
            raise MyopiaError(f"{root} has no folder beside it for the photos that need review. Choose another.")
        self.root = root
        self.posted = root / subfolder
        self.review, self.proofs, self.replaced = (
            named.with_name(named.name + ending) / subfolder for ending in (REVIEW, PROOF, REPLACED)
        )
        self.format = format
        self._receipts = receipts
        self._overwrite = overwrite
        self._stems: dict[Source, str] = {}
        self._planned: set[str] = set()

    @classmethod
    def at(cls, folder: Path, format: Format, receipts: Receipts, overwrite: bool = False) -> "Destination":
        """A folder inside one that is already for posting shares its private folders, which are outside both."""
        outer = posted_folder_around(folder.resolve().parent, receipts)
        subfolder = folder.resolve().relative_to(outer) if outer else Path()
        return cls(outer or folder, format, receipts, subfolder=subfolder, overwrite=overwrite)

    @property
    def folders(self) -> list[Path]:
        return [self.root, self.review, self.proofs, self.replaced]

    def require_usable(self, originals: Sequence[Path]) -> None:
        """Refuses folders that hold an original at any depth, or that cannot be written."""
        for folder in self.folders:
            place = folder.resolve()
            if inside := [each for each in originals if each.parent.resolve().is_relative_to(place)]:
                raise MyopiaError(f"{folder} holds one of the originals, {inside[0].name}. Choose another folder.")
        for folder in (self.posted, self.proofs):
            require_writable(folder)
            remove_partials(folder)

    def unused_names(self, stem: str) -> Iterator[str]:
        """Yields numbered names, for photos that have none of their own."""
        names = (f"{stem}_{number:05}" for number in count(1))
        taken = (self.posted, self.review)
        return (f"{name}.png" for name in names if not any(_files_with(folder, name) for folder in taken))

    def plan(self, sources: Sequence[Source]) -> None:
        self._stems = dict(zip(sources, distinct_stems([each.name for each in sources]), strict=True))
        self._planned = {each.casefold() for each in self._stems.values()}

    def find(self, source: Source, recipe: str) -> PhotoResult | None:
        for file, facts in self._earlier(source):
            if (facts["recipe"], facts["format"]) == (recipe, repr(self.format)):
                report = CloakReport.from_dict(facts["report"])
                if file.is_relative_to(self.posted if report.ready else self.review):
                    proof = self._proof_of(file)
                    return PhotoResult(source, report, file, recipe, proof if proof.exists() else None, resumed=True)
        return None

    def put(self, source: Source, recipe: str, photo: Encoded) -> PhotoResult:
        report = photo.report
        earlier = list(self._earlier(source))
        # The receipt goes first, so that no finished file is ever without one.
        facts = {"source": source.digest, "recipe": recipe, "format": repr(self.format), "report": asdict(report)}
        self._receipts.note(facts, SAVED, photo.content, facts["source"])
        photo.note(self._receipts)
        replaced = []
        for file, old in earlier:
            other_format = report.ready and old["recipe"] == recipe and file.suffix != self.format.suffix
            if not (other_format and file.is_relative_to(self.posted)):
                replaced += self._withdraw(file, photo.content)

        file = self._write(self.posted if report.ready else self.review, source, photo.content)
        if report.ready and not report.marked_only:
            note_posted(self.root, file, self._receipts)
        if not report.ready:
            lines = [f"{source.name} is NOT ready to post.", *report.lines()]
            write_text("\n".join(lines) + "\n", file.with_suffix(".txt"))
        save_jpeg(proof_sheet(source.name, photo.original, photo.pixels, report), self._proof_of(file))
        return PhotoResult(source, report, file, recipe, self._proof_of(file), replaced=replaced)

    def with_candidate_sheet(self, result: PhotoResult) -> PhotoResult:
        """Puts a photo's candidates beside its proof, if it has any."""
        if not result.candidates:
            return result
        file = self.proofs / "candidates" / self._proof_of(result.output).relative_to(self.proofs)
        save_jpeg(candidate_sheet(result.candidates), file)
        return replace(result, candidate_sheet=file)

    def _names(self, source: Source) -> Iterator[str]:
        """Yields the stems that a photo may take, passing over those that are meant for others in the album."""
        own = self._stems[source]
        return (each for each in numbered_stems(own) if each == own or each.casefold() not in self._planned)

    def _earlier(self, source: Source) -> Iterator[tuple[Path, dict[str, Any]]]:
        """Yields the files that earlier runs made of this photo, each with its receipt."""
        fingerprint = source.digest
        for folder in (self.posted, self.review):
            for stem in self._names(source):
                files = _files_with(folder, stem)
                if not files and stem != self._stems[source]:
                    break
                for file in files:
                    if facts := self._receipts.find(SAVED, file, fingerprint):
                        yield file, facts

    def _withdraw(self, file: Path, new_content: bytes) -> list[Path]:
        """Removes an earlier result. One that was in the folder to post is kept among the replaced ones."""
        kept = []
        if not file.is_relative_to(self.posted):
            file.with_suffix(".txt").unlink(missing_ok=True)
        elif not self._overwrite and (content := file.read_bytes()) != new_content:
            stems = numbered_stems(str(file.relative_to(self.posted).with_suffix("")))
            targets = (self.replaced / f"{stem}{file.suffix}" for stem in stems)
            kept.append(next(each for each in targets if write_new(content, each)))
        self._proof_of(file).unlink(missing_ok=True)
        file.unlink(missing_ok=True)
        return kept

    def _write(self, folder: Path, source: Source, content: bytes) -> Path:
        for stem in self._names(source):
            file = folder / f"{stem}{self.format.suffix}"
            if self._overwrite:
                write_bytes(content, file)
                break
            if write_new(content, file) or (file.is_file() and file.read_bytes() == content):
                break
        return file

    def _proof_of(self, file: Path) -> Path:
        if file.is_relative_to(self.posted):
            return self.proofs / file.relative_to(self.posted).with_suffix(".jpg")
        return self.proofs / "for review" / file.relative_to(self.review).with_suffix(".jpg")


def _files_with(folder: Path, stem: str) -> list[Path]:
    return [file for suffix in SUFFIXES.values() if (file := folder / f"{stem}{suffix}").is_file()]
