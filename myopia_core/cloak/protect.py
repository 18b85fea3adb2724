"""MYOPIA (Wu et al., AAAI 2025): noise that makes a photo look already learned, so that training on it learns less."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from ..backbone.base import Backbone, Condition, denoising_loss
from ..backbone.chance import Chance
from ..backbone.sampling import sample, starting_noise
from ..backbone.training import Example, Prompts
from ..errors import MyopiaError
from ..images import Size, as_rgb, resize, size_of, with_alpha_of, working_size
from ..options import SEED
from ..progress import Callback, Progress, silent
from .descent import Descent, half_normal_timestep
from .eot import augment
from .frame import Frame
from .result import Cloaked, Report, amplify
from .settings import CloakSettings
from .surrogate import Surrogate


class Protector:
    """Cloaks photos one at a time. What it keeps between them depends on no photo, so their order changes nothing.

    The surrogate trains on `references`, clean photos of the person, or else on the photo being cloaked.
    """

    def __init__(
        self, backbone: Backbone, settings: CloakSettings, *, seed: int = 0, references: Sequence[Tensor] = ()
    ) -> None:
        SEED.check("seed", seed)
        self._backbone, self._settings, self._seed = backbone, settings, seed
        self._prompts = Prompts(backbone)
        self._learns = bool(
            backbone.networks and settings.surrogate_steps and (settings.surrogate_rate or settings.text_rate)
        )
        self._references = [
            self._example(resize(as_rgb(photo), self._working_size(size_of(photo))).clamp(0, 1)[None])
            for photo in (references if self._learns else ())
        ]
        self._class_images: list[Example] = []

    def __call__(self, photo: Tensor, region: Tensor | None = None, callback: Callback = silent) -> Cloaked:
        """Cloaks a [C, H, W] photo, inside the white part of `region` if there is one."""
        started, settings = time.perf_counter(), self._settings
        frame = Frame(as_rgb(photo), region, self._working_size(size_of(photo)), self._backbone.vae.device)
        descent = Descent(frame.base, frame.mask(settings.mask), settings)
        trained = self._optimise(frame, descent, callback)
        image = frame.paste(descent.cloak, settings.budget)
        cloak = image - frame.photo
        report = Report.measure(cloak, frame.working, descent.steps, trained, time.perf_counter() - started)
        if not report.peak:
            raise MyopiaError("The cloak rounds to nothing in 8 bits. Raise the steps, step size or decay.")
        return Cloaked(with_alpha_of(photo, image), cloak, report)

    def _optimise(self, frame: Frame, descent: Descent, callback: Callback) -> int:
        """Alternates surrogate training and descent. Returns the number of training steps."""
        settings, chance = self._settings, Chance(self._seed, self._backbone.vae.device)
        rounds = min(settings.rounds, settings.steps) if self._learns else 1
        planned = settings.steps + self._learns * rounds * settings.surrogate_steps
        trained = 0

        def preview() -> Tensor:
            return torch.cat([frame.base + descent.cloak, amplify(descent.cloak)], 3)[0]

        def tick() -> None:
            callback(Progress((descent.steps + trained) / planned, preview))

        tick()
        surrogate = self._surrogate(frame, chance, tick) if self._learns else None
        backbone, encode = (surrogate.backbone, surrogate.condition) if surrogate else (self._backbone, self._prompts)
        for index in range(1, rounds + 1):
            for _ in surrogate.train(settings.surrogate_steps) if surrogate else ():
                trained += 1
                tick()
            loss = partial(self._loss, backbone, encode(settings.prompt, frame.working), frame, chance)
            for _ in descent.run(loss, until=settings.steps * index // rounds):
                tick()
        return trained

    def _loss(self, backbone: Backbone, condition: Condition, frame: Frame, chance: Chance, cloak: Tensor) -> Tensor:
        """The attacker's training loss on the cloaked photo, for one transform, timestep and noise."""
        latents = backbone.vae.encode(augment(frame.view(cloak), self._settings.eot, chance))
        t = half_normal_timestep(len(backbone.schedule), chance)
        return denoising_loss(backbone, latents, chance.normal(*latents.shape), t, condition).sum()

    def _surrogate(self, frame: Frame, chance: Chance, tick: Callable[[], None]) -> Surrogate:
        for index in range(len(self._class_images), self._settings.class_images):
            self._class_images.append(self._class_image(index, lambda _: tick()))
        photos = self._references or [self._example(frame.clean)]
        return Surrogate(self._backbone, self._prompts, photos, self._class_images, self._settings, chance)

    def _class_image(self, index: int, callback: Callback) -> Example:
        prompt, size = self._settings.class_prompt, self._working_size((1, 1))
        start = starting_noise(self._backbone, size, [self._seed + 1 + index])
        positive, negative = self._prompts(prompt, size), self._prompts("", size)
        return Example(sample(self._backbone, start, positive, negative, callback=callback), prompt)

    def _working_size(self, photo: Size) -> Size:
        return working_size(photo, self._settings.size or self._backbone.native_size, self._backbone.multiple)

    @torch.no_grad()
    def _example(self, images: Tensor) -> Example:
        return Example(self._backbone.vae.encode(images), self._settings.prompt)
