"""Class images for prior preservation: generated once for each model, and kept on disk as latents."""

import hashlib
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from ..backbone.base import Backbone
from ..backbone.fingerprint import weight_sample
from ..backbone.sampling import sample, starting_noise
from ..backbone.training import Prompts
from ..files import write_bytes
from ..progress import Callback, part
from .settings import ProbeSettings

BATCH = 4
FIRST_SEED = 2**33  # clear of every seed that a user can give


def _key(backbone: Backbone, settings: ProbeSettings) -> str:
    """Of all that shapes the images."""
    recipe = (
        backbone.schedule.prediction,
        settings.class_prompt,
        settings.size,
        settings.sampler_steps,
        settings.guidance,
    )
    return hashlib.sha256(weight_sample(backbone.networks.values()) + repr(recipe).encode()).hexdigest()[:24]


def class_latents(backbone: Backbone, settings: ProbeSettings, cache: Path, callback: Callback) -> Tensor:
    """A run that is cancelled keeps the batches that it finished."""
    folder, size, prompts = cache / _key(backbone, settings), (settings.size, settings.size), Prompts(backbone)
    firsts, batches = range(0, settings.class_images, BATCH), []
    for first in firsts:
        file = folder / f"{first:04}.safetensors"
        if not file.exists():
            latents = sample(
                backbone,
                starting_noise(backbone, size, range(FIRST_SEED + first, FIRST_SEED + first + BATCH)),
                prompts(settings.class_prompt, size),
                prompts("", size),
                steps=settings.sampler_steps,
                guidance=settings.guidance,
                callback=part(callback, first // BATCH, len(firsts)),
            )
            write_bytes(save({"latents": latents.cpu().contiguous()}), file)
        batches.append(load_file(file)["latents"])
    return torch.cat(batches)[: settings.class_images].to(backbone.vae.device)
