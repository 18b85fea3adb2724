"""Linear layers whose weights stay in GGUF's blocks, on the device or in main memory."""

from typing import Any

import torch
from torch import Tensor, nn

from .stored import StoredLinear


class GgufLinear(StoredLinear):
    """Its weight is plain bytes."""

    quant_type: Any

    @torch.no_grad()
    def fetched(self, device: torch.device, dtype: torch.dtype) -> Tensor:
        from diffusers.quantizers.gguf.utils import GGUFParameter, dequantize_gguf_tensor

        return dequantize_gguf_tensor(GGUFParameter(self.weight.to(device), quant_type=self.quant_type)).to(dtype)


def keep_in_blocks(denoiser: nn.Module, dtype: torch.dtype) -> None:
    """Takes over from diffusers' layers, which need their weights on the device. Other layers' weights are widened."""
    from diffusers.quantizers.gguf.utils import GGUFLinear, GGUFParameter, dequantize_gguf_tensor

    for layer in denoiser.modules():
        for name, weight in list(layer.named_parameters(recurse=False)):
            if not isinstance(weight, GGUFParameter):
                continue
            if isinstance(layer, GGUFLinear) and name == "weight":
                layer.__class__, layer.quant_type = GgufLinear, weight.quant_type
                plain = weight.as_tensor()
            else:
                plain = dequantize_gguf_tensor(weight).to(dtype)
            setattr(layer, name, nn.Parameter(plain, requires_grad=False))
