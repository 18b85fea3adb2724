"""What earlier runs finished, so that it is not done twice. A receipt holds hashes and figures, and no picture."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import torch

from ..digests import digest
from ..files import write_text


@cache
def release() -> str:
    """Returns a hash of the core's code, since other code may give other results."""
    files = sorted(Path(__file__).parents[1].rglob("*"))
    return digest(*(file for file in files if file.suffix in (".py", ".json")))


def cache_folder(name: str) -> Path:
    """Returns a folder beside torch's own downloads, so that TORCH_HOME moves it."""
    return Path(torch.hub.get_dir()).parent / f"myopia-{name}"


class Receipts:
    """Facts, each filed under the digest of some parts. A path among the parts stands for its file's content."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder or cache_folder("receipts")

    def note(self, facts: dict[str, Any], *parts: object) -> None:
        write_text(json.dumps(facts), self._folder / f"{digest(*parts)}.json")

    def find(self, *parts: object) -> dict[str, Any] | None:
        try:
            return json.loads((self._folder / f"{digest(*parts)}.json").read_bytes())
        except (OSError, ValueError):
            return None
