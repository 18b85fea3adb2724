"""Files that appear whole or not at all, and names that do not collide."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from zlib import crc32


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """The system's error would name a temporary file, or none."""
    try:
        yield
    except OSError as error:
        raise OSError(f"Cannot write to {path}: {error.strerror}.") from error


def require_writable(folder: Path) -> None:
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()


def _partial_name(path: Path, writer: str) -> str:
    return f".{crc32(bytes(Path(path.name))):08x}.{writer}.part"


def write_bytes(content: bytes, path: Path) -> None:
    partial = path.with_name(_partial_name(path, uuid.uuid4().hex))
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_text(text: str, path: Path) -> None:
    write_bytes(text.encode(errors="replace"), path)


def remove_partials(path: Path) -> None:
    """What a process left that was killed while it wrote `path`."""
    for partial in path.parent.glob(_partial_name(path, "*")):
        partial.unlink()


def distinct_stems(sources: Sequence[Path]) -> list[str]:
    """Each file's stem, numbered when an earlier file has it. Case is ignored, as many file systems ignore it."""
    own = {source.stem.casefold() for source in sources}
    stems: dict[str, str] = {}
    for source in sources:
        stem = source.stem
        if stem.casefold() in stems:
            numbered = (f"{source.stem}-{number}" for number in count(2))
            stem = next(each for each in numbered if each.casefold() not in own and each.casefold() not in stems)
        stems[stem.casefold()] = stem
    return list(stems.values())
