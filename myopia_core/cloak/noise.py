"""MYOPIA (Wu et al., AAAI 2025): noise that makes a photo look already learned, so that training on it learns less."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from ..backbone.base import Backbone
from ..backbone.devices import free_bytes
from ..backbone.memory import Plan, plans, within_memory
from ..backbone.randomness import RandomSource
from ..imaging.tensors import Size
from ..progress import Callback, Progress, part
from .batches import batches, most_heads
from .descent import Descent, Term, Variable
from .frame import Frame
from .heads import Head
from .settings import CloakSettings
from .target_model import TargetModel
from .visibility import Visibility

STRIDES = 10  # Under a visibility, a step of size 1 is that visibility over this.
OUTLIER = 1.5  # A gradient is capped softly at this many times its RMS, so that the noise has no spots.
CHROMA = 0.6  # The share of its colour that it keeps. More would mottle skin.


def _range(base: Tensor, mask: Tensor, budget: float) -> tuple[Tensor, Tensor]:
    """Returns how far down and up the budget and the photo's range let the cloak go. One channel gives a grey cloak."""
    lowest, highest = (-base).clamp(min=-budget / 255), (1 - base).clamp(max=budget / 255)
    if mask.shape[1] == 1:
        return lowest.amax(1, keepdim=True), highest.amin(1, keepdim=True)
    return lowest, highest


def _pace(settings: CloakSettings, progress: float) -> float:
    return settings.pace + (1 - settings.pace) * progress


def signed_noise(base: Tensor, mask: Tensor, settings: CloakSettings) -> Variable:
    """Noise that moves by the authors' update, inside `mask`."""
    lowest, highest = _range(base, mask, settings.budget)

    def rule(cloak: Tensor, direction: Tensor, progress: float) -> Tensor:
        pace = _pace(settings, progress)
        moved = cloak - pace * settings.step_size / 255 * direction.sign()
        return (settings.decay**pace * mask * moved).clamp(lowest, highest)

    return Variable(torch.zeros_like(mask), rule)


def hidden_noise(base: Tensor, mask: Tensor, settings: CloakSettings, visibility: Visibility) -> Variable:
    """Noise under a visibility. It spends that where the photo hides most, and where the loss gains most."""
    lowest, highest = _range(base, mask, settings.budget)
    allowed = mask * visibility.tolerance

    def rule(cloak: Tensor, direction: Tensor, progress: float) -> Tensor:
        gain = allowed * direction.mean(1, keepdim=True).lerp(direction, CHROMA)
        step = allowed * (gain / (OUTLIER * gain.square().mean().sqrt()).clamp(min=1e-30)).tanh()
        pace = _pace(settings, progress)
        stride = pace * settings.step_size * settings.visibility / STRIDES
        moved = settings.decay * (cloak - step * visibility.room(step, stride)).clamp(lowest, highest)
        return moved * visibility.room(moved, settings.visibility).clamp(max=1)

    return Variable(torch.zeros_like(mask), rule)


def _start(frame: Frame, head: Head, settings: CloakSettings) -> Variable:
    mask = frame.mask(settings.mask)
    if settings.visibility:
        return hidden_noise(frame.base, mask, settings, Visibility(frame.base, head.box))
    return signed_noise(frame.base, mask, settings)


class Noise:
    """Each model is one term of the descent, at its own working size. The cloak has the finest of them."""

    def __init__(self, backbones: Sequence[Backbone], settings: CloakSettings, seed: int) -> None:
        self.targets = [TargetModel(backbone, settings, seed) for backbone in backbones]
        self._settings, self._seed, self._device = settings, seed, backbones[0].vae.device
        learners = sum(target.learns for target in self.targets)
        self._rounds = min(settings.rounds, settings.steps) if learners else 1
        self.surrogate_steps = learners * self._rounds * settings.surrogate_steps

    def working_size(self, photo: Size) -> Size:
        return max(target.working_size(photo) for target in self.targets)

    def __call__(
        self, photos: Sequence[Tensor], heads: Sequence[Head], visibility: float, callback: Callback
    ) -> list[Tensor]:
        """Returns each head's photo with its noise. Heads of one shape go through the models together."""
        settings = replace(self._settings, visibility=visibility)
        shapes = [tuple(target.working_size(head.size) for target in self.targets) for head in heads]
        noisy: dict[int, Tensor] = {}
        for shape in dict.fromkeys(shapes):
            alike = [index for index, each in enumerate(shapes) if each == shape]
            watch = part(callback, len(noisy), len(heads), len(alike))
            work = partial(self._in_batches, [(photos[index], heads[index]) for index in alike], settings, watch)
            noisy.update(zip(alike, within_memory(work, self._plans(heads[alike[0]], len(alike))), strict=True))
        return [noisy[index] for index in range(len(heads))]

    def _plans(self, head: Head, count: int) -> list[Plan]:
        """Some drivers swap, slowly, where others run out of memory. So what will not fit is not tried."""
        fitting = int(free_bytes(self._device) // max(target.needed_bytes(head.size) for target in self.targets))
        if not fitting:
            return plans()[-1:]
        # Each head would need a surrogate of its own.
        return plans(1 if self.surrogate_steps else min(count, fitting, most_heads(self._device)))

    def _in_batches(
        self, heads: Sequence[tuple[Tensor, Head]], settings: CloakSettings, callback: Callback, plan: Plan
    ) -> list[Tensor]:
        groups = batches(heads, plan.batch, callback)
        return [photo for batch, watch in groups for photo in self._descend(batch, settings, watch)]

    def _descend(
        self, heads: Sequence[tuple[Tensor, Head]], settings: CloakSettings, callback: Callback
    ) -> list[Tensor]:
        """Alternates surrogate training and descent. Each head draws from its own source, as it would alone."""
        frames = [Frame(photo, head.weight, self.working_size(head.size), self._device) for photo, head in heads]
        noises = [_start(frame, head, settings) for frame, (_, head) in zip(frames, heads, strict=True)]
        rngs = [RandomSource(self._seed, self._device) for _ in heads]
        descent, trained = Descent(noises, settings.steps), 0

        def tick(*_: object) -> None:
            done = (descent.steps + trained) / (settings.steps + self.surrogate_steps)
            callback(Progress(done, lambda: frames[0].preview(noises[0].value)))

        tick()
        surrogates = {target: target.surrogate(frames[0].photo, rngs[0], tick) for target in self.targets}
        for index in range(1, self._rounds + 1):
            for surrogate in filter(None, surrogates.values()):
                for _ in surrogate.train(settings.surrogate_steps):
                    trained += 1
                    tick()
            terms = [Term(target.loss(surrogate, frames, rngs)) for target, surrogate in surrogates.items()]
            for _ in descent.run(terms, until=settings.steps * index // self._rounds):
                tick()
        return [frame.paste(noise.value, settings.budget) for frame, noise in zip(frames, noises, strict=True)]
