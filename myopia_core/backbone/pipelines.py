"""The adapter for diffusers pipelines."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..errors import MyopiaError
from ..images import Size
from .base import DOWNSCALE, Autoencoder, Condition, for_batch
from .schedule import Schedule
from .shadow import shadow


def _sd_condition(pipeline: Any, prompt: str, size: Size, device: torch.device) -> Condition:
    return {"encoder_hidden_states": pipeline.encode_prompt(prompt, device, 1, False)[0]}


def _sdxl_condition(pipeline: Any, prompt: str, size: Size, device: torch.device) -> Condition:
    tokens, _, pooled, _ = pipeline.encode_prompt(prompt, device=device, do_classifier_free_guidance=False)
    time_ids = torch.tensor([[*size, 0, 0, *size]], device=device)
    return {"encoder_hidden_states": tokens, "text_embeds": pooled, "time_ids": time_ids}


def _sd3_condition(pipeline: Any, prompt: str, size: Size, device: torch.device) -> Condition:
    tokens, _, pooled, _ = pipeline.encode_prompt(prompt, None, None, device=device, do_classifier_free_guidance=False)
    return {"encoder_hidden_states": tokens, "pooled_projections": pooled}


@dataclass(frozen=True)
class Family:
    components: dict[str, str]  # the key in `Backbone.networks` -> the pipeline's attribute
    condition: Callable[[Any, str, Size, torch.device], Condition]


_TWO_CLIPS = {"te1": "text_encoder", "te2": "text_encoder_2"}
FAMILIES = {
    "StableDiffusionPipeline": Family({"unet": "unet", "te": "text_encoder"}, _sd_condition),
    "StableDiffusionXLPipeline": Family({"unet": "unet", **_TWO_CLIPS}, _sdxl_condition),
    "StableDiffusion3Pipeline": Family({"unet": "transformer", **_TWO_CLIPS}, _sd3_condition),
}


def family_of(pipeline_class: str) -> Family:
    if pipeline_class not in FAMILIES:
        raise MyopiaError(f"{pipeline_class} models are not supported. Use Stable Diffusion 1.x, 2.x, XL or 3.")
    return FAMILIES[pipeline_class]


def autoencoder(vae: Any) -> Autoencoder:
    vae = shadow(vae)
    return Autoencoder(
        network=vae,
        to_latents=lambda pixels: vae.encode(pixels).latent_dist.mean,
        to_pixels=lambda latents: vae.decode(latents).sample,
        device=vae.device,
        dtype=vae.dtype,
        channels=vae.config.latent_channels,
        scale=vae.config.scaling_factor,
        shift=vae.config.shift_factor or 0.0,
    )


def _schedule(scheduler: Any, device: torch.device) -> Schedule:
    if type(scheduler).__name__.startswith("FlowMatch"):
        # A scheduler that has sampled keeps only that run's sigmas.
        return Schedule.flow(type(scheduler).from_config(scheduler.config).sigmas.flip(0).to(device))
    if not hasattr(scheduler, "alphas_cumprod"):
        raise MyopiaError(f"Models trained for {type(scheduler).__name__} are not supported.")
    return Schedule.variance_preserving(scheduler.alphas_cumprod.to(device), scheduler.config.prediction_type)


class DiffusersBackbone:
    """Works on frozen twins of the pipeline's networks, on the device and in the precision that they already have."""

    def __init__(self, pipeline: Any, name: str) -> None:
        self.name = name
        self._family = family_of(type(pipeline).__name__)
        self._pipeline = copy.copy(pipeline)
        self.networks = {key: shadow(getattr(pipeline, part)) for key, part in self._family.components.items()}
        for key, part in self._family.components.items():
            setattr(self._pipeline, part, self.networks[key])
        self._denoiser: Any = self.networks["unet"]
        self.vae = autoencoder(pipeline.vae)
        self.schedule = _schedule(pipeline.scheduler, self.vae.device)
        self.multiple = DOWNSCALE * self._denoiser.config.get("patch_size", 1)
        self.native_size = DOWNSCALE * self._denoiser.config.sample_size
        self.lora_names: dict[str, str] = {}
        if self._denoiser.config.in_channels != self.vae.channels:
            raise MyopiaError(f"{name} is an inpainting or editing model. Use a text-to-image model.")

    def condition(self, prompt: str, size: Size) -> Condition:
        return self._family.condition(self._pipeline, prompt, size, self.vae.device)

    def denoise(self, noisy: Tensor, t: Tensor, condition: Condition) -> Tensor:
        dtype = self._denoiser.dtype
        inputs: dict[str, Any] = for_batch(condition, len(noisy))
        inputs["encoder_hidden_states"] = inputs["encoder_hidden_states"].to(dtype)
        if "time_ids" in inputs:
            inputs["added_cond_kwargs"] = {key: inputs.pop(key) for key in ("text_embeds", "time_ids")}
        time = self.schedule.noise[t] * len(self.schedule) if self.schedule.prediction == "flow" else t
        output = self._denoiser(noisy.to(dtype), timestep=time, **inputs).sample
        return self.schedule.clean(noisy, output.float(), t)

    def fork(self) -> "DiffusersBackbone":
        return DiffusersBackbone(self._pipeline, self.name)
