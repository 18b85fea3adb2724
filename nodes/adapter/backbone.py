"""ComfyUI's MODEL, VAE and CLIP as a backbone. With twins.py, it is all that the pack knows of the host's models."""

import copy
import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import comfy.latent_formats
import comfy.lora
import comfy.model_base
import comfy.model_management
import comfy.model_sampling
import comfy.sd
import comfy.utils
import torch
from comfy.ldm.models.autoencoder import AutoencodingEngine
from comfy.ldm.modules.attention import attention_pytorch
from torch import Tensor, nn

from ...myopia_core.backbone.base import DOWNSCALE, FAMILY_NAMES, Autoencoder, Backbone, Condition, for_batch
from ...myopia_core.backbone.lora import LoraNames
from ...myopia_core.backbone.prior import SD_SCALE, PriorBackbone, is_sd_vae
from ...myopia_core.backbone.schedule import Schedule
from ...myopia_core.backbone.shadow import shadow
from ...myopia_core.backbone.stored import WeightPlacer
from ...myopia_core.errors import MyopiaError
from ...myopia_core.imaging.tensors import Size
from ...myopia_core.probe.methods import Trainable
from .twins import guard_inputs, twin_of

FAMILIES = (comfy.model_base.BaseModel, comfy.model_base.SDXL, comfy.model_base.SD3, comfy.model_base.Flux)
PREDICTIONS = {
    comfy.model_sampling.EPS.calculate_denoised: "epsilon",
    comfy.model_sampling.V_PREDICTION.calculate_denoised: "v_prediction",
    comfy.model_sampling.CONST.calculate_denoised: "flow",
}
Parts = tuple[Any, Any, Any]  # VAE, MODEL and CLIP


@contextmanager
def borrowed_together(first: Parts, others: Sequence[Parts]) -> Iterator[tuple[Backbone, list[Backbone | Autoencoder]]]:
    """Gradients work inside the block. With no model, the first is the built-in prior and any other is just its VAE."""
    for vae, model, clip in (first, *others):
        if (model is None) != (clip is None):
            raise MyopiaError("Connect both model and clip, or neither.")
        if vae is None:
            raise MyopiaError("Connect the model's vae.")
        vae.throw_exception_if_invalid()
    gc.collect()  # an earlier node's twins may still be held by a traceback
    management = comfy.model_management
    patchers = (each for vae, model, clip in (first, *others) for each in (vae.patcher, model, clip and clip.patcher))
    for device in {patcher.load_device for patcher in patchers if patcher}:
        management.free_memory(1e30, device)  # this also takes the host's LoRAs back out of its weights
    was_training, management.in_training = getattr(management, "in_training", False), True
    try:
        with torch.inference_mode(False):
            vae, model, clip = first
            main = ComfyBackbone(model, clip, vae) if model else PriorBackbone(_autoencoder(vae, vae.device, SD_SCALE))
            device = main.vae.device
            yield main, [ComfyBackbone(m, c, v) if m else _autoencoder(v, device, 1.0) for v, m, c in others]
    finally:
        management.in_training = was_training


@contextmanager
def borrowed(vae: Any, model: Any = None, clip: Any = None) -> Iterator[Backbone]:
    with borrowed_together((vae, model, clip), []) as (backbone, _):
        yield backbone


def round_trip(vae: Any) -> Callable[[Tensor], Tensor]:
    """What any VAE of the host's keeps of a batch, channels first. On a CPU, a twin's convolutions are faster."""
    if vae.device.type == "cpu" and _has_twin(vae):
        with torch.inference_mode(False):
            twin = _autoencoder(vae, vae.device, 1.0)
        return twin.round_trip
    return lambda images: vae.decode(vae.encode(images.movedim(1, -1))).flatten(0, -4).movedim(-1, 1)


def with_training(model: Any, clip: Any, trained: Mapping[str, Trainable]) -> tuple[Any, Any]:
    """Clones of MODEL and CLIP that carry what was learned as patches, as Load LoRA's outputs do."""
    lora = {name: weight for each in trained.values() for name, weight in each.lora().items()}
    model, clip = comfy.sd.load_lora_for_models(model, clip, lora, 1.0, 1.0)
    for key, path in {"unet": "diffusion_model", **_text_encoders(clip.cond_stage_model)}.items():
        patches = {f"{path}.{name}": ("diff", (change,)) for name, change in trained[key].changes().items()}
        (model if key == "unet" else clip).add_patches(patches)
    return model, clip


def _text_encoders(encoder: nn.Module) -> dict[str, str]:
    """The path of each CLIP in the host's text encoder, by its key in `Backbone.networks`."""
    paths = [f"{name}.transformer" for name, _ in encoder.named_children() if name.startswith("clip_")]
    return {"te" if len(paths) == 1 else f"te{index + 1}": path for index, path in enumerate(paths)}


def _name_of(model: Any, family: str) -> str:
    """The host's own loaders leave a way to load the model again, whose first argument is its file."""
    reloading = model.cached_patcher_init
    return f"{family} ({Path(str(reloading[1][0])).name})" if reloading and reloading[1] else family


def _has_twin(vae: Any) -> bool:
    return isinstance(vae.first_stage_model, AutoencodingEngine) and (vae.latent_dim, vae.downscale_ratio) == (2, 8)


