"""How each family's diffusers pipeline encodes a prompt and calls its denoiser."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..errors import MyopiaError
from ..imaging.tensors import Size, size_of
from .base import Condition

Inputs = dict[str, Any]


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


def _chroma_condition(pipeline: Any, prompt: str, size: Size, device: torch.device) -> Condition:
    tokens, _, mask, *_ = pipeline.encode_prompt(prompt, device=device, do_classifier_free_guidance=False)
    return {"encoder_hidden_states": tokens, "attention_mask": mask}


def _flux2_condition(pipeline: Any, prompt: str, size: Size, device: torch.device) -> Condition:
    """Of these, only Klein's base models are sampled with a negative prompt."""
    distilled = pipeline.config.get("is_distilled", True)
    guidance = {"guidance": torch.ones(1, device=device)} if distilled else {}
    return {"encoder_hidden_states": pipeline.encode_prompt(prompt, device=device)[0], **guidance}


def _qwen_condition(pipeline: Any, prompt: str, size: Size, device: torch.device) -> Condition:
    """One prompt has no padding, and so needs no mask."""
    return {"encoder_hidden_states": pipeline.encode_prompt(prompt, device=device)[0]}


def _z_image_condition(pipeline: Any, prompt: str, size: Size, device: torch.device) -> Condition:
    [tokens], _ = pipeline.encode_prompt(prompt, device=device, do_classifier_free_guidance=False)
    return {"encoder_hidden_states": tokens[None]}


def _wan_condition(pipeline: Any, prompt: str, size: Size, device: torch.device) -> Condition:
    options = {"do_classifier_free_guidance": False, "max_sequence_length": 512}
    return {"encoder_hidden_states": pipeline.encode_prompt(prompt, device=device, **options)[0]}


def _unet(network: Any, noisy: Tensor, t: Tensor, level: Tensor, inputs: Inputs) -> Tensor:
    if "time_ids" in inputs:
        inputs["added_cond_kwargs"] = {key: inputs.pop(key) for key in ("text_embeds", "time_ids")}
    return network(noisy, timestep=t, **inputs).sample


def _sd3(network: Any, noisy: Tensor, t: Tensor, level: Tensor, inputs: Inputs) -> Tensor:
    return network(noisy, timestep=1000 * level, **inputs).sample


def _places(counts: tuple[int, ...], device: torch.device) -> Tensor:
    """The coordinates of each token in a grid of this shape."""
    return torch.cartesian_prod(*(torch.arange(count, device=device) for count in counts))


def _as_tokens(network: Any, latents: Tensor, level: Tensor, inputs: Inputs) -> Tensor:
    """Calls a denoiser that takes each latent as a token."""
    if not network.config.get("guidance_embeds"):
        inputs.pop("guidance", None)
    return network(latents.flatten(2).mT, timestep=level, **inputs).sample.mT.reshape(latents.shape)


def _flux(network: Any, latents: Tensor, t: Tensor, level: Tensor, inputs: Inputs) -> Tensor:
    inputs["img_ids"] = _places((1, *size_of(latents)), latents.device)
    inputs["txt_ids"] = inputs["img_ids"].new_zeros(inputs["encoder_hidden_states"].shape[1], 3)
    return _as_tokens(network, latents, level, inputs)


def _chroma(network: Any, latents: Tensor, t: Tensor, level: Tensor, inputs: Inputs) -> Tensor:
    """Its mask covers the prompt's tokens, and then the image's."""
    mask = inputs["attention_mask"].to(latents.dtype)
    inputs["attention_mask"] = functional.pad(mask, (0, latents[0, 0].numel()), value=1)
    return _flux(network, latents, t, level, inputs)


def _flux2(network: Any, latents: Tensor, t: Tensor, level: Tensor, inputs: Inputs) -> Tensor:
    inputs["img_ids"] = _places((1, *size_of(latents), 1), latents.device)
    inputs["txt_ids"] = _places((1, 1, 1, inputs["encoder_hidden_states"].shape[1]), latents.device)
    return _as_tokens(network, latents, level, inputs)


