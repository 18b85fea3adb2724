"""Each way to cloak a photo. The peers are terms for our own loop, and are not checked against their code."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from myopia_core.backbone.base import Backbone, denoising_loss
from myopia_core.backbone.randomness import RandomSource
from myopia_core.backbone.training import Example, Prompts
from myopia_core.cloak.descent import Term
from myopia_core.cloak.frame import Frame
from myopia_core.cloak.noise import sign_descent
from myopia_core.cloak.settings import PRESETS, CloakSettings
from myopia_core.cloak.surrogate import Surrogate
from myopia_core.imaging.tensors import size_of, working_size

_PGD = CloakSettings(decay=1.0, eot=(), class_images=0)
SETTINGS = PRESETS | {
    "aspl": replace(_PGD, steps=300, rounds=50, budget=6.375),  # Anti-DreamBooth, Van Le et al. 2023
    "photoguard": replace(_PGD, steps=200, rounds=1, budget=8.0, step_size=1.0),  # Salman et al. 2023
    "sds": replace(_PGD, steps=100, rounds=1, budget=8.0, step_size=0.5),  # Diff-Protect's SDS(-), Xue et al. 2024
}
#: Called at the start of each round with the latents of the photo as cloaked so far. Gives a loss of the latents.
Rounds = Callable[[Tensor], Callable[[Tensor], Tensor]]


def _aspl(backbone: Backbone, frame: Frame, settings: CloakSettings, rng: RandomSource) -> Rounds:
    """Raises the loss of a surrogate that keeps training on the cloaked photo. It has adapters only."""
    example = Example(backbone.vae.encode(frame.clean), settings.prompt)
    surrogate = Surrogate(backbone, Prompts(backbone), [example], [], settings, rng)

    def start(current: Tensor) -> Callable[[Tensor], Tensor]:
        example.latents.copy_(current)
        list(surrogate.train(settings.surrogate_steps))
        condition = surrogate.condition(settings.prompt, frame.working)

        def loss(latents: Tensor) -> Tensor:
            t = rng.integers(len(backbone.schedule), 1)
            return -denoising_loss(surrogate.backbone, latents, rng.normal(*latents.shape), t, condition).sum()

        return loss

    return start


def _photoguard(backbone: Backbone, frame: Frame, settings: CloakSettings, rng: RandomSource) -> Rounds:
    """Its encoder attack."""
    grey = backbone.vae.encode(torch.full_like(frame.clean, 0.5))
    return lambda _: lambda latents: (latents - grey).square().mean()


def _sds(backbone: Backbone, frame: Frame, settings: CloakSettings, rng: RandomSource) -> Rounds:
    """The error in the predicted noise stands for the gradient, so the denoiser is not differentiated."""
    schedule, condition = backbone.schedule, Prompts(backbone)(settings.prompt, frame.working)

    def loss(latents: Tensor) -> Tensor:
        with torch.no_grad():
            t = rng.integers(len(schedule), 1)
            estimate = backbone.denoise(schedule.add_noise(latents, rng.normal(*latents.shape), t), t, condition)
            error = schedule.output_error(estimate - latents, t)
        return (error * latents).mean()

    return lambda _: loss


PEERS = {"aspl": _aspl, "photoguard": _photoguard, "sds": _sds}


def peer(name: str, backbone: Backbone, settings: CloakSettings, photo: Tensor) -> Tensor:
    device, rounds = backbone.vae.device, min(settings.rounds, settings.steps)
    frame = Frame(photo, None, working_size(size_of(photo), settings.size, backbone.multiple), device)
    descent = sign_descent(frame.base, torch.ones_like(frame.base), settings)
    start = PEERS[name](backbone, frame, settings, RandomSource(0, device))
    for index in range(1, rounds + 1):
        loss = start(backbone.vae.encode(frame.view(descent.state)))
        term = Term(lambda cloak, loss=loss: loss(backbone.vae.encode(frame.view(cloak))))
        list(descent.run([term], settings.steps * index // rounds))
    return frame.paste(descent.state, settings.budget)
