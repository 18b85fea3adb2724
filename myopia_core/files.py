"""Files that appear whole or not at all, and names that do not collide."""

import errno
import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path, PurePosixPath

import psutil

LONGEST_STEM = 240  # Bytes. File systems allow 255, and this leaves room for a number and a suffix.
ANYONE, OWNER_ONLY = 0o666, 0o600  # Who may read and write a new file, before the umask.


class WriteError(OSError):
    @property
    def disk_is_full(self) -> bool:
        cause = self.__cause__
        return isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT)


@contextmanager
def _staged(content: bytes, path: Path, mode: int = ANYONE) -> Iterator[Path]:
    """Yields a hidden file beside `path` that holds the content. Errors name `path`, and not that file."""
    partial = path.with_name(f".myopia-{os.getpid()}-{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.touch(mode)
            partial.write_bytes(content)
            yield partial
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise WriteError(f"Cannot write to {path}: {error.strerror}.") from error


def require_writable(folder: Path) -> None:
    try:
        with _staged(b"", folder / "probe"):
            pass
    except WriteError as error:
        raise WriteError(str(error).replace(str(folder / "probe"), str(folder))) from error.__cause__


def write_bytes(content: bytes, path: Path) -> None:
    with _staged(content, path) as partial:
        partial.replace(path)


def write_new(content: bytes, path: Path, mode: int = ANYONE) -> bool:
    """Writes the file unless it exists, and says whether it did. Of two processes that try at once, one wins."""
    with _staged(content, path, mode) as partial:
        try:
            _claim(partial, path)
        except FileExistsError:
            return False
        return True


def _claim(partial: Path, path: Path) -> None:
    """A hard link takes the name and fills it in one step, so a killed run leaves no empty file under it."""
    try:
        path.hardlink_to(partial)
    except FileExistsError:
        raise
    except OSError:  # FAT and some network drives have no hard links.
        path.touch(exist_ok=False)
        partial.replace(path)


def write_text(text: str, path: Path) -> None:
    write_bytes(text.encode(errors="replace"), path)


def remove_partials(folder: Path) -> None:
    """Removes, at any depth, what processes left that were killed while they wrote."""
    for partial in folder.rglob(".myopia-[0-9]*-*.part"):
        if not psutil.pid_exists(int(partial.name.split("-")[1])):
            partial.unlink(missing_ok=True)


def shortened(stem: str) -> str:
    while len(os.fsencode(stem)) > LONGEST_STEM:
        stem = stem[:-1]
    return stem


def numbered_stems(stem: str) -> Iterator[str]:
    """Yields "me", "me-2", "me-3" and so on."""
    yield stem
    yield from (f"{stem}-{number}" for number in count(2))


def distinct_stems(names: Sequence[str]) -> list[str]:
    """Returns each relative path without its suffix, numbered when an earlier one has that stem.

    Case is ignored, as many file systems ignore it.
    """
    wanted = [str(path.with_name(shortened(path.stem))) for path in map(PurePosixPath, names)]
    own = {stem.casefold() for stem in wanted}
    stems: dict[str, str] = {}
    for stem in wanted:
        if stem.casefold() in stems:
            stem = next(each for each in numbered_stems(stem) if each.casefold() not in own)
            own.add(stem.casefold())
        stems[stem.casefold()] = stem
    return list(stems.values())
