"""Where models that MYOPIA loads itself run, and in what precision. Inside a host, the host decides both."""

from dataclasses import dataclass

import psutil
import torch

from ..errors import MyopiaError


@dataclass(frozen=True)
class Placement:
    device: torch.device
    dtype: torch.dtype

    @property
    def vae_dtype(self) -> torch.dtype:
        """Some VAEs overflow in fp16."""
        return torch.float32 if self.dtype == torch.float16 else self.dtype


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    return psutil.virtual_memory().available  # which Apple's GPUs share


def place(device: str = "auto", precision: str = "auto") -> Placement:
    """By default the best device, in the fastest precision that its hardware has."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        target = torch.zeros(1, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise MyopiaError(f"The device {device!r} cannot be used: {str(error).splitlines()[0]}") from error
    if precision == "auto":
        if target.type == "cpu":
            precision = "bf16" if torch.__version__ >= "2.6" and torch.cpu._is_avx512_bf16_supported() else "fp32"
        else:
            native_bf16 = target.type == "cuda" and torch.cuda.get_device_capability(target)[0] >= 8
            precision = "bf16" if native_bf16 else "fp16"
    return Placement(target, {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}[precision])
