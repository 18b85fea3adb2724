"""What the Protect node does with each photo. An album's are kept on disk as they are finished."""

import shutil
from dataclasses import replace
from pathlib import Path

from torch import Tensor

from ...myopia_core.cloak.protect import Protector
from ...myopia_core.cloak.result import CloakReport
from ...myopia_core.files import require_writable
from ...myopia_core.imaging.formats import Format
from ...myopia_core.jobs.album import Keeper
from ...myopia_core.jobs.receipts import Receipts
from ...myopia_core.progress import Callback
from ..common.album import Entry
from ..common.folders import cache, outputs, temporary

SO_FAR = "cloaked-so-far"  # under output, where it outlasts the server


def cloak(protect: Protector, entry: Entry, region: Tensor | None, callback: Callback) -> tuple[Entry, CloakReport]:
    source = entry.content
    if not isinstance(source, Path):
        cloaked = protect(source, region, callback)
        return Entry(cloaked.image, original=entry), cloaked.report
    keeper = Keeper(protect, Format(), Receipts(cache("receipts")))
    name = f"{Path(entry.name or '').stem[:48]}-{keeper.key(source, region)[:12]}.png"
    for target in (temporary() / name, outputs() / SO_FAR / name):
        if report := keeper.finished(source, target, region):
            break
    else:
        require_writable(target.parent)
        report = keeper.cloak(source, target, region, callback)
    return Entry(target, entry.name, entry), report


def handed_on(entry: Entry) -> Entry:
    """Once the whole album is done, only Save Photos keeps its photos."""
    if not isinstance(entry.content, Path) or entry.content.parent == temporary():
        return entry
    temporary().mkdir(exist_ok=True)
    if entry.content.exists():  # two equal photos share a file
        shutil.move(entry.content, temporary() / entry.content.name)
    return replace(entry, content=temporary() / entry.content.name)
