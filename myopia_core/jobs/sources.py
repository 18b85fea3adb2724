"""The photos that a job is given, and the files among them that are no photos."""

import mimetypes
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from torch import Tensor

from ..cloak.choice import FaceChoice
from ..digests import digest
from ..errors import MyopiaError
from ..imaging.decoding import Photo, decode, is_photo
from ..imaging.tensors import to_floats, visible_levels
from ..photos import SUFFIXES, load_photo

SYSTEM_FILES = (".ds_store", "thumbs.db", "desktop.ini")
#: What the private folders beside a folder of cloaked photos add to its name.
REVIEW, PROOF, REPLACED = SIBLINGS = ("-review", "-proof", "-replaced")


@dataclass(frozen=True, eq=False)
class Source:
    """A photo that stays on disk until it is needed, or one that a host holds in memory."""

    content: Path | Tensor
    name: str  # Its path inside the folder that it was found in, with forward slashes.
    choice: FaceChoice = field(default_factory=FaceChoice)
    mask: Path | Tensor | None = None

    @property
    def file(self) -> Path | None:
        return self.content if isinstance(self.content, Path) else None

    def read(self) -> Photo:
        return decode(self.content) if isinstance(self.content, Path) else Photo(self.content)

    def values(self) -> Tensor:
        """Reads the photo, as levels if it is a file, and names it in any error."""
        try:
            return self.read().values
        except MyopiaError as error:
            raise MyopiaError(f"{self.name}: {error}") from error

    def pixels(self) -> Tensor:
        return to_floats(self.values())

    def read_mask(self) -> Tensor | None:
        """Returns an [H, W] mask in which white is 1."""
        if not isinstance(self.mask, Path):
            return self.mask
        return to_floats(visible_levels(load_photo(self.mask)).amax(0))

    @cached_property
    def digest(self) -> str:
        try:
            return digest(self.content)
        except OSError as error:
            raise MyopiaError(f"cannot be read: {error.strerror}.") from error


@dataclass(frozen=True)
class Mention:
    """A file that was not dealt with, and why."""

    name: str
    reason: str
    path: Path | None = None

    def as_json(self, key: str = "reason") -> dict[str, str]:
        return {"source": str(self.path or self.name), key: self.reason}


@dataclass(frozen=True)
class Album:
    sources: Sequence[Source]
    others: Sequence[Mention] = ()  # Videos, documents and whatever else is no photo.

    @property
    def files(self) -> list[Path]:
        return [each.file for each in self.sources if each.file]


def find_album(paths: Iterable[Path], *, skipping: Collection[Path] = (), deep: bool = True) -> Album:
    """Finds the given files and all that is inside the given folders, each once. It does not enter `skipping`."""
    skipped = {each.resolve() for each in skipping}
    sources: dict[Path, Source] = {}
    others: list[Mention] = []
    for path in paths:
        if not path.exists():
            raise MyopiaError(f"{path}: no such file or folder.")
        found = list(_walk(path, path, skipped, deep)) if path.is_dir() else [Source(path, path.name)]
        if not any(isinstance(each, Source) for each in found):
            raise MyopiaError(f"{path}: there are no photos in this folder.")
        for each in found:
            if isinstance(each, Mention):
                others.append(each)
            elif each.file:
                sources.setdefault(each.file.resolve(), each)
    return Album(list(sources.values()), others)


def _walk(root: Path, folder: Path, skipped: Collection[Path], deep: bool) -> Iterator[Source | Mention]:
    for path in sorted(folder.iterdir()):
        name = path.relative_to(root).as_posix()
        mention = partial(Mention, name, path=path)
        if path.name.casefold() in SYSTEM_FILES or path.name.startswith("._") or path.resolve() in skipped:
            continue
        if path.name.startswith("."):
            yield mention("it is hidden")
        elif not path.is_dir():
            # Photos that cannot be read are known by their suffix, so that they fail by name.
            known = path.is_file() and (path.suffix.lower() in SUFFIXES or is_photo(path))
            yield Source(path, name) if known else mention(_what_it_is(path))
        elif not deep:
            yield mention("it is a folder")
        elif path.is_symlink():
            yield mention("it is a link to a folder")
        elif _is_private_sibling(path):
            yield mention("it holds MYOPIA's own private results")
        else:
            try:
                yield from _walk(root, path, skipped, deep)
            except OSError as error:
                yield mention(f"the folder cannot be read ({error.strerror})")


def _is_private_sibling(folder: Path) -> bool:
    """Says whether this is where an earlier run put its proofs, or is beside such a folder and part of that run."""
    stems = (folder.name.removesuffix(ending) for ending in SIBLINGS if folder.name.endswith(ending))
    return any((folder.parent / stem).is_dir() and (folder.parent / f"{stem}{PROOF}").is_dir() for stem in stems)


def _what_it_is(file: Path) -> str:
    kind, _ = mimetypes.guess_type(file.name)
    if (kind or "").startswith("video/") or file.suffix.lower() in (".mkv", ".m4v", ".mts", ".3gp"):
        return "it is a video, and the faces in it stay uncloaked"
    return "it is not a photo"
