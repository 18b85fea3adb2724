"""Linear layers whose weights stay as they are stored: in fp8, or in main memory when the device has no room.

A large transformer is nearly all such layers. Each weight is fetched for the forward pass and again for the backward
one, so that the device holds one widened copy at a time.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .devices import free_bytes
from .memory import GB


class _Fetched(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, layer: "StoredLinear", bias: Tensor | None) -> Tensor:
        context.layer = layer
        return functional.linear(features, layer.fetched(features.device, features.dtype), bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient @ context.layer.fetched(gradient.device, gradient.dtype), None, None


class StoredLinear(nn.Linear):
    runs_as: tuple[torch.device, torch.dtype]
    #: Turns an fp32 copy of what is stored into the weight, where that has a scale or patches that fp8 cannot hold.
    amend: Callable[[Tensor], Tensor] | None = None

    @torch.no_grad()
    def fetched(self, device: torch.device, dtype: torch.dtype) -> Tensor:
        stored = self.weight.detach().to(device)
        return (self.amend(stored.float()) if self.amend else stored).to(dtype)

    def forward(self, features: Tensor) -> Tensor:
        bias = None if self.bias is None else self.bias.to(features.dtype)
        if (self.weight.device, self.weight.dtype) == (features.device, features.dtype):
            return functional.linear(features, self.weight, bias)
        return _Fetched.apply(features, self, bias)

    def make_trainable(self) -> None:
        self.weight.data, self.amend = self.fetched(*self.runs_as), None


def effective_weights(network: nn.Module) -> Iterator[Tensor]:
    """Its parameters, one at a time, with the values that it computes with."""
    amended = {id(each.weight): each for each in network.modules() if isinstance(each, StoredLinear) and each.amend}
    for weight in network.parameters():
        yield layer.fetched(*layer.runs_as) if (layer := amended.get(id(weight))) else weight


def linear_layers(network: nn.Module) -> dict[str, Any]:
    """By their weights' names. A host's quantised layers are known only by their class's name."""
    layers = network.named_modules()
    return {f"{name}.weight": each for name, each in layers if type(each).__name__ in ("Linear", "StoredLinear")}


def keep_stored(layer: Any, device: torch.device, dtype: torch.dtype) -> None:
    """Changes the class of a linear layer that needs it, so it must not be the host's own."""
    if layer.weight.device.type != device.type or layer.weight.itemsize == 1 or not isinstance(layer, nn.Linear):
        layer.__class__, layer.runs_as = StoredLinear, (device, dtype)


class WeightPlacer:
    """Hands out a device's free memory to a denoiser's linear weights, less what working at `side` pixels takes."""

    def __init__(self, device: torch.device, side: int) -> None:
        self._device, self._left = device, free_bytes(device) - (1.5 + 2.5 * (side / 1024) ** 2) * GB

    def place(self, weight: Tensor) -> Tensor:
        self._left -= weight.nbytes
        return weight.to(self._device if self._left > 0 else "cpu")
