"""The one trainer, and DreamBooth's loss for it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn

from ..imaging.tensors import Size
from .base import Backbone, Condition, denoising_loss
from .guard import GradientGuard
from .randomness import RandomSource

Batch = TypeVar("Batch")


@dataclass(frozen=True)
class Example:
    latents: Tensor  # [B, C, h, w]
    prompt: str


class Prompts:
    """Encodes each prompt once."""

    def __init__(self, backbone: Backbone) -> None:
        self._backbone = backbone
        self._encoded: dict[tuple[str, Size], Condition] = {}

    @torch.no_grad()
    def __call__(self, prompt: str, size: Size) -> Condition:
        if (prompt, size) not in self._encoded:
            self._encoded[prompt, size] = self._backbone.condition(prompt, size)
        return self._encoded[prompt, size]


def _gathered(parameters: Sequence[nn.Parameter]) -> tuple[Tensor, Tensor]:
    """Moves the parameters and their gradients into one new tensor each, so that an update is a few operations."""
    weights, sizes = torch.cat([each.detach().flatten() for each in parameters]), [each.numel() for each in parameters]
    gradients = torch.zeros_like(weights)
    for each, weight, gradient in zip(parameters, weights.split(sizes), gradients.split(sizes), strict=True):
        each.data, each.grad = weight.view_as(each), gradient.view_as(each)
    return weights, gradients


class DenoisingLoss:
    """DreamBooth's loss. `prompts` holds the encoded prompts, and is None when the text encoders are trained."""

    def __init__(self, backbone: Backbone, prompts: Prompts | None, rng: RandomSource) -> None:
        self._backbone = backbone
        self._condition = prompts or backbone.condition
        self._rng = rng

    def __call__(self, example: Example, at_once: int = 0) -> Iterator[Tensor]:
        """Yields the example's mean loss in parts, each of `at_once` images, or in one part if that is 0.

        The draws of noise and timestep do not depend on `at_once`.
        """
        count, _, height, width = example.latents.shape
        size = height * self._backbone.vae.downscale, width * self._backbone.vae.downscale
        t = self._rng.integers(len(self._backbone.schedule), count)
        noise = self._rng.normal(*example.latents.shape)
        pieces = (each.split(at_once or count) for each in (example.latents, noise, t))
        for latents, draw, time in zip(*pieces, strict=True):
            condition = self._condition(example.prompt, size)
            yield denoising_loss(self._backbone, latents, draw, time, condition).sum() / count


class Trainer(Generic[Batch]):
    """AdamW with clipped gradients, on any loss. Between steps the parameters are frozen.

    `loss` yields a batch's loss in parts, and each part's graph is freed before the next is built. `groups` pairs
    parameters with their learning rate. They get memory of their own, so the host's weights are never written.
    With an `average`, which is a decay, they end as their exponential moving average. `adam` goes to AdamW.
    """

    def __init__(
        self,
        loss: Callable[[Batch], Iterable[Tensor]],
        groups: Sequence[tuple[Sequence[nn.Parameter], float]],
        device: torch.device,
        average: float = 0.0,
        **adam: Any,
    ) -> None:
        self.guard = GradientGuard(device)
        self._loss = loss
        self._parameters = [parameter for parameters, _ in groups for parameter in parameters]
        self._unfreeze(False)
        self._flat, masters = [], []
        for parameters, rate in groups:
            for dtype in dict.fromkeys(each.dtype for each in parameters):
                self._flat.append(_gathered([each for each in parameters if each.dtype == dtype]))
                # Small updates would round away in half precision, so they go to an fp32 master.
                masters.append({"params": [self._flat[-1][0].float()], "lr": rate})
        self._optimiser = torch.optim.AdamW(masters, fused=torch.__version__ >= "2.4", **adam)
        self._masters = [group["params"][0] for group in self._optimiser.param_groups]
        self._rates = [group["lr"] for group in self._optimiser.param_groups]
        self._decay = average
        self._averages = [each.clone() for each in self._masters if average]

    def _unfreeze(self, learning: bool) -> None:
        for parameter in self._parameters:
            parameter.requires_grad_(learning)

    def _accumulate(self, batch: Batch) -> Tensor:
        """Adds the gradient of the batch's loss, and returns that loss."""
        parts = []
        for part in self._loss(batch):
            self.guard.scaled(part).backward(inputs=self._parameters)
            parts.append(part.detach())
        return torch.stack(parts).sum()

    @torch.enable_grad()
    def step(self, batch: Batch, regulariser: Batch | None = None, pace: float = 1.0) -> Tensor:
        """Makes one update, at `pace` times the learning rates, and returns the loss of `batch`.

        The loss of `regulariser` is lowered along with it.
        """
        self._unfreeze(True)
        loss = self._accumulate(batch)
        if regulariser is not None:
            self._accumulate(regulariser)
        self._unfreeze(False)
        for master, (_, gradients) in zip(self._masters, self._flat, strict=True):
            master.grad = gradients.float()
        self.guard.unscale([master.grad for master in self._masters])
        nn.utils.clip_grad_norm_(self._masters, 1.0)
        for group, rate in zip(self._optimiser.param_groups, self._rates, strict=True):
            group["lr"] = pace * rate
        self._optimiser.step()
        self._optimiser.zero_grad()
        for master, (weights, gradients) in zip(self._masters, self._flat, strict=True):
            weights.copy_(master)
            gradients.zero_()
        for average, master in zip(self._averages, self._masters, strict=False):
            average.lerp_(master, 1 - self._decay)
        return loss

    def finish(self) -> None:
        """Puts any average in place, and frees the gradients, which the trained parameters would otherwise keep."""
        for average, (weights, _) in zip(self._averages, self._flat, strict=False):
            weights.copy_(average)
        for parameter in self._parameters:
            parameter.grad = None
