"""The seam: all that the core knows of a model. Each host adapts to it once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor, nn

from ..imaging.tensors import Size
from .lora import LoraNames
from .schedule import Schedule

#: An encoded prompt: the denoiser's keyword arguments, each with a batch of one.
Condition = dict[str, Tensor]
DOWNSCALE = 8
FAMILY_NAMES = "Stable Diffusion 1.x, 2.x, XL or 3, or Flux.1"


@dataclass(frozen=True)
class Autoencoder:
    """A VAE between fp32 images in [0, 1] and fp32 latents on the denoiser's scale. Both ways are differentiable."""

    network: nn.Module
    to_latents: Callable[[Tensor], Tensor]  # the posterior's mean, from pixels in [-1, 1]
    to_pixels: Callable[[Tensor], Tensor]
    device: torch.device
    dtype: torch.dtype
    channels: int
    scale: float | Tensor  # A tensor has a value for each channel, as [C, 1, 1].
    shift: float | Tensor = 0.0
    downscale: int = DOWNSCALE  # The side of the square of pixels that one latent stands for.

    def encode(self, images: Tensor) -> Tensor:
        pixels = (images.to(self.device) * 2 - 1).to(self.dtype).contiguous()
        return (self.to_latents(pixels).float() - self.shift) * self.scale

    def decode(self, latents: Tensor) -> Tensor:
        pixels = self.to_pixels((latents / self.scale + self.shift).to(self.dtype))
        return (pixels.float() / 2 + 0.5).clamp(0, 1)

    def round_trip(self, images: Tensor) -> Tensor:
        return self.decode(self.encode(images))


class Backbone(Protocol):
    name: str
    vae: Autoencoder
    schedule: Schedule
    #: An image's sides must be multiples of this.
    multiple: int
    #: The side of the square images that the model was trained on.
    native_size: int
    lora_names: LoraNames
    #: False for a denoiser that is quantised, or too large for the device. The cloak then uses its forward pass only.
    differentiable: bool

    @property
    def networks(self) -> dict[str, nn.Module]:
        """What training can change: the denoiser under "unet", and the text encoders under any other key."""

    def condition(self, prompt: str, size: Size) -> Condition:
        """Encodes a prompt for images of this size. Differentiable in the text encoders."""

    def denoise(self, noisy: Tensor, t: Tensor, condition: Condition) -> Tensor:
        """The fp32 estimate of the clean latents. Differentiable in `noisy`, `condition` and the denoiser."""

    def fork(self) -> "Backbone":
        """A trainable copy that shares the weights. Hook its networks or replace their parameters; never write.

        A model that cannot be trained at all raises `MyopiaError`.
        """


def for_batch(condition: Condition, batch: int) -> Condition:
    return {key: value.expand(batch, *value.shape[1:]) for key, value in condition.items()}


def denoising_loss(
    backbone: Backbone, latents: Tensor, draw: Tensor, t: Tensor, condition: Condition, distilled: bool = False
) -> Tensor:
    """The mean squared error that every trainer minimises, for each item of the batch.

    `distilled` has the same value, but the denoiser's estimate counts as a constant in its gradient.
    """
    schedule = backbone.schedule
    with torch.set_grad_enabled(torch.is_grad_enabled() and not distilled):
        estimate = backbone.denoise(schedule.add_noise(latents, draw, t), t, condition)
    return schedule.output_error(estimate - latents, t).square().mean((1, 2, 3))
