"""One of the models that the noise is optimised against, with what it keeps from one photo to the next."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from ..backbone.base import Backbone, Condition, denoising_loss
from ..backbone.memory import by_area, denoiser_bytes, encoder_bytes
from ..backbone.randomness import RandomSource
from ..backbone.sampling import sample, starting_noise
from ..backbone.training import Example, Prompts
from ..imaging.tensors import Size, resampling, resize, size_of, working_size
from ..progress import Callback
from .eot import augment
from .frame import Frame
from .settings import CloakSettings
from .surrogate import Surrogate

PICTURE_BYTES = 20 * 12  # for each pixel: the photo, mask, cloak, their gradients and transforms, in fp32


def half_normal_timestep(count: int, rng: RandomSource) -> Tensor:
    """One of `count` timesteps, mostly among the noisiest, where a model settles whose face it is drawing."""
    below_top = (rng.normal(1) * 0.25).abs().clamp(max=0.999)
    return (count - count * below_top).long().clamp(max=count - 1)


class TargetModel:
    """Its surrogate trains on the references that it is given, or else on the photo being cloaked."""

    def __init__(self, backbone: Backbone, settings: CloakSettings, seed: int) -> None:
        self.backbone, self._settings, self._seed = backbone, settings, seed
        trainable = backbone.networks and backbone.differentiable
        self.learns = bool(trainable and settings.surrogate_steps and (settings.surrogate_rate or settings.text_rate))
        self._distilled = settings.gradient == "distilled" or not backbone.differentiable
        self._prompts = Prompts(backbone)
        self._references: list[Example] = []
        self._class_images: list[Example] = []
        self._encoder_bytes = by_area(partial(encoder_bytes, backbone.vae), 2 * backbone.vae.downscale)
        differentiated = backbone.networks and (self.learns or not self._distilled)
        self._denoiser_bytes = by_area(partial(denoiser_bytes, backbone), 64) if differentiated else lambda pixels: 0.0

    def working_size(self, photo: Size) -> Size:
        return working_size(photo, self._settings.size or self.backbone.native_size, self.backbone.multiple)

    def needed_bytes(self, photo: Size) -> float:
        """With no recomputation."""
        height, width = self.working_size(photo)
        parts = self._encoder_bytes(height * width), self._denoiser_bytes(height * width)
        return PICTURE_BYTES * height * width + (max(parts) if self._distilled else sum(parts))

    def add_reference(self, photo: Tensor) -> None:
        """A clean RGB photo of the person."""
        if self.learns:
            self._references.append(self._example(photo))

    def surrogate(self, photo: Tensor, rng: RandomSource, callback: Callback) -> Surrogate | None:
        if not self.learns:
            return None
        for index in range(len(self._class_images), self._settings.class_images):
            self._class_images.append(self._class_image(index, callback))
        photos = self._references or [self._example(photo)]
        return Surrogate(self.backbone, self._prompts, photos, self._class_images, self._settings, rng)

    def loss(
        self, surrogate: Surrogate | None, frames: Sequence[Frame], rngs: Sequence[RandomSource]
    ) -> Callable[[Sequence[Tensor]], Tensor]:
        """The attacker's training loss on heads of one shape, for a new transform, timestep and noise at each call."""
        settings, size = self._settings, self.working_size(size_of(frames[0].photo))
        backbone, finest = surrogate.backbone if surrogate else self.backbone, frames[0].working
        condition: Condition = (surrogate.condition if surrogate else self._prompts)(settings.prompt, size)
        rows, columns = (resampling(each, backbone.vae.device) for each in zip(finest, size, strict=True))

        def seen(frame: Frame, cloak: Tensor, rng: RandomSource) -> Tensor:
            view = frame.view(cloak) if size == finest else rows @ frame.view(cloak) @ columns.T
            return augment(view, settings.eot, rng)

        def loss(cloaks: Sequence[Tensor]) -> Tensor:
            latents = backbone.vae.encode(torch.cat(list(map(seen, frames, cloaks, rngs))))
            t = torch.cat([half_normal_timestep(len(backbone.schedule), rng) for rng in rngs])
            draw = torch.stack([rng.normal(*latents.shape[1:]) for rng in rngs])
            return denoising_loss(backbone, latents, draw, t, condition, self._distilled).sum()

        return loss

    def _class_image(self, index: int, callback: Callback) -> Example:
        prompt, size = self._settings.class_prompt, self.working_size((1, 1))
        start = starting_noise(self.backbone, size, [self._seed + 1 + index])
        positive, negative = self._prompts(prompt, size), self._prompts("", size)
        return Example(sample(self.backbone, start, positive, negative, callback=callback), prompt)

    @torch.no_grad()
    def _example(self, photo: Tensor) -> Example:
        image = resize(photo, self.working_size(size_of(photo))).clamp(0, 1)
        return Example(self.backbone.vae.encode(image[None]), self._settings.prompt)
