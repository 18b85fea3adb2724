"""The adapter for diffusers' VAEs."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .base import Autoencoder
from .shadow import shadow

WAN_VAES = ("AutoencoderKLWan", "AutoencoderKLQwenImage")  # The second is a fine-tuned copy of the first.


class _FirstFrame(nn.Conv3d):
    """A causal convolution of one frame. The frames before it are zero, so a third of the kernel does all the work."""

    _padding: tuple[int, ...]

    def forward(self, video: Tensor) -> Tensor:
        padding = self._padding[2], self._padding[0]
        return functional.conv2d(video[:, :, 0], self.weight[:, :, -1], self.bias, self.stride[1:], padding)[:, :, None]


def _for_one_frame(twin: Any) -> None:
    """Also stops it from keeping features for the next frame: a block that is recomputed would read its own."""
    twin._feat_map = twin._enc_feat_map = None
    twin.clear_cache = lambda: None
    for layer in twin.modules():
        if type(layer).__name__.endswith("CausalConv3d"):
            layer.__class__ = _FirstFrame


def _mean(encoded: Any) -> Tensor:
    return encoded.latent_dist.mean if "latent_dist" in encoded else encoded[0]


def _standardised(vae: Autoencoder, mean: Any, deviation: Any) -> Autoencoder:
    mean, deviation = (torch.as_tensor(each).to(vae.device, torch.float32).view(-1, 1, 1) for each in (mean, deviation))
    return replace(vae, shift=mean, scale=1 / deviation)


def _on_one_frame(vae: Autoencoder) -> Autoencoder:
    return replace(
        vae,
        to_latents=lambda pixels: vae.to_latents(pixels[:, :, None])[:, :, 0],
        to_pixels=lambda latents: vae.to_pixels(latents[:, :, None])[:, :, 0],
    )


def _packed(vae: Autoencoder) -> Autoencoder:
    """Each square of 2 x 2 latents becomes one."""
    return replace(
        vae,
        to_latents=lambda pixels: functional.pixel_unshuffle(vae.to_latents(pixels), 2),
        to_pixels=lambda latents: vae.to_pixels(functional.pixel_shuffle(latents, 2)),
        channels=4 * vae.channels,
        downscale=2 * vae.downscale,
    )


def autoencoder(vae: Any) -> Autoencoder:
    """Works on a frozen twin, on the device and in the precision that the VAE already has."""
    kind, twin, config = type(vae).__name__, shadow(vae), vae.config
    adapted = Autoencoder(
        network=twin,
        to_latents=lambda pixels: _mean(twin.encode(pixels)),
        to_pixels=lambda latents: twin.decode(latents).sample,
        device=vae.device,
        dtype=vae.dtype,
        channels=config.get("latent_channels") or config.z_dim,
        scale=config.get("scaling_factor") or 1.0,
        shift=config.get("shift_factor") or 0.0,
        downscale=getattr(vae, "spatial_compression_ratio", None) or 2 ** (len(config.block_out_channels) - 1),
    )
    if kind == "AutoencoderKLFlux2":
        deviation = (vae.bn.running_var.float() + config.batch_norm_eps).sqrt()
        return _standardised(_packed(adapted), vae.bn.running_mean, deviation)
    if kind in WAN_VAES:
        _for_one_frame(twin)
        adapted = _standardised(adapted, config.latents_mean, config.latents_std)
    return _on_one_frame(adapted) if any(isinstance(each, nn.Conv3d) for each in twin.modules()) else adapted
