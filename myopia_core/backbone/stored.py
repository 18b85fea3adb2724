"""Linear layers whose weights stay as they are stored: in fp8, or in main memory when the device has no room.

A large transformer is nearly all such layers. Each weight is fetched for the forward pass and again for the backward
one, so that the device holds one widened copy at a time.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .devices import free_bytes
from .memory import GB


class _Fetched(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(weight)
        return functional.linear(features, weight.to(features.device).to(features.dtype), bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient @ context.saved_tensors[0].to(gradient.device).to(gradient.dtype), None, None


class StoredLinear(nn.Linear):
    runs_as: tuple[torch.device, torch.dtype]

    def forward(self, features: Tensor) -> Tensor:
        bias = None if self.bias is None else self.bias.to(features.dtype)
        if (self.weight.device, self.weight.dtype) == (features.device, features.dtype):
            return functional.linear(features, self.weight, bias)
        return _Fetched.apply(features, self.weight, bias)

    def make_trainable(self) -> None:
        self.weight.data = self.weight.data.to(*self.runs_as)


def linear_layers(network: nn.Module) -> dict[str, Any]:
    """By their weights' names. A host's quantised layers are known only by their class's name."""
    layers = network.named_modules()
    return {f"{name}.weight": each for name, each in layers if type(each).__name__ in ("Linear", "StoredLinear")}


def keep_stored(layer: Any, device: torch.device, dtype: torch.dtype) -> None:
    """Changes the class of a linear layer that needs it, so it must not be the host's own."""
    if layer.weight.device.type != device.type or layer.weight.itemsize == 1 or not isinstance(layer, nn.Linear):
        layer.__class__, layer.runs_as = StoredLinear, (device, dtype)


class Room:
    """Hands out a device's free memory to a denoiser's linear weights, less what working at `side` pixels takes."""

    def __init__(self, device: torch.device, side: int) -> None:
        self._device, self._left = device, free_bytes(device) - (1.5 + 2.5 * (side / 1024) ** 2) * GB

    def place(self, weight: Tensor) -> Tensor:
        self._left -= weight.nbytes
        return weight.to(self._device if self._left > 0 else "cpu")
