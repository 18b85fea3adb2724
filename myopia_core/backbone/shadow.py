"""Copies of a module tree that share its weights."""

import copy
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from .activations import lean_activations
from .convolution import lean_convolutions
from .memory import allow_recomputation

M = TypeVar("M", bound=nn.Module)


def alias(tensor: Tensor) -> Tensor:
    """An ordinary tensor on the same memory. Autograd refuses the originals if they were made in inference mode."""
    empty = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
    return empty.set_(tensor.untyped_storage(), tensor.storage_offset(), tensor.size(), tensor.stride())


def shadow(module: M, convert: Callable[[str, Tensor], Tensor] = lambda name, tensor: alias(tensor)) -> M:
    """A frozen twin of `module`: hooks, attributes and parameters set on it never reach the original.

    `convert` gives the twin's tensor for each named parameter and buffer. By default that costs no memory.
    The twin computes the same values with leaner layers, and its blocks follow the memory plan.
    """
    twins: dict[int, Any] = {}  # what the original shares, the twin shares

    def twin_of(item: Any, name: str) -> Any:
        if item is None:
            return None
        if id(item) not in twins:
            if isinstance(item, nn.Module):
                twins[id(item)] = twin_module(item, name and f"{name}.")
            elif isinstance(item, nn.Parameter):
                twins[id(item)] = nn.Parameter(convert(name, item), requires_grad=False)
            else:
                twins[id(item)] = convert(name, item)
        return twins[id(item)]

    def twin_module(original: nn.Module, prefix: str) -> nn.Module:
        twin = copy.copy(original)
        twin.training = False
        for key, value in vars(original).items():
            if key in ("_modules", "_parameters", "_buffers"):
                vars(twin)[key] = {name: twin_of(item, prefix + name) for name, item in value.items()}
            elif "_hooks" in key or type(value) is dict:  # Some layers keep a cache in one as they run.
                vars(twin)[key] = copy.copy(value)
        return twin

    try:
        twin = twin_of(module, "")
    finally:
        twins.clear()  # the two functions refer to each other, and would keep every weight until a garbage collection
    lean_convolutions(twin)
    lean_activations(twin)
    allow_recomputation(twin)
    return twin
