"""Differentiable twins of the WebUIs' networks.

Each host rewrites its layers for inference: they merge LoRAs into their weights, add in place, stream from main memory
or switch inference mode on. A twin has plain layers in their place, on the same memory wherever no move or cast is due.
"""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from myopia_core.backbone.shadow import alias, shadow
from myopia_core.backbone.stored import StoredLinear, WeightPlacer, linear_layers

PLAIN_LAYERS = {"Conv2d": nn.Conv2d, "GroupNorm": nn.GroupNorm, "GroupNorm32": nn.GroupNorm, "LayerNorm": nn.LayerNorm}
# What hosts and their extensions set on a module. Each would lead back to the host's own, or write to a shared weight.
ATTACHED = ("forward", "encode", "decode", "network_layer_name", "network_weights_backup", "network_bias_backup")


def attend(query: Tensor, key: Tensor, value: Tensor, heads: int, mask: Tensor | None = None) -> Tensor:
    """Attention on tensors of [batch, tokens, channels]."""
    query, key, value = (each.unflatten(2, (heads, -1)).transpose(1, 2) for each in (query, key, value))
    return functional.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2).flatten(2)


def _cross_attention(self: Any, tokens: Tensor, context: Tensor) -> Tensor:
    return self.to_out(attend(self.to_q(tokens), self.to_k(context), self.to_v(context), self.heads))


def _transformer_block(self: Any, tokens: Tensor, context: Tensor, **_: Any) -> Tensor:
    normed = self.norm1(tokens)
    tokens = tokens + self.attn1(normed, context if self.disable_self_attn else normed)
    tokens = tokens + self.attn2(self.norm2(tokens), context)
    return tokens + self.ff(self.norm3(tokens))


def _spatial_attention(self: Any, features: Tensor) -> Tensor:
    normed = self.norm(features)
    query, key, value = (layer(normed).flatten(2).mT.contiguous() for layer in (self.q, self.k, self.v))
    return features + self.proj_out(attend(query, key, value, 1).mT.reshape(features.shape))


def _text_layer(self: Any, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
    tokens = tokens + self.self_attn(self.layer_norm1(tokens), mask)
    return tokens + self.mlp(self.layer_norm2(tokens))


FORWARDS: dict[str, Callable[..., Tensor]] = {
    "CrossAttention": _cross_attention,
    "MemoryEfficientCrossAttention": _cross_attention,
    "BasicTransformerBlock": _transformer_block,
    "AttnBlock": _spatial_attention,
    "MemoryEfficientAttnBlock": _spatial_attention,
    "CLIPLayer": _text_layer,
}


@cache
def _differentiable(kind: Any) -> type:
    """The class for a twin of this class of module."""
    if kind.__name__ in PLAIN_LAYERS:
        return PLAIN_LAYERS[kind.__name__]
    forward = next((FORWARDS[each.__name__] for each in kind.__mro__ if each.__name__ in FORWARDS), None)
    if not forward and kind.forward.__module__.startswith("backend."):  # Forge Neo decorates it with inference mode.
        forward = inspect.unwrap(kind.forward)
    return type(kind.__name__, (kind,), {"forward": forward}) if forward and forward is not kind.forward else kind


def is_plain(network: nn.Module) -> bool:
    """Whether its weights are numbers as they stand, and not quantised."""
    return all(
        type(weight) in (Tensor, nn.Parameter) and weight.is_floating_point() and "scale_weight" not in name
        for name, weight in network.named_parameters()
    )


def twin_of(
    network: nn.Module,
    device: torch.device,
    dtype: torch.dtype,
    placer: WeightPlacer | None = None,
    originals: Mapping[int, Tensor] | None = None,
) -> Any:
    """A twin that computes in `dtype`. Its linear weights keep their precision, and `placer` finds room for them.

    `originals` has weights to take in place of the network's own, by the ids of those.
    """
    linear = linear_layers(network)

    def convert(name: str, tensor: Tensor) -> Tensor:
        weight = alias((originals or {}).get(id(tensor), tensor))
        if name not in linear:
            return weight.to(device, dtype if weight.is_floating_point() else weight.dtype)
        return placer.place(weight) if placer and weight.device.type != device.type else weight.to(device)

    with torch.no_grad():
        twin = shadow(network, convert)
    module: Any
    for module in twin.modules():
        module.__class__ = _differentiable(module.__class__)
        module._forward_pre_hooks.clear()
        module._forward_hooks.clear()
        for attribute in ATTACHED:
            vars(module).pop(attribute, None)
        if getattr(module, "padding_mode", None) == "circular":  # The host's last picture was a tile.
            module.padding_mode = "zeros"
    for layer in linear_layers(twin).values():
        layer.__class__, layer.runs_as = StoredLinear, (device, dtype)
    return twin
