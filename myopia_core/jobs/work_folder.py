"""Cloaked photos that wait to be exported, for a host in which cloaking and saving are separate steps."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from ..cloak.result import CloakReport
from ..files import remove_partials, require_writable, write_bytes
from ..imaging.formats import Format
from .destination import Encoded
from .receipts import Receipts
from .results import PhotoResult
from .sources import Source

KEPT_DAYS = 30
WAITING = "a photo that waits"


class WorkFolder:
    """A store whose files are named by their recipes. It outlasts the host, and drops what has long been unused."""

    format = Format()

    def __init__(self, folder: Path, receipts: Receipts) -> None:
        self._folder = folder
        self._receipts = receipts

    def plan(self, sources: Sequence[Source]) -> None:
        require_writable(self._folder)
        remove_partials(self._folder)
        for file in self._folder.glob("[0-9a-f]" * 64 + ".png"):
            if time.time() - file.stat().st_mtime > KEPT_DAYS * 24 * 3600:
                file.unlink()

    def find(self, source: Source, recipe: str) -> PhotoResult | None:
        file = self._folder / f"{recipe}.png"
        if not (facts := self._receipts.find(WAITING, recipe, file)):
            return None
        file.touch()
        return PhotoResult(source, CloakReport.from_dict(facts), file, recipe, resumed=True)

    def put(self, source: Source, recipe: str, photo: Encoded) -> PhotoResult:
        file = self._folder / f"{recipe}.png"
        self._receipts.note(asdict(photo.report), WAITING, recipe, photo.content)
        photo.note(self._receipts)
        write_bytes(photo.content, file)
        return PhotoResult(source, photo.report, file, recipe)
