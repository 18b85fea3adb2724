"""Each way to cloak a photo. The peers are terms for our own loop, with the settings of their authors' code."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from myopia_core.backbone.base import Backbone, denoising_loss
from myopia_core.backbone.randomness import RandomSource
from myopia_core.backbone.sampling import sample, starting_noise
from myopia_core.backbone.training import Example, Prompts
from myopia_core.cloak.descent import Descent, Term
from myopia_core.cloak.frame import Frame
from myopia_core.cloak.noise import signed_noise
from myopia_core.cloak.settings import PRESETS, CloakSettings
from myopia_core.cloak.surrogate import Surrogate
from myopia_core.imaging.tensors import size_of, working_size

_PGD = CloakSettings(decay=1.0, eot=(), class_images=0)
SETTINGS = PRESETS | {
    # Anti-DreamBooth, Van Le et al. 2023
    "aspl": replace(_PGD, steps=300, rounds=50, budget=6.375, class_images=3),
    # Salman et al. 2023. Its step falls evenly from 2.55 grey levels to 0.08.
    "photoguard": replace(_PGD, steps=200, rounds=1, budget=15.3, step_size=2.55 / 32, pace=32),
    # Diff-Protect's SDS(-), Xue et al. 2024
    "sds": replace(_PGD, steps=100, rounds=1, budget=16.0, step_size=1.0),
}
#: Called at the start of each round with the latents of the photo as cloaked so far. Gives a loss of the latents.
Rounds = Callable[[Tensor], Callable[[Tensor], Tensor]]


def _aspl(backbone: Backbone, frame: Frame, settings: CloakSettings, rng: RandomSource) -> Rounds:
    """In each round it raises the loss of a copy of the surrogate that has trained further on the clean photo.

    The surrogate itself then trains on the cloaked one. Both have adapters only, on the denoiser and text encoder.
    """
    prompts, size = Prompts(backbone), frame.working
    clean = Example(backbone.vae.encode(frame.clean), settings.prompt)
    cloaked = Example(clean.latents.clone(), settings.prompt)
    positive, negative = prompts(settings.class_prompt, size), prompts("", size)
    starts = (starting_noise(backbone, size, [seed]) for seed in range(settings.class_images))
    class_images = [Example(sample(backbone, each, positive, negative), settings.class_prompt) for each in starts]
    lasting, surrogate = (
        Surrogate(backbone, prompts, [each], class_images, settings, rng) for each in (cloaked, clean)
    )

    def start(current: Tensor) -> Callable[[Tensor], Tensor]:
        if not torch.equal(current, clean.latents):
            cloaked.latents.copy_(current)
            list(lasting.train(settings.surrogate_steps))
        with torch.no_grad():
            for copy, original in zip(surrogate.parameters, lasting.parameters, strict=True):
                copy.copy_(original)
        list(surrogate.train(settings.surrogate_steps))
        with torch.no_grad():
            condition = surrogate.condition(settings.prompt, size)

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
    noise = signed_noise(frame.base, torch.ones_like(frame.base), settings)
    descent = Descent([noise], settings.steps)
    rng = RandomSource(0, device)
    if name == "photoguard":  # It starts anywhere within the budget.
        noise.value = settings.budget / 255 * torch.erf(rng.normal(*frame.base.shape) / 2**0.5)
    start = PEERS[name](backbone, frame, settings, rng)
    for index in range(1, rounds + 1):
        loss = start(backbone.vae.encode(frame.view(noise.value)))
        term = Term(lambda cloaks, loss=loss: loss(backbone.vae.encode(frame.view(*cloaks))))
        list(descent.run([term], settings.steps * index // rounds))
    return frame.paste(noise.value, settings.budget)
