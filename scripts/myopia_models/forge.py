"""The model of Forge or Forge Neo as a backbone.

A cloak needs only the denoiser's forward pass, so the host runs that as it does when it samples: for any family, in any
precision and with its own handling of memory. Training runs on twins, while the host's copy is off the device.
"""

import copy
import inspect
from types import FunctionType, SimpleNamespace
from typing import Any

import torch
from backend import memory_management
from backend.modules.k_prediction import rescale_zero_terminal_snr_sigmas
from backend.sampling.condition import compile_conditions
from backend.sampling.sampling_function import sampling_function_inner, sampling_prepare
from modules import processing, sd_models, shared
from torch import Tensor, nn

from myopia_core.backbone.base import Autoencoder, Backbone, Condition
from myopia_core.backbone.lora import LoraNames
from myopia_core.backbone.memory import GB
from myopia_core.backbone.schedule import Schedule
from myopia_core.backbone.stored import WeightPlacer
from myopia_core.errors import MyopiaError
from myopia_core.imaging.tensors import Size

from .backbone import (
    NO_CHECKPOINT,
    NOT_TEXT_TO_IMAGE,
    TwinBackbone,
    as_condition,
    multiple_for,
    name_of,
    native_size,
    prompts_for,
)
from .forge_vae import autoencoder
from .twins import is_plain, twin_of

GRADIENT_BYTES = 2.5 * GB / 1024**2  # For each pixel: what the host is asked to leave free for the VAE's gradient.


def _loaded() -> Any:
    """A shallow copy of the host's model, without the last prompt's LoRAs and reference images."""
    if not sd_models.checkpoints_list:
        raise MyopiaError(NO_CHECKPOINT)
    try:
        model = copy.copy(sd_models.forge_model_reload()[0])
    except (AssertionError, ValueError, ModuleNotFoundError) as error:  # These name a missing part or unknown family.
        raise MyopiaError(f"The WebUI could not load its checkpoint: {error}") from error
    model.forge_objects, model.ini_latent, model.ref_latents = model.forge_objects_original.shallow_copy(), None, []
    model.set_clip_skip(int(shared.opts.CLIP_stop_at_last_layers))
    # Reading a prompt drops Forge Neo's reference images, so the host must read its own prompt again.
    processing.StableDiffusionProcessing.cached_c[0] = None
    return model


def _sampled_model(model: Any) -> Any:
    """The denoiser's wrapper with noise levels of its own, which the host would only set for the time of a sampling."""
    wrapper = copy.copy(model.forge_objects.unet.model)
    wrapper._modules = wrapper._modules | {"predictor": copy.deepcopy(wrapper.predictor)}
    if getattr(model.model_config, "ztsnr", False):
        wrapper.predictor.set_sigmas(rescale_zero_terminal_snr_sigmas(wrapper.predictor.sigmas))
    wrapper.predictor.to(model.forge_objects.unet.load_device)
    return wrapper


def _schedule(predictor: Any) -> Schedule:
    if predictor.prediction_type == "const":
        return Schedule.flow(predictor.sigmas)
    return Schedule.variance_preserving(1 / (1 + predictor.sigmas**2), predictor.prediction_type)


