"""MYOPIA (Wu et al., AAAI 2025): noise that makes a photo look already learned, so that training on it learns less."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from ..backbone.base import Backbone, Condition, denoising_loss
from ..backbone.chance import Chance
from ..backbone.devices import free_bytes
from ..backbone.memory import Plan, by_area, denoiser_bytes, encoder_bytes, plans, within_memory
from ..backbone.sampling import sample, starting_noise
from ..backbone.training import Example, Prompts
from ..images import Size, resize, size_of, working_size
from ..progress import Callback, Progress
from .descent import Descent, Term
from .eot import augment
from .frame import Frame
from .heads import Head
from .settings import CloakSettings
from .surrogate import Surrogate
from .visibility import Visibility


def half_normal_timestep(count: int, chance: Chance) -> Tensor:
    """One of `count` timesteps, mostly among the noisiest, where a model settles whose face it is drawing."""
    below_top = (chance.normal(1) * 0.25).abs().clamp(max=0.999)
    return (count - count * below_top).long().clamp(max=count - 1)


def sign_descent(base: Tensor, mask: Tensor, settings: CloakSettings, visibility: Visibility | None = None) -> Descent:
    """The authors' update, inside `mask`, the budget and the photo's range. A one-channel mask gives a grey cloak."""
    lowest, highest = (-base).clamp(min=-settings.budget / 255), (1 - base).clamp(max=settings.budget / 255)
    if mask.shape[1] == 1:
        lowest, highest = lowest.amax(1, keepdim=True), highest.amin(1, keepdim=True)

    def rule(cloak: Tensor, direction: Tensor, progress: float) -> Tensor:
        pace = settings.pace + (1 - settings.pace) * progress
        moved = cloak - pace * settings.step_size / 255 * direction.sign()
        moved = (settings.decay**pace * mask * moved).clamp(lowest, highest)
        return moved * visibility.room(moved, settings.visibility).clamp(max=1) if visibility else moved

    return Descent(torch.zeros_like(mask), rule, settings.steps)


class Noise:
    """The surrogate trains on the references that it is given, or else on the photo being cloaked."""

    def __init__(self, backbone: Backbone, settings: CloakSettings, seed: int) -> None:
        self._backbone, self._settings, self._seed = backbone, settings, seed
        self._prompts = Prompts(backbone)
        self._learns = bool(
            backbone.networks and settings.surrogate_steps and (settings.surrogate_rate or settings.text_rate)
        )
        self._rounds = min(settings.rounds, settings.steps) if self._learns else 1
        self.surrogate_steps = self._learns * self._rounds * settings.surrogate_steps
        self._references: list[Example] = []
        self._class_images: list[Example] = []
        self._encoder_bytes = by_area(partial(encoder_bytes, backbone.vae), 16)
        differentiated = backbone.networks and (self._learns or settings.gradient == "exact")
        self._denoiser_bytes = by_area(partial(denoiser_bytes, backbone), 64) if differentiated else lambda pixels: 0.0

    def add_reference(self, photo: Tensor) -> None:
        """A clean RGB photo of the person."""
        if self._learns:
            self._references.append(self._example(resize(photo, self.working_size(size_of(photo))).clamp(0, 1)[None]))

    def working_size(self, photo: Size) -> Size:
        return working_size(photo, self._settings.size or self._backbone.native_size, self._backbone.multiple)

    def __call__(self, photo: Tensor, head: Head, visibility: float, callback: Callback) -> Tensor:
        """The photo with its noise. How it is fitted into memory does not change it."""
        settings = replace(self._settings, visibility=visibility)
        return within_memory(lambda _: self._descend(photo, head, settings, callback), self._plans(size_of(photo)))

    def _plans(self, photo: Size) -> list[Plan]:
        """Some drivers swap, slowly, where others run out of memory. So what will not fit is not tried."""
        height, width = self.working_size(photo)
        parts = self._encoder_bytes(height * width), self._denoiser_bytes(height * width)
        needed = sum(parts) if self._settings.gradient == "exact" else max(parts)
        return plans() if needed <= free_bytes(self._backbone.vae.device) else plans()[-1:]

    def _descend(self, photo: Tensor, head: Head, settings: CloakSettings, callback: Callback) -> Tensor:
        """Alternates surrogate training and descent."""
        device, trained = self._backbone.vae.device, 0
        frame, chance = Frame(photo, head.weight, self.working_size(size_of(photo)), device), Chance(self._seed, device)
        visibility = Visibility(frame.base, head.box) if settings.visibility else None
        descent = sign_descent(frame.base, frame.mask(settings.mask), settings, visibility)

        def tick() -> None:
            done = (descent.steps + trained) / (settings.steps + self.surrogate_steps)
            callback(Progress(done, lambda: frame.preview(descent.state)))

        tick()
        surrogate = self._surrogate(frame, chance, tick) if self._learns else None
        backbone, encode = (surrogate.backbone, surrogate.condition) if surrogate else (self._backbone, self._prompts)
        for index in range(1, self._rounds + 1):
            for _ in surrogate.train(settings.surrogate_steps) if surrogate else ():
                trained += 1
                tick()
            loss = partial(self._loss, backbone, encode(settings.prompt, frame.working), frame, chance)
            for _ in descent.run([Term(loss)], until=settings.steps * index // self._rounds):
                tick()
        return frame.paste(descent.state, settings.budget)

    def _loss(self, backbone: Backbone, condition: Condition, frame: Frame, chance: Chance, cloak: Tensor) -> Tensor:
        """The attacker's training loss on the cloaked photo, for one transform, timestep and noise."""
        latents = backbone.vae.encode(augment(frame.view(cloak), self._settings.eot, chance))
        t = half_normal_timestep(len(backbone.schedule), chance)
        distilled = self._settings.gradient == "distilled"
        return denoising_loss(backbone, latents, chance.normal(*latents.shape), t, condition, distilled).sum()

    def _surrogate(self, frame: Frame, chance: Chance, tick: Callable[[], None]) -> Surrogate:
        for index in range(len(self._class_images), self._settings.class_images):
            self._class_images.append(self._class_image(index, lambda _: tick()))
        photos = self._references or [self._example(frame.clean)]
        return Surrogate(self._backbone, self._prompts, photos, self._class_images, self._settings, chance)

    def _class_image(self, index: int, callback: Callback) -> Example:
        prompt, size = self._settings.class_prompt, self.working_size((1, 1))
        start = starting_noise(self._backbone, size, [self._seed + 1 + index])
        positive, negative = self._prompts(prompt, size), self._prompts("", size)
        return Example(sample(self._backbone, start, positive, negative, callback=callback), prompt)

    @torch.no_grad()
    def _example(self, images: Tensor) -> Example:
        return Example(self._backbone.vae.encode(images), self._settings.prompt)
