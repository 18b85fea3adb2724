"""MYOPIA (Wu et al., AAAI 2025): noise that makes a photo look already learned, so that training on it learns less."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ..backbone.base import Backbone
from ..backbone.devices import free_bytes
from ..backbone.memory import plans, within_memory
from ..backbone.randomness import RandomSource
from ..imaging.tensors import Size, size_of
from ..progress import Callback, Progress
from .descent import Descent, Term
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


def sign_descent(base: Tensor, mask: Tensor, settings: CloakSettings) -> Descent:
    """The authors' update, inside `mask`."""
    lowest, highest = _range(base, mask, settings.budget)

    def rule(cloak: Tensor, direction: Tensor, progress: float) -> Tensor:
        pace = _pace(settings, progress)
        moved = cloak - pace * settings.step_size / 255 * direction.sign()
        return (settings.decay**pace * mask * moved).clamp(lowest, highest)

    return Descent(torch.zeros_like(mask), rule, settings.steps)


def hidden_descent(base: Tensor, mask: Tensor, settings: CloakSettings, visibility: Visibility) -> Descent:
    """The update under a visibility. It spends that where the photo hides most, and where the loss gains most."""
    lowest, highest = _range(base, mask, settings.budget)
    allowed = mask * visibility.tolerance

    def rule(cloak: Tensor, direction: Tensor, progress: float) -> Tensor:
        gain = allowed * direction.mean(1, keepdim=True).lerp(direction, CHROMA)
        step = allowed * (gain / (OUTLIER * gain.square().mean().sqrt()).clamp(min=1e-30)).tanh()
        pace = _pace(settings, progress)
        stride = pace * settings.step_size * settings.visibility / STRIDES
        moved = settings.decay * (cloak - step * visibility.room(step, stride)).clamp(lowest, highest)
        return moved * visibility.room(moved, settings.visibility).clamp(max=1)

    return Descent(torch.zeros_like(mask), rule, settings.steps)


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

    def __call__(self, photo: Tensor, head: Head, visibility: float, callback: Callback) -> Tensor:
        """The photo with its noise. How it is fitted into memory does not change it."""
        settings = replace(self._settings, visibility=visibility)
        # Some drivers swap, slowly, where others run out of memory. So what will not fit is not tried.
        fits = max(target.needed_bytes(size_of(photo)) for target in self.targets) <= free_bytes(self._device)
        return within_memory(lambda _: self._descend(photo, head, settings, callback), plans()[0 if fits else -1 :])

    def _descend(self, photo: Tensor, head: Head, settings: CloakSettings, callback: Callback) -> Tensor:
        """Alternates surrogate training and descent."""
        frame = Frame(photo, head.weight, self.working_size(size_of(photo)), self._device)
        mask = frame.mask(settings.mask)
        if settings.visibility:
            descent = hidden_descent(frame.base, mask, settings, Visibility(frame.base, head.box))
        else:
            descent = sign_descent(frame.base, mask, settings)
        rng, trained = RandomSource(self._seed, self._device), 0

        def tick(*_: object) -> None:
            done = (descent.steps + trained) / (settings.steps + self.surrogate_steps)
            callback(Progress(done, lambda: frame.preview(descent.state)))

        tick()
        surrogates = {target: target.surrogate(photo, rng, tick) for target in self.targets}
        for index in range(1, self._rounds + 1):
            for surrogate in filter(None, surrogates.values()):
                for _ in surrogate.train(settings.surrogate_steps):
                    trained += 1
                    tick()
            terms = [Term(target.loss(surrogate, frame, rng)) for target, surrogate in surrogates.items()]
            for _ in descent.run(terms, until=settings.steps * index // self._rounds):
                tick()
        return frame.paste(descent.state, settings.budget)
