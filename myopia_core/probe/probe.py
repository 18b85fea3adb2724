"""Trains the attacker on a set of photos, and samples it."""

import gc
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from ..backbone.base import Backbone
from ..backbone.devices import free_bytes
from ..backbone.memory import Plan, within_memory
from ..backbone.randomness import RandomSource
from ..backbone.sampling import sample, starting_noise, usual_guidance
from ..backbone.training import DenoisingLoss, Example, Prompts, Trainer
from ..errors import MyopiaError
from ..imaging.tensors import quantise
from ..options import SEED
from ..progress import Callback, Progress, part, silent
from .class_images import class_latents
from .memory import fitting_plans
from .methods import METHODS, Trainable
from .settings import SMALL_BATCH, SMALL_DENOISER, SMALL_GUIDANCE, ProbeSettings
from .training_set import Entry, batches, encoded

SAMPLING_BATCH = 4
LOOK_EVERY = 100  # steps between looks at whether gradients are usable


@dataclass(frozen=True)
class Probed:
    samples: list[Tensor]  # prompt by prompt
    losses: list[float]
    settings: ProbeSettings  # with nothing left automatic
    trained: dict[str, Trainable]  # by the keys of `Backbone.networks`

    def lora(self) -> dict[str, Tensor]:
        """Empty for the other methods."""
        return {key: weight for each in self.trained.values() for key, weight in each.lora().items()}

    def __str__(self) -> str:
        settings, losses = self.settings, self.losses
        tenth = max(1, len(losses) // 10)
        return (
            f"{settings.method}: {settings.steps} steps of batch {settings.batch} at {settings.size} px and rate "
            f"{settings.rate:.2g}. Loss {sum(losses[:tenth]) / tenth:.3f} at the start and "
            f"{sum(losses[-tenth:]) / tenth:.3f} at the end. {len(self.samples)} samples."
        )


def settle(backbone: Backbone, settings: ProbeSettings) -> ProbeSettings:
    """Fills in what was left to the method and the model."""
    if not backbone.networks:
        raise MyopiaError("The probe needs a real model: the built-in prior cannot be trained.")
    recipe = settings.recipe
    small = sum(each.numel() for each in backbone.networks["unet"].parameters()) < SMALL_DENOISER
    return replace(
        settings,
        steps=settings.steps or recipe.steps,
        batch=settings.batch or (SMALL_BATCH if small else recipe.batch),
        rate=settings.rate or (recipe.small_rate if small else recipe.rate),
        rank=settings.rank or recipe.rank,
        crops=recipe.crops if settings.crops == "auto" else settings.crops,
        guidance=settings.guidance or (SMALL_GUIDANCE if small else usual_guidance(backbone)),
        size=(settings.size or backbone.native_size) // backbone.multiple * backbone.multiple,
    )


def probe(
    backbone: Backbone,
    photos: Sequence[Tensor],
    settings: ProbeSettings,
    *,
    cache: Path,
    seed: int = 0,
    callback: Callback = silent,
) -> Probed:
    """The seed fixes batches, timesteps and noise whatever the photos hold, so that runs can be compared in pairs."""
    SEED.check("seed", seed)
    if not photos:
        raise MyopiaError("There are no photos to train on.")
    settings = settle(backbone, settings)
    gc.collect()  # torch's first optimiser leaves a cycle that holds an earlier run
    choices = fitting_plans(backbone, settings, free_bytes(backbone.vae.device))

    # Each stage's share of the time, in forward passes of the denoiser.
    classes = settings.class_images if settings.recipe.prior_preservation else 0
    per_sample = 2 * settings.sampler_steps
    before, training = classes * per_sample, 3 * settings.steps * settings.batch * (2 if classes else 1)
    total = before + training + (per_sample + 4) * settings.samples * len(settings.prompt_list)

    def attempt(plan: Plan) -> tuple[Backbone, dict[str, Trainable], list[float]]:
        fork, rng = backbone.fork(), RandomSource(seed, backbone.vae.device)
        trained = {key: METHODS[settings.recipe.trains](fork, key, settings, rng) for key in fork.networks}
        entries = encoded(fork, photos, settings, rng.python, callback)
        prior = class_latents(backbone, settings, cache, part(callback, 0, total, before)) if classes else None
        watch = part(callback, before, total, training)
        return fork, trained, _train(fork, trained, entries, prior, settings, plan, rng, watch)

    fork, trained, losses = within_memory(attempt, choices)
    samples = generate(fork, settings, seed, part(callback, before + training, total, total - before - training))
    return Probed(samples, losses, settings, trained)


def _train(
    fork: Backbone,
    trained: dict[str, Trainable],
    entries: Sequence[Entry],
    prior: Tensor | None,
    settings: ProbeSettings,
    plan: Plan,
    rng: RandomSource,
    callback: Callback,
) -> list[float]:
    recipe = settings.recipe
    groups = [
        (each.parameters, settings.rate * (1 if key == "unet" else recipe.text_share))
        for key, each in trained.items()
        if each.parameters
    ]
    prompts = None if recipe.text_share else Prompts(fork)
    denoising = DenoisingLoss(fork, prompts, rng)

    def loss(batch: Sequence[Example]) -> Iterator[Tensor]:
        for example in batch:
            share = len(example.latents) / settings.batch
            yield from (share * each for each in denoising(example, plan.batch))

    trainer = Trainer(loss, groups, rng.device, average=recipe.average, betas=recipe.betas)
    losses: list[Tensor] = []

    def curve() -> list[float]:
        return [each for each in torch.stack(losses).tolist() if math.isfinite(each)]

    for step, batch in enumerate(islice(batches(entries, settings, rng.python), settings.steps), 1):
        others = None
        if prior is not None:
            others = [Example(prior[rng.integers(len(prior), settings.batch)], settings.class_prompt)]
        losses.append(trainer.step(batch, others, recipe.pace(step, settings.steps)))
        if step % LOOK_EVERY == 0 or step == settings.steps:
            trainer.guard.successes()
        callback(Progress(step / settings.steps, losses=curve))
    trainer.finish()
    return curve()


@torch.no_grad()
def generate(backbone: Backbone, settings: ProbeSettings, seed: int, callback: Callback = silent) -> list[Tensor]:
    """Samples each prompt. The nth sample starts from the same noise in every run with this seed."""
    settings = settle(backbone, settings)
    size, prompts, images = (settings.size, settings.size), Prompts(backbone), list[Tensor]()
    total = settings.samples * len(settings.prompt_list)
    for prompt in settings.prompt_list:
        for first in range(0, settings.samples, SAMPLING_BATCH):
            count = min(SAMPLING_BATCH, settings.samples - first)
            latents = sample(
                backbone,
                starting_noise(backbone, size, range(seed + 1 + len(images), seed + 1 + len(images) + count)),
                prompts(prompt, size),
                prompts("", size),
                steps=settings.sampler_steps,
                guidance=settings.guidance,
                callback=part(callback, len(images), total, count),
            )
            decoded = torch.cat([backbone.vae.decode(each[None]) for each in latents])
            if not decoded.isfinite().all():  # a black picture has no face, and would read as protection
                raise MyopiaError("The model sampled NaN. Lower the learning rate, or run it in fp32.")
            images += quantise(decoded).cpu()
            callback(Progress(len(images) / total, images[-1].clone))
    return images
