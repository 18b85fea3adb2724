"""What earlier runs finished, so that it is not done twice. A receipt holds hashes and figures, and no picture."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from .backbone.base import Backbone
from .backbone.stored import effective_weights
from .files import write_text


def digest(*parts: object) -> str:
    """Of a file's content, a tensor's values, bytes, or anything else as it prints."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            part = part.read_bytes()
        elif isinstance(part, Tensor):
            part = part.shape, hashlib.sha256(part.float().cpu().contiguous().numpy().data).digest()
        total.update(hashlib.sha256(part if isinstance(part, bytes) else ascii(part).encode()).digest())
    return total.hexdigest()


def weight_sample(networks: Iterable[nn.Module]) -> bytes:
    """Some values of every weight, so that a merged LoRA makes another model."""
    weights = (each for network in networks for each in effective_weights(network))
    return b"".join(each.flatten()[:: max(1, each.numel() // 61)].float().cpu().numpy().tobytes() for each in weights)


@torch.no_grad()
def model_digest(backbone: Backbone, *prompts: str) -> str:
    """The prompts show what the weights do not, such as CLIP skip. They are compared coarsely, as devices round."""
    conditions = [each for prompt in prompts for each in backbone.condition(prompt, (64, 64)).values()]
    return digest(
        weight_sample([backbone.vae.network, *backbone.networks.values()]),
        (backbone.schedule.prediction, backbone.native_size, backbone.schedule.noise[::100].half().tolist()),
        [f"{float(each.float().norm()):.3g}" for each in conditions],
    )


@cache
def _release() -> str:
    return digest(*(file for file in sorted(Path(__file__).parent.rglob("*")) if file.suffix in (".py", ".json")))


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
