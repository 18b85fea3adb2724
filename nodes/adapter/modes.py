"""The states that ComfyUI must be in, to run a model itself or to have twins made of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import comfy.model_management as management
import torch


@contextmanager
def host_mode(training: bool) -> Iterator[None]:
    """While it trains, the host avoids the kernels that have no backward pass."""
    before, management.in_training = getattr(management, "in_training", False), training
    try:
        with torch.inference_mode(not training):
            yield
    finally:
        management.in_training = before


def host_device() -> torch.device:
    return management.get_torch_device()


def unload(*patchers: Any) -> None:
    """Frees their devices. This also takes the host's LoRAs back out of its weights."""
    with host_mode(training=False):
        for device in {each.load_device for each in patchers}:
            management.free_memory(1e30, device)