def _autoencoder(vae: Any, device: torch.device, scale: float, shift: float = 0.0) -> Autoencoder:
    if not _has_twin(vae):
        raise MyopiaError(f"This VAE ({type(vae.first_stage_model).__name__}) is not supported. Use the checkpoint's.")
    twin = twin_of(vae.patcher, lambda name: device, lambda name, tensor: vae.vae_dtype)
    return Autoencoder(twin, twin.encode, twin.decode, device, vae.vae_dtype, vae.latent_channels, scale, shift)


def _schedule(sampling: Any) -> Schedule:
    prediction = PREDICTIONS.get(type(sampling).calculate_denoised)
    if prediction == "flow":
        return Schedule.flow(sampling.sigmas)
    if prediction is None or not isinstance(sampling, comfy.model_sampling.ModelSamplingDiscrete):
        raise MyopiaError("This model's sampling type is not supported. Use one that predicts noise, v or flow.")
    return Schedule.variance_preserving(1 / (1 + sampling.sigmas**2), prediction)


def _fused_attention(chosen: Any, *args: Any, **kwargs: Any) -> Tensor:
    """PyTorch's attention in place of the host's choice, which may have no backward pass."""
    return attention_pytorch(*args, **kwargs)


def _remembering(encode: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """T5 is never trained, so it reads each prompt once."""
    known = {}

    @torch.no_grad()
    def remembered(tokens: Any) -> Any:
        if repr(tokens) not in known:
            known[repr(tokens)] = encode(tokens)
        return known[repr(tokens)]

    return remembered


class ComfyBackbone:
    differentiable = True

    def __init__(self, model: Any, clip: Any, vae: Any) -> None:
        family = type(model.model.model_config).__name__
        self.name = _name_of(model, family)
        if type(model.model) not in FAMILIES:
            raise MyopiaError(f"{family} models are not supported. Use {FAMILY_NAMES}.")
        latents, device = model.get_model_object("latent_format"), model.load_device
        if model.model.model_config.unet_config["in_channels"] != latents.latent_channels:
            raise MyopiaError("This is an inpainting or editing model. Use a text-to-image model.")
        self.vae = _autoencoder(vae, device, latents.scale_factor, getattr(latents, "shift_factor", 0.0))
        wants_sd_vae = isinstance(latents, comfy.latent_formats.SD15)
        if self.vae.channels != latents.latent_channels or is_sd_vae(self.vae) != wants_sd_vae:
            raise MyopiaError(f"The VAE does not belong to this {family} model. Use the checkpoint's own.")

        sampling = shadow(model.get_model_object("model_sampling")).to(device)
        self.schedule = _schedule(sampling)
        sd2_768 = family == "SD20" and self.schedule.prediction == "v_prediction"
        self.native_size = 768 if sd2_768 else 512 if wants_sd_vae else 1024

        self._clip = clip
        self._encoder = twin_of(
            clip.patcher,
            lambda name: torch.device("cpu") if name.startswith("t5") else clip.patcher.load_device,  # it is huge
            lambda name, tensor: tensor.dtype,
        )
        guard_inputs(self._encoder)
        if t5 := getattr(self._encoder, "t5xxl", None):
            t5.reset_clip_options()
            t5.encode_token_weights = _remembering(shadow(t5).encode_token_weights)

        dtype = model.get_model_object("manual_cast_dtype") or model.model.get_dtype()
        self._model = twin_of(
            model,
            lambda name: device,
            lambda name, each: dtype if "diffusion_model." in name else each.dtype,
            WeightPlacer(device, self.native_size),
        )
        self._model.current_patcher, self._model.manual_cast_dtype, self._model.model_sampling = None, dtype, sampling
        if isinstance(self._model, comfy.model_base.Flux):
            guard_inputs(self._model)
        self.multiple = DOWNSCALE * getattr(self._model.diffusion_model, "patch_size", 1)
        # kohya names the layers of SD 1.x and 2.x as diffusers does, and those of later models as the host does.
        names = comfy.utils.unet_to_diffusers(model.model.model_config.unet_config) if wants_sd_vae else {}
        self.lora_names = LoraNames(
            {ours.removesuffix(".weight"): name.removesuffix(".weight") for name, ours in names.items()}
        )

    @property
    def networks(self) -> dict[str, nn.Module]:
        clips = {key: self._encoder.get_submodule(path) for key, path in _text_encoders(self._encoder).items()}
        return {"unet": self._model.diffusion_model, **clips}

    def condition(self, prompt: str, size: Size) -> Condition:
        self._encoder.reset_clip_options()
        if self._clip.layer_idx is not None:
            self._encoder.set_clip_options({"layer": self._clip.layer_idx})
        tokens, pooled, *_ = self._encoder.encode_token_weights(self._clip.tokenize(prompt))
        extra = {"height": size[0], "width": size[1], "guidance": 1.0}  # Flux is trained on without guidance
        conds = self._model.extra_conds(cross_attn=tokens, pooled_output=pooled, **extra)
        return {key: value.cond.to(self.vae.device) for key, value in conds.items()}

    def denoise(self, noisy: Tensor, t: Tensor, condition: Condition) -> Tensor:
        if self.schedule.prediction != "flow":
            noisy = noisy / self.schedule.levels(t)[0]  # the host's samplers leave the signal at full strength
        return self._model.apply_model(
            noisy,
            self._model.model_sampling.sigmas[t],
            transformer_options={"optimized_attention_override": _fused_attention},
            **for_batch(condition, len(noisy)),
        )

    def fork(self) -> "ComfyBackbone":
        fork = copy.copy(self)
        fork._model, fork._encoder = shadow(self._model), shadow(self._encoder)
        return fork
