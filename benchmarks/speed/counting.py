"""Counting a run's arithmetic without doing it, so that a CPU can count for a GPU."""

from typing import Any

import torch
from models import fill
from torch import Tensor
from torch.utils import flop_counter
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

aten = torch.ops.aten
SMALL = 2e7  # operations with fewer are really done: they include the resampling, whose values matter


def _shapes(tensors: tuple[Tensor, ...], count: int) -> list[torch.Size]:
    return [each.shape for each in tensors[:count]]


# Torch's own formulas, with those of the CPU's kernels added.
FORMULAS = flop_counter.flop_registry | {
    aten._nnpack_spatial_convolution: lambda _, weight, *rest, out_val: 2 * out_val.numel() * weight[0].numel(),
    aten._scaled_dot_product_flash_attention_for_cpu: lambda *args, **_: flop_counter.sdpa_flop_count(
        *_shapes(args, 3)
    ),
    aten._scaled_dot_product_flash_attention_for_cpu_backward: (
        lambda *args, **_: flop_counter.sdpa_backward_flop_count(*_shapes(args, 4))
    ),
}


class DryRun(TorchDispatchMode):
    """Adds up convolutions, products and attention as FlopCounterMode does, and gives noise for their results."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.flop, self._device = 0, device

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function.overloadpacket not in FORMULAS:
            return function(*args, **kwargs)
        shapes, keywords = tree_map_only(Tensor, lambda each: each.to("meta"), (args, kwargs))
        if function.overloadpacket is aten._nnpack_spatial_convolution:
            result = shapes[0].new_empty(len(args[0]), len(args[1]), *args[0].shape[2:])
        else:
            result = function(*shapes, **keywords)
        flop = FORMULAS[function.overloadpacket](*shapes, **keywords, out_val=result)
        self.flop += flop
        if flop < SMALL or (function.overloadpacket in (aten.mm, aten.bmm) and result.dtype == torch.float32):
            return function(*args, **kwargs)
        return tree_map_only(Tensor, lambda each: fill(torch.empty_like(each, device=self._device), 0.5), result)
