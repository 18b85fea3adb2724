"""Rules that are checked before any work: no input is written over, and nothing private gets posted."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import MyopiaError
from .receipts import Receipts

POSTED = "a folder of photos to post"


def require_free(targets: Sequence[Path], inputs: Sequence[Path], overwrite: bool) -> None:
    """Refuses to write over an input, or over anything else unasked."""
    for target in filter(Path.exists, targets):
        if any(target.samefile(each) for each in inputs if each.exists()):
            raise MyopiaError(f"{target} is one of the originals. Choose another --out.")
        if not overwrite:
            raise MyopiaError(f"{target} already exists. Choose another --out, or pass --overwrite.")


def note_posted(folder: Path, file: Path, receipts: Receipts) -> None:
    """Remembers that a folder is for posting, for as long as any file that was noted is in it."""
    for path in (file, folder):
        receipts.note({"posted": True}, POSTED, str(folder.resolve()), str(path.resolve()))


def _is_posted(folder: Path, receipts: Receipts) -> bool:
    def noted(path: Path) -> bool:
        return bool(receipts.find(POSTED, str(folder), str(path)))

    return noted(folder) and any(map(noted, folder.rglob("*")))


def posted_folder_around(path: Path, receipts: Receipts) -> Path | None:
    """Returns the outermost folder that an earlier run filled for posting, of `path` and those that hold it."""
    path = path.resolve()
    return next((folder for folder in reversed([path, *path.parents]) if _is_posted(folder, receipts)), None)


def require_private(out: Path, cloaked: Sequence[Path] = (), receipts: Receipts | None = None) -> None:
    """Keeps what shows an uncloaked face out of the folders that get posted, at any depth.

    Those are the ones that Protect has filled, and the files or folders in `cloaked`.
    """
    place = out.resolve()
    given = [each for each in cloaked if place.is_relative_to(each.resolve())]
    given += [each.parent for each in cloaked if each.is_file() and place == each.resolve().parent]
    if folder := next(iter(given), None) or posted_folder_around(out, receipts or Receipts()):
        raise MyopiaError(f"{folder} holds cloaked photos to post, and this shows uncloaked faces. Put it elsewhere.")