def _qwen(network: Any, latents: Tensor, t: Tensor, level: Tensor, inputs: Inputs) -> Tensor:
    inputs["img_shapes"] = [[(1, *size_of(latents))]] * len(latents)
    return _as_tokens(network, latents, level, inputs)


def _z_image(network: Any, noisy: Tensor, t: Tensor, level: Tensor, inputs: Inputs) -> Tensor:
    """It takes lists of one-frame videos. Its time runs from noise to the image, and so does its velocity."""
    velocities = network([*noisy[:, :, None]], 1 - level, [*inputs["encoder_hidden_states"]]).sample
    return -torch.stack(velocities)[:, :, 0]


def _wan(network: Any, noisy: Tensor, t: Tensor, level: Tensor, inputs: Inputs) -> Tensor:
    return _sd3(network, noisy[:, :, None], t, level, inputs)[:, :, 0]


@dataclass(frozen=True)
class Family:
    name: str
    condition: Callable[[Any, str, Size, torch.device], Condition]
    denoise: Callable[[Any, Tensor, Tensor, Tensor, Inputs], Tensor]
    #: The pipeline's attribute for each text encoder that can be trained, by its key in `Backbone.networks`.
    clips: dict[str, str] = field(default_factory=dict)
    denoiser: str = "transformer"
    packed: int = 1  # The side of the squares of latents that are stacked as channels before the denoiser gets them.
    patch: int = 1  # The side of the squares that the denoiser forms by itself.
    #: What is not loaded, as the pipeline's arguments.
    unused: dict[str, Any] = field(default_factory=dict)

    @property
    def components(self) -> dict[str, str]:
        return {"unet": self.denoiser, **self.clips}


_CLIP = {"te": "text_encoder"}
_TWO_CLIPS = {"te1": "text_encoder", "te2": "text_encoder_2"}
_NO_SAFETY_CHECKER = {"safety_checker": None, "feature_extractor": None, "requires_safety_checker": False}
_NO_T5 = {"text_encoder_3": None, "tokenizer_3": None}  # SD 3 is trained to work without it.
FAMILIES = {
    "StableDiffusionPipeline": Family("SD 1.x and 2.x", _sd_condition, _unet, _CLIP, "unet", unused=_NO_SAFETY_CHECKER),
    "StableDiffusionXLPipeline": Family("SDXL", _sdxl_condition, _unet, _TWO_CLIPS, "unet"),
    "StableDiffusion3Pipeline": Family("SD 3", _sd3_condition, _sd3, _TWO_CLIPS, patch=2, unused=_NO_T5),
    "FluxPipeline": Family("Flux.1", _flux_condition, _flux, _CLIP, packed=2),
    "Flux2Pipeline": Family("Flux.2", _flux2_condition, _flux2),
    "Flux2KleinPipeline": Family("Flux.2 Klein", _flux2_condition, _flux2),
    "ChromaPipeline": Family("Chroma", _chroma_condition, _chroma, packed=2),
    "QwenImagePipeline": Family("Qwen-Image", _qwen_condition, _qwen, packed=2),
    "ZImagePipeline": Family("Z-Image", _z_image_condition, _z_image, patch=2),
    "WanPipeline": Family("Wan", _wan_condition, _wan, patch=2, unused={"transformer_2": None}),
}


def family_of(pipeline_class: str) -> Family:
    if pipeline_class not in FAMILIES:
        names = ", ".join(each.name for each in FAMILIES.values())
        raise MyopiaError(
            f"{pipeline_class} models are not supported outside ComfyUI; the text-to-image models of {names} are. "
            "To cloak against this one's VAE alone, name it with --vae and leave --model out."
        )
    return FAMILIES[pipeline_class]
