"""One step of each recipe that we compare with, on diffusers' own modules. Each leaves out its set-up."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from peft import LoraConfig
from torch import Tensor
from torch.nn import functional

from myopia_core.options import PROMPT

Step = Callable[[], None]


def _latents(pipeline: Any, pixels: Tensor) -> Tensor:
    vae = pipeline.vae
    return (vae.encode(pixels.to(vae.dtype)).latent_dist.sample() * vae.config.scaling_factor).to(pipeline.unet.dtype)


def _predict(pipeline: Any, latents: Tensor) -> tuple[Tensor, Tensor]:
    """The UNet's guess at the noise, and the noise."""
    noise, t = torch.randn_like(latents), torch.randint(1000, (1,), device=latents.device)
    if hasattr(pipeline, "text_encoder_2"):
        tokens, _, pooled, _ = pipeline.encode_prompt(PROMPT, do_classifier_free_guidance=False)
        added = {"text_embeds": pooled, "time_ids": pooled.new_zeros(1, 6)}
    else:
        tokens, added = pipeline.encode_prompt(PROMPT, latents.device, 1, False)[0], None
    noisy = pipeline.scheduler.add_noise(latents, noise, t)
    return pipeline.unet(noisy, t, tokens, added_cond_kwargs=added).sample.float(), noise.float()


def _descend(pixels: Tensor, loss: Callable[[Tensor], Tensor]) -> None:
    attacked = pixels.detach().requires_grad_()
    loss(attacked).backward()
    pixels.sub_(0.005 * attacked.grad.sign()).clamp_(-1, 1)


@contextmanager
def authors(pipeline: Any, pixels: Tensor) -> Iterator[Step]:
    """MYOPIA's published loop leaves the UNet's weights unfrozen, so it computes their gradients too."""

    def step() -> None:
        _descend(pixels, lambda each: functional.mse_loss(*_predict(pipeline, _latents(pipeline, each))))
        pipeline.unet.zero_grad()

    pipeline.unet.requires_grad_(True)
    yield step
    pipeline.unet.requires_grad_(False)


@contextmanager
def score_distillation(pipeline: Any, pixels: Tensor) -> Iterator[Step]:
    def loss(attacked: Tensor) -> Tensor:
        latents = _latents(pipeline, attacked)
        with torch.no_grad():
            error = torch.sub(*_predict(pipeline, latents))
        return (error * latents).sum()

    yield lambda: _descend(pixels, loss)


@contextmanager
def diffusers_lora(pipeline: Any, pixels: Tensor) -> Iterator[Step]:
    """examples/dreambooth/train_dreambooth_lora.py with batch 1: it encodes the photo and prompt at every step."""
    pipeline.unet.add_adapter(LoraConfig(r=4, lora_alpha=4, target_modules=["to_k", "to_q", "to_v", "to_out.0"]))
    parameters = [each for each in pipeline.unet.parameters() if each.requires_grad]
    optimiser = torch.optim.AdamW(parameters, 1e-4, eps=1e-4)  # which fp16 can hold

    def step() -> None:
        loss = functional.mse_loss(*_predict(pipeline, _latents(pipeline, pixels)))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        optimiser.zero_grad()
        loss.item()

    yield step
    pipeline.unet.unload_lora()


#: Each with its number of steps.
CLOAKS = {"MYOPIA's authors": (authors, 1000), "Score distillation": (score_distillation, 100)}
