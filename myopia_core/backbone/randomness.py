"""Seeded randomness that neither touches the host's generators nor makes the CPU wait for the device."""

import random

import torch
from torch import Tensor


class RandomSource:
    """Tensors are drawn on the device; choices that steer Python code are drawn from `python`."""

    def __init__(self, seed: int, device: torch.device) -> None:
        self.python = random.Random(seed)
        self.device = device
        self._generator = torch.Generator(device).manual_seed(seed)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator, device=self.device)

    def integers(self, below: int, count: int) -> Tensor:
        return torch.randint(below, (count,), generator=self._generator, device=self.device)
