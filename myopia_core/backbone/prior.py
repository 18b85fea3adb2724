"""The built-in prior: the real Stable Diffusion VAE with the best linear denoiser for face latents.

It takes latents to be Gaussian, with a covariance between the channels for each spatial frequency. The best denoiser
for that is a Wiener filter. It approximates the UNet at the high noise levels that MYOPIA samples, and nowhere else.
"""

import json
from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn

from ..errors import MyopiaError
from ..imaging.dct import dct_matrix
from ..imaging.tensors import Size
from .base import DOWNSCALE, Autoencoder, Condition
from .lora import LoraNames
from .schedule import Schedule

VAE_NAME = "stabilityai/sd-vae-ft-mse"
SD_SCALE = 0.18215
STATISTICS = Path(__file__).with_name("prior.json")
BANDS_TO_NYQUIST = 64


@cache
def _statistics() -> dict[str, list]:
    return json.loads(STATISTICS.read_text())


def frequency_bands(height: int, width: int) -> Tensor:
    """The radial band of each DCT coefficient of a latent of this size."""
    radius = torch.hypot(torch.arange(height)[:, None] / height, torch.arange(width) / width)
    return (radius * BANDS_TO_NYQUIST).round().long()


@torch.no_grad()
def signature(vae: Autoencoder) -> Tensor:
    """The unscaled mean latents of red, green and blue. They tell latent spaces of the same shape apart."""
    colours = torch.eye(3)[:, :, None, None].expand(-1, -1, 32, 32)
    return (vae.encode(colours) / vae.scale + vae.shift).mean((2, 3)).cpu()


def is_sd_vae(vae: Autoencoder) -> bool:
    """Whether this VAE encodes into the latent space of SD 1.x and 2.x, as their fine-tuned VAEs do too."""
    expected = torch.tensor(_statistics()["signature"])
    return vae.channels == expected.shape[1] and bool((signature(vae) - expected).norm() < 0.3 * expected.norm())


class PriorBackbone:
    name = "the built-in prior (an approximation of Stable Diffusion 1.x and 2.x)"
    multiple = DOWNSCALE
    native_size = 512
    differentiable = True

    def __init__(self, vae: Autoencoder) -> None:
        if not is_sd_vae(vae):
            raise MyopiaError(
                "The built-in prior needs the VAE of Stable Diffusion 1.x or 2.x, and this is another. "
                "Use that VAE, or give the model that this one belongs to."
            )
        self.vae = vae
        self.schedule = Schedule.stable_diffusion(vae.device)
        self.lora_names = LoraNames()
        self.networks: dict[str, nn.Module] = {}

    def condition(self, prompt: str, size: Size) -> Condition:
        """The prior reads no prompt: its condition is the Gaussian, laid out for this size."""
        height, width = size[0] // DOWNSCALE, size[1] // DOWNSCALE
        variances, axes = torch.linalg.eigh(torch.tensor(_statistics()["covariance"]))
        bands = frequency_bands(height, width).clamp(max=len(axes) - 1)
        gaussian = {
            "mean": torch.tensor(_statistics()["mean"]).view(-1, 1, 1),
            "variances": variances[bands].movedim(-1, 0),
            "axes": axes[bands],
            "rows": dct_matrix(height),
            "columns": dct_matrix(width),
        }
        return {key: value[None].to(self.vae.device) for key, value in gaussian.items()}

    def denoise(self, noisy: Tensor, t: Tensor, condition: Condition) -> Tensor:
        mean, variances, axes, rows, columns = (value[0] for value in condition.values())
        signal, noise = self.schedule.levels(t)
        spectrum = torch.einsum("hwck,bchw->bkhw", axes, rows @ (noisy - signal * mean) @ columns.T)
        spectrum = spectrum * signal * variances / (signal**2 * variances + noise**2)
        return mean + rows.T @ torch.einsum("hwck,bkhw->bchw", axes, spectrum) @ columns

    def fork(self) -> "PriorBackbone":
        return self  # there is nothing to train
