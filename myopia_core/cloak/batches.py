"""Putting a photo's heads through a network together."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import torch

from ..progress import Callback, part

T = TypeVar("T")
MOST_HEADS = 16


def most_heads(device: torch.device) -> int:
    """A CPU gains nothing from a batch, and without one its result depends on no other face to the last bit."""
    return 1 if device.type == "cpu" else MOST_HEADS


def batches(items: Sequence[T], size: int, callback: Callback) -> Iterator[tuple[Sequence[T], Callback]]:
    """Yields each batch, with the callback for its part of the work."""
    for start in range(0, len(items), size):
        batch = items[start : start + size]
        yield batch, part(callback, start, len(items), len(batch))
