"""Automatic1111's model as a backbone. Its twins share the host's memory, unless the host keeps that off the device."""

from types import SimpleNamespace
from typing import Any

import torch
from modules import devices, lowvram, sd_models, sd_vae, shared
from torch import Tensor, nn

from myopia_core.backbone.base import Autoencoder, Backbone
from myopia_core.backbone.devices import Placement
from myopia_core.backbone.schedule import Schedule
from myopia_core.backbone.stored import WeightPlacer
from myopia_core.errors import MyopiaError

from .backbone import NO_CHECKPOINT, NOT_TEXT_TO_IMAGE, TwinBackbone, name_of, native_size
from .text import prepare_for_training
from .twins import twin_of


def _before_loras(model: nn.Module) -> dict[int, Tensor]:
    """The last prompt's LoRAs stay merged into the host's weights. These are its backups, by those weights' ids."""
    backups: dict[int, Tensor | None] = {}
    layer: Any
    for layer in model.modules():
        weight, bias = getattr(layer, "network_weights_backup", None), getattr(layer, "network_bias_backup", None)
        if weight is not None and isinstance(layer, nn.MultiheadAttention):
            backups[id(layer.in_proj_weight)], backups[id(layer.out_proj.weight)] = weight
            backups[id(layer.out_proj.bias)] = bias
        elif weight is not None:
            backups[id(layer.weight)], backups[id(layer.bias)] = weight, bias
    return {key: backup for key, backup in backups.items() if backup is not None}


def _autoencoder(model: Any, device: torch.device) -> Autoencoder:
    dtype = Placement(device, devices.dtype_vae).vae_dtype
    twin = twin_of(model.first_stage_model, device, dtype)
    moments = nn.Sequential(twin.encoder, getattr(twin, "quant_conv", nn.Identity()))
    decode = nn.Sequential(getattr(twin, "post_quant_conv", nn.Identity()), twin.decoder)
    latents = getattr(model, "latent_format", model)  # Only SD 3 has one.
    return Autoencoder(
        network=twin,
        to_latents=lambda pixels: moments(pixels).chunk(2, 1)[0],
        to_pixels=decode,
        device=device,
        dtype=dtype,
        channels=twin.decoder.conv_in.in_channels,
        scale=float(latents.scale_factor),
        shift=getattr(latents, "shift_factor", 0.0),
    )


def _schedule(model: Any, device: torch.device) -> Schedule:
    if getattr(model, "is_sd3", False):
        return Schedule.flow(model.model.model_sampling.sigmas.float().to(device))
    prediction = "v_prediction" if model.parameterization == "v" else "epsilon"
    return Schedule.variance_preserving(model.alphas_cumprod.float().to(device), prediction)


def backbone(training: bool) -> Backbone:
    """The selected checkpoint with the selected VAE. It can always be trained."""
    if not sd_models.checkpoints_list:
        raise MyopiaError(NO_CHECKPOINT)
    model, device = shared.sd_model, devices.device
    if model is None:
        raise MyopiaError("The WebUI could not load its checkpoint. Its console says why.")
    if model.model.conditioning_key != "crossattn" or getattr(model, "is_sdxl_inpaint", False):
        raise MyopiaError(NOT_TEXT_TO_IMAGE)
    lowvram.send_everything_to_cpu()  # This moves only what --medvram or --lowvram left on the device.

    def encode(text: nn.Module, prompts: Any) -> Any:
        if model.is_sdxl:  # The host adds the sizes.
            return type(model).get_learned_conditioning(SimpleNamespace(conditioner=text), prompts)
        return text(prompts)

    vae, schedule, originals = _autoencoder(model, device), _schedule(model, device), _before_loras(model)
    size = native_size(model, schedule)
    text = twin_of(model.cond_stage_model, device, torch.float32, WeightPlacer(device, size), originals)
    prepare_for_training(text)
    denoiser = twin_of(model.model.diffusion_model, device, devices.dtype_unet, WeightPlacer(device, size), originals)
    denoiser.dtype = devices.dtype_unet
    return TwinBackbone(name_of(model, sd_vae.loaded_vae_file), vae, schedule, size, denoiser, text, encode)
