"""Hashes that say whether two things are the same."""

import hashlib
from pathlib import Path

from torch import Tensor


def digest(*parts: object) -> str:
    """Hashes the parts in order: a path by its file's content, a tensor by its values, and the rest as it prints."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            part = part.read_bytes()
        elif isinstance(part, Tensor):
            values = part.float() if part.is_floating_point() else part
            part = part.shape, hashlib.sha256(values.cpu().contiguous().numpy().data).digest()
        total.update(hashlib.sha256(part if isinstance(part, bytes) else ascii(part).encode()).digest())
    return total.hexdigest()
