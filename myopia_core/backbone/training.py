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


class Trainer:
    """AdamW on the denoising loss, with clipped gradients. Between steps the parameters are frozen.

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
        # Small updates would round away in half precision, so they go to an fp32 master of such a parameter.
        masters = [{"params": [each.float() for each in parameters], "lr": rate} for parameters, rate in groups]
        self._optimiser = torch.optim.AdamW(masters, fused=True)
        self._masters = [master for group in self._optimiser.param_groups for master in group["params"]]

    def _unfreeze(self, learning: bool) -> None:
        for parameter in self._parameters:
            parameter.requires_grad_(learning)

    def _loss(self, example: Example) -> Tensor:
        latents = example.latents
        t = self._chance.integers(len(self._backbone.schedule), len(latents))
        condition = self._condition(example.prompt, example.size)
        return denoising_loss(self._backbone, latents, self._chance.normal(*latents.shape), t, condition).mean()

    @torch.enable_grad()
    def step(self, instance: Example, prior: Example | None = None) -> Tensor:
        """One update on the person's photos, with class images to preserve the prior. Returns the photos' loss."""
        self._unfreeze(True)
        loss = self._loss(instance)
        gradients, _ = self.guard.gradients(loss + self._loss(prior) if prior else loss, self._parameters)
        self._unfreeze(False)
        for master, gradient in zip(self._masters, gradients, strict=True):
            master.grad = gradient.contiguous()
        nn.utils.clip_grad_norm_(self._masters, 1.0)
        self._optimiser.step()
        self._optimiser.zero_grad()
        for parameter, master in zip(self._parameters, self._masters, strict=True):
            if parameter is not master:
                parameter.copy_(master)
        return loss.detach()
