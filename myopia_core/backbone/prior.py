"""The built-in prior: a real VAE with the best linear denoiser for its latents.

It takes latents to be Gaussian, with a covariance between the channels for each spatial frequency. The best denoiser
for that is a Wiener filter. It approximates a model at the high noise levels that MYOPIA samples, and nowhere else.
"""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn

from ..imaging.dct import dct_matrix
from ..imaging.tensors import Size
from .base import Autoencoder, Condition
from .lora import LoraNames
from .prior_statistics import Statistics, frequency_bands, statistics_of
from .schedule import Schedule

VAE_NAME = "stabilityai/sd-vae-ft-mse"
SD_SCALE = 0.18215
STATISTICS = Path(__file__).with_name("prior.json")


@cache
def _shipped() -> dict[str, list]:
    return json.loads(STATISTICS.read_text())


@torch.no_grad()
def signature(vae: Autoencoder) -> Tensor:
    """The unscaled mean latents of red, green and blue. They tell latent spaces of the same shape apart."""
    colours = torch.eye(3)[:, :, None, None].expand(-1, -1, 32, 32)
    return (vae.encode(colours) / vae.scale + vae.shift).mean((2, 3)).cpu()


def is_sd_vae(vae: Autoencoder) -> bool:
    """Whether this VAE encodes into the latent space of SD 1.x and 2.x, as their fine-tuned VAEs do too."""
    expected = torch.tensor(_shipped()["signature"])
    return vae.channels == expected.shape[1] and bool((signature(vae) - expected).norm() < 0.3 * expected.norm())


def _rows_of_bands(bands: Tensor, count: int) -> tuple[Tensor, int]:
    """Lays coefficients out in a table with a row for each band. Returns each one's place in it, and its width."""
    ranks = (bands == torch.arange(count)[:, None]).cumsum(1).gather(0, bands[None])[0]
    width = int(ranks.max())
    return bands * width + ranks - 1, width


class PriorBackbone:
    """Takes any VAE, whatever its scale and shift: `vae` is that VAE on the prior's own scale.

    The VAE of SD 1.x and 2.x has statistics that were fitted on portraits. Any other's are fitted on its first use,
    unless they are given.
    """

    differentiable = True

    def __init__(self, vae: Autoencoder, statistics: Statistics | None = None) -> None:
        unscaled = replace(vae, scale=1.0, shift=0.0)
        if not statistics and is_sd_vae(unscaled):
            self.name = "the built-in prior (an approximation of Stable Diffusion 1.x and 2.x)"
            self.native_size, scale = 512, SD_SCALE
            statistics = {key: torch.tensor(value) for key, value in _shipped().items()}
        else:
            self.name = "the built-in prior (an approximation of the models that use this VAE)"
            statistics = statistics or statistics_of(unscaled)
            self.native_size, scale = 1024, float(statistics["scale"])
        self._mean = statistics["mean"].view(-1, 1, 1)
        self._variances, self._axes = torch.linalg.eigh(statistics["covariance"])
        self.vae = replace(unscaled, scale=scale)
        self.multiple = vae.downscale
        self.schedule = Schedule.stable_diffusion(vae.device)
        self.lora_names = LoraNames()
        self.networks: dict[str, nn.Module] = {}

    def condition(self, prompt: str, size: Size) -> Condition:
        """The prior reads no prompt: its condition is the Gaussian, laid out for this size."""
        height, width = size[0] // self.vae.downscale, size[1] // self.vae.downscale
        bands = frequency_bands(height, width).clamp(max=len(self._axes) - 1)
        places, longest = _rows_of_bands(bands.flatten(), len(self._axes))
        gaussian = {
            "mean": self._mean,
            "variances": self._variances.T.clamp(min=0)[..., None].expand(-1, -1, longest),
            "axes": self._axes,
            "places": places,
            "rows": dct_matrix(height),
            "columns": dct_matrix(width),
        }
        return {key: value[None].to(self.vae.device) for key, value in gaussian.items()}

    def denoise(self, noisy: Tensor, t: Tensor, condition: Condition) -> Tensor:
        mean, variances, axes, places, rows, columns = (value[0] for value in condition.values())
        signal, noise = self.schedule.levels(t)
        spectrum = rows @ (noisy - signal * mean) @ columns.T
        table = spectrum.new_zeros(len(spectrum), *variances.shape).flatten(2)
        table[..., places] = spectrum.flatten(2)
        components = torch.einsum("fck,bcfn->bkfn", axes, table.view(-1, *variances.shape))
        components = components * signal * variances / (signal**2 * variances + noise**2)
        filtered = torch.einsum("fck,bkfn->bcfn", axes, components).flatten(2)[..., places]
        return mean + rows.T @ filtered.view_as(spectrum) @ columns

    def fork(self) -> "PriorBackbone":
        return self  # there is nothing to train
