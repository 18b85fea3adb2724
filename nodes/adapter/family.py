"""What a MODEL says of itself: its latent format, its sampling and its conditioning. No family is known by name."""

from numbers import Number
from pathlib import Path
from typing import Any

import comfy.latent_formats
import comfy.model_sampling
import comfy.supported_models
import torch
from comfy.ldm.modules.diffusionmodules.openaimodel import UNetModel
from torch import Tensor

from ...myopia_core.backbone.base import Condition
from ...myopia_core.backbone.prior import is_sd_vae
from ...myopia_core.backbone.schedule import Schedule
from ...myopia_core.backbone.shadow import shadow
from ...myopia_core.errors import MyopiaError, naming_lack_of_memory
from .autoencoder import as_clip, autoencoder, last_frame


def _name_of(model: Any, family: str) -> str:
    """The host's own loaders leave a way to load the model again, whose first argument is its file."""
    reloading = model.cached_patcher_init
    return f"{family} ({Path(str(reloading[1][0])).name})" if reloading and reloading[1] else family


def _schedule(sampling: Any) -> Schedule:
    """Reads the noise levels, and what the network predicts, from what the host's sampling does to ones and zeros."""
    sigmas = sampling.sigmas
    ones, zeros = torch.ones_like(sigmas), torch.zeros_like(sigmas)
    signal, noise = sampling.noise_scaling(sigmas, zeros, ones), sampling.noise_scaling(sigmas, ones, zeros)
    if signal[-1] < 0.5:
        return Schedule(signal, noise, "flow")
    predicts_noise = sampling.calculate_denoised(sigmas, ones, zeros)[-1].abs() > sigmas[-1] / 2
    length = torch.hypot(signal, noise)
    return Schedule(signal / length, noise / length, "epsilon" if predicts_noise else "v_prediction")


class Family:
    """All that the two ways of running a model share. Make it outside inference mode."""

    def __init__(self, model: Any, vae: Any) -> None:
        config, latents = model.model.model_config, model.get_model_object("latent_format")
        self.name = _name_of(model, type(config).__name__)
        self.sampling = shadow(model.get_model_object("model_sampling")).to(model.load_device)
        translates = comfy.model_sampling.IMG_TO_IMG, comfy.model_sampling.IMG_TO_IMG_FLOW
        if latents.latent_dimensions == 1 or isinstance(self.sampling, translates):
            raise MyopiaError(f"{self.name} does not draw pictures from noise. Connect an image or video model.")
        self.schedule = _schedule(self.sampling)

        self.dimensions = latents.latent_dimensions
        self.has_sd_latents = isinstance(latents, comfy.latent_formats.SD15)
        wrong_vae = MyopiaError(f"The VAE does not belong to {self.name}. Load the one that you sample it with.")
        if (vae.latent_channels, vae.latent_dim) != (latents.latent_channels, self.dimensions):
            raise wrong_vae
        self.vae = autoencoder(vae, model.load_device, latents)
        if is_sd_vae(self.vae) != self.has_sd_latents:
            raise wrong_vae

        sd2_768 = isinstance(config, comfy.supported_models.SD20) and self.schedule.prediction == "v_prediction"
        self.native_size = 768 if sd2_768 else 512 if self.has_sd_latents else 1024
        self.is_unet = isinstance(model.model.diffusion_model, UNetModel)
        patch = getattr(model.model.diffusion_model, "patch_size", 1 if self.is_unet else 2)
        self.multiple = self.vae.downscale * (patch if isinstance(patch, int) else patch[-1])
        schnell = isinstance(config, comfy.supported_models.FluxSchnell)
        self._guidance_is_built_in = schnell or config.unet_config.get("guidance_embed")

    def condition(self, text: Tensor, extras: dict[str, Any]) -> Condition:
        """From a text encoder's output. A number is kept as a tensor of no dimensions."""
        condition = {key: torch.as_tensor(each) for key, each in extras.items() if isinstance(each, Tensor | Number)}
        guidance = {"guidance": torch.tensor(1.0)} if self._guidance_is_built_in else {}  # Trainers set it to 1.
        return {"cross_attn": text.to(self.vae.device), **condition, **guidance}

    def denoise(self, network: Any, noisy: Tensor, t: Tensor, condition: Condition, **options: Any) -> Tensor:
        """Runs the host's model, or its twin, as a sampler does that starts from an empty latent."""
        if self.schedule.prediction != "flow":
            noisy = noisy / self.schedule.levels(t)[0]  # The host's samplers leave the signal at full strength.
        height, width = (side * self.vae.downscale for side in noisy.shape[2:])
        noisy, sigmas = as_clip(noisy, self.dimensions), self.sampling.sigmas[t]
        empty = torch.zeros_like(noisy)
        given: dict[str, Any] = {"pooled_output": None}  # The host gives it, even if the text encoder has none.
        given |= {key: each if each.ndim else each.item() for key, each in condition.items()}
        given |= {"noise": empty, "latent_image": empty, "height": height, "width": width, "device": noisy.device}
        options |= {"sigmas": sigmas, "cond_or_uncond": [0]}
        try:
            with naming_lack_of_memory():
                conds = network.extra_conds(**given, prompt_type="positive", seed=0)
                inputs = {key: each.process_cond(batch_size=len(noisy), area=None).cond for key, each in conds.items()}
                return last_frame(network.apply_model(noisy, sigmas, transformer_options=options, **inputs))
        except (RuntimeError, AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise MyopiaError(
                f"ComfyUI cannot run {self.name} on this clip's prompt alone ({error}). Connect the text encoder that "
                "you sample it with. If it also needs a picture or a sound, connect its family's text-to-image model."
            ) from error