class SampledBackbone:
    """The host's own forward pass, which has no gradient."""

    differentiable = False
    lora_names = LoraNames()

    def __init__(self, name: str, vae: Autoencoder, model: Any) -> None:
        self.name, self.vae, self._model = name, vae, model
        self._wrapper = _sampled_model(model)
        self.schedule = _schedule(self._wrapper.predictor)
        self.native_size = native_size(model, self.schedule)
        self.multiple = multiple_for(self._wrapper.diffusion_model, vae)
        self._frames = getattr(model, "is_wan", False)  # Its latents have an axis of frames.
        self._conditions: dict[tuple[str, Size | None], Condition] = {}

    @property
    def networks(self) -> dict[str, nn.Module]:
        """Only to tell this model from another, which the weights that are not quantised do."""
        weights = self._wrapper.diffusion_model.parameters()
        return {"unet": nn.ParameterList(each for each in weights if type(each) is nn.Parameter)}

    def condition(self, prompt: str, size: Size) -> Condition:
        """The text encoder may push the denoiser off the device, so it runs only for what is new to it."""
        key = prompt, size if self._model.is_sdxl else None
        if key not in self._conditions:
            self._conditions[key] = as_condition(
                self._model.get_learned_conditioning(prompts_for(prompt, size)), self.vae
            )
            self._load_denoiser()
        return self._conditions[key]

    @torch.inference_mode()
    def _load_denoiser(self) -> None:
        patcher, side = self._model.forge_objects.unet, self.native_size // self.vae.downscale
        reserved = patcher.extra_preserved_memory_during_sampling
        patcher.extra_preserved_memory_during_sampling += int(GRADIENT_BYTES * self.native_size**2)
        try:
            sampling_prepare(patcher, torch.empty(1, self.vae.channels, side, side, device="meta"))
        finally:
            patcher.extra_preserved_memory_during_sampling = reserved

    def denoise(self, noisy: Tensor, t: Tensor, condition: Condition) -> Tensor:
        with torch.inference_mode():
            if self.schedule.prediction != "flow":
                noisy = noisy / self.schedule.levels(t)[0]  # The host's samplers leave the signal at full strength.
            positive = compile_conditions(condition if "vector" in condition else condition["crossattn"])
            latents, sigmas = noisy.unsqueeze(2) if self._frames else noisy, self._wrapper.predictor.sigmas[t]
            clean = sampling_function_inner(self._wrapper, latents, sigmas, None, positive, 1.0, {})
        return clean.reshape(noisy.shape).clone()  # Autograd refuses a tensor that was made in inference mode.

    def fork(self) -> Backbone:
        raise MyopiaError(f"{self.name} cannot be trained here. Select an unquantised Stable Diffusion checkpoint.")


def _encode_on(model: Any, text: nn.Module, prompts: Any) -> Any:
    """The host's reading of prompts on `text`, outside inference mode and without the loading of its own encoders."""
    names = {id(module): name for name, module in model.forge_objects.clip.cond_stage_model.named_modules()}
    model = copy.copy(model)
    for attribute, engine in list(vars(model).items()):
        if attribute.startswith("text_processing_engine"):
            vars(model)[attribute] = copy.copy(engine)
            vars(model)[attribute].text_encoder = text.get_submodule(names[id(engine.text_encoder)])
    read = inspect.unwrap(type(model).get_learned_conditioning)
    idle = {"memory_management": SimpleNamespace(load_model_gpu=lambda patcher: None)}
    return FunctionType(read.__code__, read.__globals__ | idle)(model, prompts)


def _on_twins(name: str, vae: Autoencoder, model: Any) -> TwinBackbone:
    unet, clip = model.forge_objects.unet, model.forge_objects.clip
    with torch.inference_mode():
        for patcher in (clip.patcher, unet):
            memory_management.load_model_gpu(patcher)  # This takes the last prompt's LoRAs back out of the weights.
        memory_management.unload_all_models()
    schedule = _schedule(_sampled_model(model).predictor)
    size, text_device = native_size(model, schedule), clip.patcher.load_device
    text = twin_of(clip.cond_stage_model, text_device, torch.float32, WeightPlacer(text_device, size))
    dtype = unet.model.computation_dtype
    denoiser = twin_of(unet.model.diffusion_model, vae.device, dtype, WeightPlacer(vae.device, size))
    denoiser.dtype = dtype
    return TwinBackbone(name, vae, schedule, size, denoiser, text, lambda twin, each: _encode_on(model, twin, each))


def backbone(training: bool) -> Backbone:
    """The selected checkpoint with the selected VAE and text encoders. With `training`, it has gradients if it can."""
    model = _loaded()
    if model.is_inpaint:
        raise MyopiaError(NOT_TEXT_TO_IMAGE)
    parts = model.forge_objects
    name = name_of(model, *sd_models.model_data.forge_loading_parameters["additional_modules"])
    with torch.inference_mode():
        memory_management.unload_all_models()  # Or the VAE's twin might find no room.
    vae = autoencoder(parts.vae, parts.unet.load_device, frames=getattr(model, "is_wan", False))
    trainable = model.is_webui_legacy_model() and is_plain(parts.unet.model) and is_plain(parts.clip.cond_stage_model)
    return _on_twins(name, vae, model) if training and trainable else SampledBackbone(name, vae, model)
