"""A group normalisation and the SiLU after it, keeping one tensor for the backward pass where torch keeps two.

That is half of a VAE's activations. It costs a second normalisation, so only fp32, where they are largest, gets it.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

ORIGIN = "_myopia_origin"  # A normalised tensor's attribute: the function that made it, and that function's input.


class _Activation(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, normalised: Tensor, normalise: Callable[[Tensor], Tensor], source: Tensor) -> Tensor:
        context.normalise = normalise
        context.save_for_backward(source)
        return functional.silu(normalised)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return torch.ops.aten.silu_backward(gradient, context.normalise(*context.saved_tensors)), None, None


def _note_origin(layer: nn.Module, inputs: tuple[Tensor, ...], normalised: Tensor) -> None:
    if normalised.requires_grad and normalised.dtype == torch.float32 and len(inputs) == 1:
        setattr(normalised, ORIGIN, (layer.forward, inputs[0].detach()))


def _silu(features: Tensor) -> Tensor:
    origin = vars(features).pop(ORIGIN, None)
    # A tensor that was changed in place is no longer what its normalisation gives.
    return _Activation.apply(features, *origin) if origin and not features._version else functional.silu(features)


def lean_activations(twin: nn.Module) -> None:
    """Changes how the layers of `twin` compute, so it must not be the host's own module."""
    for layer in twin.modules():
        if isinstance(layer, nn.GroupNorm) and _note_origin not in layer._forward_hooks.values():
            layer.register_forward_hook(_note_origin)
        elif type(layer) is nn.SiLU:
            vars(layer)["forward"] = _silu
