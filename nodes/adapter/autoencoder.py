"""ComfyUI's VAE as an autoencoder. To a video VAE, a picture is a clip of one frame."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ...myopia_core.backbone.base import Autoencoder
from ...myopia_core.errors import MyopiaError
from ...myopia_core.imaging.tensors import resize
from .modes import unload
from .twins import twin_of

SIDE = 64  # A multiple of every VAE's downscale.


def require_picture_vae(vae: Any) -> None:
    if vae is None:
        raise MyopiaError("Connect the model's vae.")
    vae.throw_exception_if_invalid()
    if vae.latent_dim not in (2, 3) or vae.output_channels < 3:
        raise MyopiaError("This VAE is for sound or shapes. Connect the VAE of an image or video model.")


def as_clip(pictures: Tensor, dimensions: int) -> Tensor:
    """Gives [B, C, H, W] an axis of time, if the host's latents have three dimensions."""
    return pictures.unsqueeze(2) if dimensions == 3 else pictures


def last_frame(clip: Tensor) -> Tensor:
    return clip[:, :, -1] if clip.ndim == 5 else clip


def _scale_and_shift(latents: Any, device: torch.device) -> tuple[Tensor, Tensor]:
    """A latent format scales and shifts each channel, so two points tell how."""
    zeros = as_clip(torch.zeros(1, latents.latent_channels, 1, 1), latents.latent_dimensions)
    at_zero, at_one = (last_frame(latents.process_in(each))[0].to(device) for each in (zeros, zeros + 1))
    return at_one - at_zero, at_zero / (at_zero - at_one)


def autoencoder(vae: Any, device: torch.device, latents: Any = None) -> Autoencoder:
    """On the scale of a model's latent format, or else on the VAE's own. Call it outside inference mode."""
    twin = twin_of(vae.patcher, lambda name: device, lambda name, tensor: vae.vae_dtype)

    def to_latents(pixels: Tensor) -> Tensor:
        images = vae.vae_encode_crop_pixels((pixels.float() / 2 + 0.5).movedim(1, -1)).movedim(-1, 1)
        pixels = vae.process_input(images).to(vae.vae_dtype).contiguous()
        return last_frame(twin.encode(as_clip(pixels, vae.latent_dim)))

    # It is measured, because the host's own figure is wrong for some preview VAEs.
    downscale = SIDE // to_latents(torch.zeros(1, 3, SIDE, SIDE, device=device)).shape[-1]

    def to_pixels(encoded: Tensor) -> Tensor:
        pixels = last_frame(twin.decode(as_clip(encoded, vae.latent_dim)))[:, :3]
        pixels = vae.process_output(pixels.to(torch.float32, copy=True)) * 2 - 1  # The host works in place.
        size = encoded.shape[-2] * downscale, encoded.shape[-1] * downscale  # Some decoders give another size.
        return torch.stack([resize(each, size) for each in pixels])

    scale, shift = _scale_and_shift(latents, device) if latents else (1.0, 0.0)
    return Autoencoder(twin, to_latents, to_pixels, device, vae.vae_dtype, vae.latent_channels, scale, shift, downscale)


@torch.inference_mode(False)
def round_trip(vae: Any) -> Callable[[Tensor], Tensor]:
    """What a VAE keeps of each picture in a batch. The host's own encoder would take the batch for one video."""
    require_picture_vae(vae)
    unload(vae.patcher)
    return autoencoder(vae, vae.device).round_trip
