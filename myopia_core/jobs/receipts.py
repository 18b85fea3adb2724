"""What earlier runs finished, so that it is not done twice. A receipt holds hashes and figures, and no picture."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ..digests import digest
from ..files import write_text


@cache
def _release() -> str:
    return digest(*(file for file in sorted(Path(__file__).parents[1].rglob("*")) if file.suffix in (".py", ".json")))


class Receipts:
    """A receipt is found only by this release, under the key of the work, and for files with the very same bytes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _path(self, key: str, contents: Sequence[bytes | Path]) -> Path:
        return self._folder / f"{digest(_release(), key, *contents)}.json"

    def note(self, key: str, contents: Sequence[bytes | Path], facts: dict[str, Any]) -> None:
        write_text(json.dumps(facts), self._path(key, contents))

    def find(self, key: str, files: Sequence[Path]) -> dict[str, Any] | None:
        try:
            return json.loads(self._path(key, files).read_bytes())
        except (OSError, ValueError):
            return None
