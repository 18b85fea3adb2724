"""Differentiable twins of ComfyUI's networks.

The host's loaded weights cannot be differentiated: they are inference tensors, they may sit partly off the device,
and dynamic VRAM takes each one away as soon as its layer has run, before a backward pass could use it. So the host is
asked to unload, and twins of its networks take their place on the device for as long as a node runs. A twin's weight
is the host's own memory when it needs no move, cast or LoRA, and one in fp8 stays so.
This is the same for every loader and VRAM mode.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import comfy.lora
import torch
from comfy.ldm.modules.diffusionmodules.model import normal_attention, pytorch_attention, xformers_attention
from comfy.quant_ops import QuantizedTensor, TensorCoreFP8E4M3Layout, TensorCoreFP8E5M2Layout
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from ...myopia_core.backbone.memory import is_block
from ...myopia_core.backbone.shadow import alias, shadow
from ...myopia_core.backbone.stored import WeightPlacer, keep_stored, linear_layers
from ...myopia_core.errors import MyopiaError

# How the host streams a layer's weights to the device. A twin has its own way.
STREAMING = ("_v", "_v_weight", "_v_bias", "_v_signature", "_prefetch", "weight_function", "bias_function")
FP8 = (TensorCoreFP8E4M3Layout, TensorCoreFP8E5M2Layout)


def _own_inputs(module: nn.Module, *inputs: Any) -> Any:
    """The host adds to this module's input in place, and the backward pass needs it as it was."""
    return tree_map_only(Tensor, lambda each: each.clone(), inputs)


def guard_inputs(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, nn.LayerNorm | nn.RMSNorm) or is_block(module):
            module.register_forward_pre_hook(_own_inputs, with_kwargs=True)


def _is_readable(tensor: Tensor) -> bool:
    return isinstance(tensor, QuantizedTensor) or type(tensor) in (Tensor, nn.Parameter)


def has_twin(patcher: Any) -> bool:
    """Other packs' quantised weights, such as GGUF's, are tensors of their own class or packed into integers."""
    return all(_is_readable(each) and each.is_floating_point() for each in patcher.model.parameters())


def twin_widens(patcher: Any) -> bool:
    """Of the host's own quantised forms, a twin keeps only fp8 as it is stored."""
    return any(isinstance(each, QuantizedTensor) and each.layout_cls not in FP8 for each in patcher.model.parameters())


def _plain(tensor: Tensor) -> Tensor:
    if not _is_readable(tensor):
        raise MyopiaError(f"Quantised weights ({type(tensor).__name__}) have no gradient. Load the plain or fp8 file.")
    if isinstance(tensor, QuantizedTensor):
        return alias(tensor.dequantize())
    # Dynamic VRAM leaves a weight that the file lacks without memory, and runs it as zeros.
    return torch.zeros(tensor.shape) if tensor.is_meta else alias(tensor)


def _in_fp8(tensor: Tensor) -> tuple[Tensor, float] | None:
    """Its values and their scale, if that is how it is stored."""
    if isinstance(tensor, QuantizedTensor) and tensor.layout_cls in FP8:
        values, scale = tensor.layout_cls.get_plain_tensors(tensor)
        return alias(values), float(scale)
    return (_plain(tensor), 1.0) if tensor.dtype in (torch.float8_e4m3fn, torch.float8_e5m2) else None


def _amended(patches: list[Any], name: str, scale: float, weight: Tensor) -> Tensor:
    return comfy.lora.calculate_weight(patches, weight.mul_(scale), name)


def twin_of(
    patcher: Any,
    device_for: Callable[[str], torch.device],
    dtype_for: Callable[[str, Tensor], torch.dtype],
    placer: WeightPlacer | None = None,
) -> Any:
    """Of an unloaded patcher's network, with its weight patches. `placer` places its linear weights."""
    linear, amends = linear_layers(patcher.model), {}

    def convert(name: str, tensor: Tensor) -> Tensor:
        device, patches = device_for(name), patcher.patches.get(name, [])
        if name in linear and (stored := _in_fp8(tensor)):
            weight, scale = stored
            amends[name] = partial(_amended, patches, name, scale) if patches or scale != 1 else None
        else:
            dtype = dtype_for(name, weight := _plain(tensor))
            if patches:
                weight = comfy.lora.calculate_weight(patches, weight.to(device, torch.float32, copy=True), name)
                dtype = dtype if dtype.itemsize > 1 else torch.bfloat16  # fp8 would round the patch away
            weight = weight.to(dtype) if weight.is_floating_point() else weight
        return placer.place(weight) if placer and name in linear else weight.to(device)

    with torch.no_grad():
        twin = shadow(patcher.model, convert)
    for name, layer in linear_layers(twin).items():
        keep_stored(layer, device_for(name), dtype_for(name, torch.empty(0)))
        layer.amend = amends.get(name)
    for module in twin.modules():
        for attribute in STREAMING:
            vars(module).pop(attribute, None)
        for attribute, value in vars(module).items():
            if value is normal_attention or value is xformers_attention:  # A VAE keeps the host's choice.
                vars(module)[attribute] = pytorch_attention
        if getattr(module, "fused_norm", None) is True:  # an inference-only kernel of newer hosts
            module.fused_norm = False
        if getattr(module, "parallel", None) is False:  # Frame by frame, a preview VAE detaches what it passes on.
            module.parallel = True
    return twin
