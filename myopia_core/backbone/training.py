"""DreamBooth's training step."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..images import Size
from .base import DOWNSCALE, Backbone, Condition, denoising_loss
from .chance import Chance
from .guard import GradientGuard


@dataclass(frozen=True)
class Example:
    latents: Tensor  # [B, C, h, w]
    prompt: str

    @property
    def size(self) -> Size:
        return self.latents.shape[2] * DOWNSCALE, self.latents.shape[3] * DOWNSCALE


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


class Trainer:
    """AdamW on the denoising loss, with clipped gradients. Between steps the parameters are frozen.

    The parameters get memory of their own, so weights that they shared with the host are never written.
    `prompts` holds the encoded prompts while the text encoders stay as they are, and is None when they are trained.
    """

    def __init__(
        self,
        backbone: Backbone,
        groups: Sequence[tuple[Sequence[nn.Parameter], float]],
        prompts: Prompts | None,
        chance: Chance,
    ) -> None:
        self.guard = GradientGuard(chance.device)
        self._backbone = backbone
        self._chance = chance
        self._condition = prompts or backbone.condition
        self._parameters = [parameter for parameters, _ in groups for parameter in parameters]
        self._unfreeze(False)
        self._flat, masters = [], []
        for parameters, rate in groups:
            for dtype in dict.fromkeys(each.dtype for each in parameters):
                self._flat.append(_gathered([each for each in parameters if each.dtype == dtype]))
                # Small updates would round away in half precision, so they go to an fp32 master.
                masters.append({"params": [self._flat[-1][0].float()], "lr": rate})
        self._optimiser = torch.optim.AdamW(masters, fused=torch.__version__ >= "2.4")
        self._masters = [group["params"][0] for group in self._optimiser.param_groups]

    def _unfreeze(self, learning: bool) -> None:
        for parameter in self._parameters:
            parameter.requires_grad_(learning)

    def _accumulate(self, example: Example, at_once: int) -> Tensor:
        """Adds the gradient of the example's mean loss, and returns that. Its draws do not depend on `at_once`."""
        latents, losses = example.latents, []
        t = self._chance.integers(len(self._backbone.schedule), len(latents))
        pieces = (each.split(at_once or len(latents)) for each in (latents, self._chance.normal(*latents.shape), t))
        for piece, draw, time in zip(*pieces, strict=True):
            condition = self._condition(example.prompt, example.size)
            loss = denoising_loss(self._backbone, piece, draw, time, condition).sum() / len(latents)
            self.guard.scaled(loss).backward(inputs=self._parameters)
            losses.append(loss.detach())
        return torch.stack(losses).sum()

    @torch.enable_grad()
    def step(self, instance: Example, prior: Example | None = None, at_once: int = 0) -> Tensor:
        """One update on the person's photos, with class images to preserve the prior. Returns the photos' loss.

        `at_once` images go through the model together, or with 0 all of an example's.
        """
        self._unfreeze(True)
        loss = self._accumulate(instance, at_once)
        if prior:
            self._accumulate(prior, at_once)
        self._unfreeze(False)
        for master, (_, gradients) in zip(self._masters, self._flat, strict=True):
            master.grad = gradients.float()
        self.guard.unscale([master.grad for master in self._masters])
        nn.utils.clip_grad_norm_(self._masters, 1.0)
        self._optimiser.step()
        self._optimiser.zero_grad()
        for master, (weights, gradients) in zip(self._masters, self._flat, strict=True):
            weights.copy_(master)
            gradients.zero_()
        return loss

    def finish(self) -> None:
        """Frees the gradients, which the trained parameters would otherwise keep."""
        for parameter in self._parameters:
            parameter.grad = None
