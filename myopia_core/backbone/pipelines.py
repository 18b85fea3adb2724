"""The adapter for diffusers pipelines."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..errors import MyopiaError
from ..imaging.tensors import Size, size_of
from .base import DOWNSCALE, FAMILY_NAMES, Autoencoder, Condition, for_batch
from .lora import LoraNames
from .schedule import Schedule
from .shadow import shadow

FLUX_SHIFT = math.exp(1.15)  # of its noise levels, at 1024 px


def _sd_condition(pipeline: Any, prompt: str, size: Size, device: torch.device) -> Condition:
    return {"encoder_hidden_states": pipeline.encode_prompt(prompt, device, 1, False)[0]}


def _sdxl_condition(pipeline: Any, prompt: str, size: Size, device: torch.device) -> Condition:
    tokens, _, pooled, _ = pipeline.encode_prompt(prompt, device=device, do_classifier_free_guidance=False)
    time_ids = torch.tensor([[*size, 0, 0, *size]], device=device)
    return {"encoder_hidden_states": tokens, "text_embeds": pooled, "time_ids": time_ids}


def _sd3_condition(pipeline: Any, prompt: str, size: Size, device: torch.device) -> Condition:
    tokens, _, pooled, _ = pipeline.encode_prompt(prompt, None, None, device=device, do_classifier_free_guidance=False)
    return {"encoder_hidden_states": tokens, "pooled_projections": pooled}


def _flux_condition(pipeline: Any, prompt: str, size: Size, device: torch.device) -> Condition:
    tokens, pooled, _ = pipeline.encode_prompt(prompt, None, device=device, max_sequence_length=256)
    return {"encoder_hidden_states": tokens, "pooled_projections": pooled, "guidance": torch.ones(1, device=device)}


def _unet(network: Any, noisy: Tensor, t: Tensor, level: Tensor, inputs: dict[str, Any]) -> Tensor:
    if "time_ids" in inputs:
        inputs["added_cond_kwargs"] = {key: inputs.pop(key) for key in ("text_embeds", "time_ids")}
    return network(noisy, timestep=t, **inputs).sample


def _sd3(network: Any, noisy: Tensor, t: Tensor, level: Tensor, inputs: dict[str, Any]) -> Tensor:
    return network(noisy, timestep=1000 * level, **inputs).sample


def _flux(network: Any, noisy: Tensor, t: Tensor, level: Tensor, inputs: dict[str, Any]) -> Tensor:
    """It takes squares of 2 x 2 latents as tokens, each with its place."""
    patches, device = functional.pixel_unshuffle(noisy, 2), noisy.device
    inputs["img_ids"] = torch.cartesian_prod(*(torch.arange(n, device=device) for n in (1, *size_of(patches))))
    inputs["txt_ids"] = inputs["img_ids"].new_zeros(inputs["encoder_hidden_states"].shape[1], 3)
    if not network.config.guidance_embeds:
        del inputs["guidance"]
    tokens = network(patches.flatten(2).mT, timestep=level, **inputs).sample
    return functional.pixel_shuffle(tokens.mT.reshape(patches.shape), 2)


@dataclass(frozen=True)
class Family:
    components: dict[str, str]  # the key in `Backbone.networks` -> the pipeline's attribute
    condition: Callable[[Any, str, Size, torch.device], Condition]
    denoise: Callable[..., Tensor] = _unet
    packed: int = 1  # the side of the squares of latents that the denoiser takes as one


_TWO_CLIPS = {"te1": "text_encoder", "te2": "text_encoder_2"}
FAMILIES = {
    "StableDiffusionPipeline": Family({"unet": "unet", "te": "text_encoder"}, _sd_condition),
    "StableDiffusionXLPipeline": Family({"unet": "unet", **_TWO_CLIPS}, _sdxl_condition),
    "StableDiffusion3Pipeline": Family({"unet": "transformer", **_TWO_CLIPS}, _sd3_condition, _sd3),
    "FluxPipeline": Family({"unet": "transformer", "te": "text_encoder"}, _flux_condition, _flux, 2),
}


def family_of(pipeline_class: str) -> Family:
    if pipeline_class not in FAMILIES:
        raise MyopiaError(f"{pipeline_class} models are not supported. Use {FAMILY_NAMES}.")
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
        shift=vae.config.get("shift_factor") or 0.0,
    )


def _schedule(scheduler: Any, device: torch.device) -> Schedule:
    if type(scheduler).__name__.startswith("FlowMatch"):
        fixed = {"use_dynamic_shifting": False, "shift": FLUX_SHIFT} if scheduler.config.use_dynamic_shifting else {}
        # A scheduler that has sampled keeps only that run's sigmas.
        return Schedule.flow(type(scheduler).from_config(scheduler.config, **fixed).sigmas.flip(0).to(device))
    if not hasattr(scheduler, "alphas_cumprod"):
        raise MyopiaError(f"Models trained for {type(scheduler).__name__} are not supported.")
    return Schedule.variance_preserving(scheduler.alphas_cumprod.to(device), scheduler.config.prediction_type)


def is_t5(part: object) -> bool:
    return type(part).__name__ == "T5EncoderModel"


def _remembering(t5: Any) -> nn.Module:
    """T5 is never trained, so it reads each prompt once, on whichever device it is."""
    twin, encode = shadow(t5), cache(torch.no_grad()(lambda ids: t5(torch.tensor([ids], device=t5.device))))
    twin.forward = lambda ids, **_: encode(tuple(ids[0].tolist()))
    return twin


class DiffusersBackbone:
    """Works on frozen twins of the pipeline's networks, on the device and in the precision that they already have."""

    differentiable = True

    def __init__(self, pipeline: Any, name: str) -> None:
        self.name = name
        self._family = family_of(type(pipeline).__name__)
        self._pipeline = copy.copy(pipeline)
        self.networks = {key: shadow(getattr(pipeline, part)) for key, part in self._family.components.items()}
        for key, part in self._family.components.items():
            setattr(self._pipeline, part, self.networks[key])
        for part in ("text_encoder_2", "text_encoder_3"):
            if is_t5(getattr(pipeline, part, None)) and "forward" not in vars(getattr(pipeline, part)):
                setattr(self._pipeline, part, _remembering(getattr(pipeline, part)))
        self._denoiser: Any = self.networks["unet"]
        self.vae = autoencoder(pipeline.vae)
        self.schedule = _schedule(pipeline.scheduler, self.vae.device)
        self.multiple = DOWNSCALE * self._denoiser.config.get("patch_size", 1) * self._family.packed
        self.native_size = native_size(self._denoiser)
        self.lora_names = LoraNames(components=self._family.components if self.schedule.prediction == "flow" else {})
        if self._denoiser.config.in_channels != self.vae.channels * self._family.packed**2:
            raise MyopiaError(f"{name} is an inpainting or editing model. Use a text-to-image model.")

    def condition(self, prompt: str, size: Size) -> Condition:
        return self._family.condition(self._pipeline, prompt, size, self.vae.device)

    def denoise(self, noisy: Tensor, t: Tensor, condition: Condition) -> Tensor:
        dtype, inputs = self._denoiser.dtype, for_batch(condition, len(noisy))
        inputs["encoder_hidden_states"] = inputs["encoder_hidden_states"].to(dtype)
        output = self._family.denoise(self._denoiser, noisy.to(dtype), t, self.schedule.noise[t], inputs)
        return self.schedule.clean(noisy, output.float(), t)

    def fork(self) -> "DiffusersBackbone":
        return DiffusersBackbone(self._pipeline, self.name)


def native_size(denoiser: Any) -> int:
    return DOWNSCALE * denoiser.config.get("sample_size", 128)
