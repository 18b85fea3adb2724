"""One step of each recipe that we compare with, on diffusers' own modules. Each leaves out its set-up."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, count, islice
from typing import Any

import torch
from diffusers import DDPMScheduler, DiffusionPipeline
from diffusers.training_utils import cast_training_params
from peft import LoraConfig
from torch import Tensor
from torch.nn import functional

from myopia_core.backbone.devices import Placement
from myopia_core.options import PROMPT

Step = Callable[[], None]
LORA_STEPS, LORA_RATE = 500, 1e-4  # From the recipe's README.


def _latents(pipeline: Any, pixels: Tensor) -> Tensor:
    vae = pipeline.vae
    return (vae.encode(pixels.to(vae.dtype)).latent_dist.sample() * vae.config.scaling_factor).to(pipeline.unet.dtype)


def _predict(pipeline: Any, latents: Tensor) -> tuple[Tensor, Tensor]:
    """The UNet's output, and what it should have been."""
    batch, scheduler = len(latents), pipeline.scheduler
    noise, t = torch.randn_like(latents), torch.randint(1000, (batch,), device=latents.device)
    if hasattr(pipeline, "text_encoder_2"):
        tokens, _, pooled, _ = pipeline.encode_prompt([PROMPT] * batch, do_classifier_free_guidance=False)
        size = [pipeline.vae_scale_factor * side for side in latents.shape[2:]]
        added = {"text_embeds": pooled, "time_ids": pooled.new_tensor([[*size, 0, 0, *size]] * batch)}
    else:
        tokens, added = pipeline.encode_prompt([PROMPT] * batch, latents.device, 1, False)[0], None
    output = pipeline.unet(scheduler.add_noise(latents, noise, t), t, tokens, added_cond_kwargs=added).sample
    predicts_noise = scheduler.config.prediction_type == "epsilon"
    return output.float(), (noise if predicts_noise else scheduler.get_velocity(latents, noise, t)).float()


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
def diffusers_lora(pipeline: Any, pixels: Tensor, batch: int = 1, rate: float = LORA_RATE) -> Iterator[Step]:
    """examples/dreambooth/train_dreambooth_lora.py, which encodes the photos and the prompt at every step."""
    layers = ["to_k", "to_q", "to_v", "to_out.0"]
    pipeline.unet.add_adapter(LoraConfig(r=4, lora_alpha=4, init_lora_weights="gaussian", target_modules=layers))
    cast_training_params(pipeline.unet)
    parameters = [each for each in pipeline.unet.parameters() if each.requires_grad]
    optimiser = torch.optim.AdamW(parameters, rate)
    scaler = torch.amp.GradScaler(enabled=pixels.is_cuda and pipeline.unet.dtype == torch.float16)
    order = chain.from_iterable(torch.randperm(len(pixels)).tolist() for _ in count())

    def step() -> None:
        photos = pixels[list(islice(order, batch))]
        loss = functional.mse_loss(*_predict(pipeline, _latents(pipeline, photos)))
        scaler.scale(loss).backward()
        scaler.unscale_(optimiser)
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        scaler.step(optimiser)
        scaler.update()
        optimiser.zero_grad()
        loss.item()

    yield step
    pipeline.unet.unload_lora()


def load_pipeline(model: str, placement: Placement) -> Any:
    """Loads a hub name or a diffusers folder as the recipes do, with nothing of ours in it."""
    pipeline = DiffusionPipeline.from_pretrained(model, torch_dtype=placement.dtype, use_safetensors=True)
    pipeline.scheduler = DDPMScheduler.from_config(pipeline.scheduler.config)
    torch.nn.Module.to(pipeline.vae, placement.vae_dtype)
    for name, part in pipeline.components.items():
        if isinstance(part, torch.nn.Module) and name != "safety_checker":
            part.requires_grad_(False).to(placement.device)
    return pipeline


#: Each with its number of steps.
CLOAKS = {"MYOPIA's authors": (authors, 1000), "Score distillation": (score_distillation, 100)}
