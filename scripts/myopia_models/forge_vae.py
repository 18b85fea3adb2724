"""Any VAE of Forge or Forge Neo, with gradients."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from myopia_core.backbone.base import Autoencoder
from myopia_core.backbone.devices import Placement

from .twins import twin_of

TRIAL_SIDE = 32


class _WithoutNoise(TorchFunctionMode):
    """The host's VAEs sample from their posterior, and cannot be asked for its mean. This gives them zeros to add."""

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        return (torch.zeros if function is torch.randn else function)(*args, **kwargs or {})


def autoencoder(vae: Any, device: torch.device, frames: bool) -> Autoencoder:
    """With `frames` it is a video model's VAE, to which a photo is a clip of one frame."""
    dtype = Placement(device, vae.vae_dtype).vae_dtype
    twin = twin_of(vae.first_stage_model, device, dtype)
    colours = next(each.in_channels for each in twin.encoder.modules() if hasattr(each, "kernel_size"))

    def as_host(batch: Tensor) -> Tensor:
        return batch.unsqueeze(2) if frames else batch

    def as_ours(batch: Tensor) -> Tensor:
        return batch.squeeze(2) if frames else batch

    def to_latents(pixels: Tensor) -> Tensor:
        opaque = functional.pad(pixels, (0, 0, 0, 0, 0, colours - 3), value=1)  # Some VAEs take an alpha channel.
        with _WithoutNoise():
            return as_ours(twin.encode(as_host(opaque)))

    channels, side = to_latents(torch.zeros(1, 3, TRIAL_SIDE, TRIAL_SIDE, device=device, dtype=dtype)).shape[1:3]
    zeros = torch.zeros(1, channels, 1, 1, device=device)
    shift, unit = (as_ours(twin.process_out(as_host(each)))[0] for each in (zeros, zeros + 1))
    return Autoencoder(
        network=twin,
        to_latents=to_latents,
        to_pixels=lambda latents: as_ours(twin.decode(as_host(latents)))[:, :3],
        device=device,
        dtype=dtype,
        channels=channels,
        scale=1 / (unit - shift),
        shift=shift,
        downscale=TRIAL_SIDE // side,
    )
