"""ComfyUI's MODEL, VAE and CLIP as a backbone. All that the pack knows of the host's models is in this file.

The host's loaded weights cannot be differentiated: they are inference tensors, they may sit partly off the device,
and dynamic VRAM takes each one away as soon as its layer has run, before a backward pass could use it. So the host is
asked to unload, and twins of its networks take their place on the device for as long as a node runs. A twin's weight
is the host's own memory when it needs no move, cast or LoRA. This is the same for every loader and VRAM mode.
"""

import copy
import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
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
from comfy.ldm.modules.diffusionmodules.model import AttnBlock, pytorch_attention
from torch import Tensor, nn

from ..myopia_core.backbone.base import DOWNSCALE, Autoencoder, Backbone, Condition, for_batch
from ..myopia_core.backbone.prior import SD_SCALE, PriorBackbone, is_sd_vae
from ..myopia_core.backbone.schedule import Schedule
from ..myopia_core.backbone.shadow import alias, shadow
from ..myopia_core.errors import MyopiaError
from ..myopia_core.images import Size
from ..myopia_core.probe.methods import Trainable

FAMILIES = (comfy.model_base.BaseModel, comfy.model_base.SDXL, comfy.model_base.SD3)
PREDICTIONS = {
    comfy.model_sampling.EPS.calculate_denoised: "epsilon",
    comfy.model_sampling.V_PREDICTION.calculate_denoised: "v_prediction",
    comfy.model_sampling.CONST.calculate_denoised: "flow",
}
# How the host streams a layer's weights to the device. A twin's weights are already there, with their LoRAs merged.
STREAMING = ("_v", "_v_weight", "_v_bias", "_v_signature", "_prefetch", "weight_function", "bias_function")


@contextmanager
def borrowed(vae: Any, model: Any = None, clip: Any = None) -> Iterator[Backbone]:
    """The host's model as a backbone, or the built-in prior on its VAE. Gradients work inside the block."""
    if (model is None) != (clip is None):
        raise MyopiaError("Connect both model and clip, or neither to use the built-in prior.")
    if vae is None:
        raise MyopiaError("Connect the model's vae.")
    vae.throw_exception_if_invalid()
    gc.collect()  # an earlier node's twins may still be held by a traceback
    management = comfy.model_management
    for device in {patcher.load_device for patcher in (vae.patcher, model, clip and clip.patcher) if patcher}:
        management.free_memory(1e30, device)  # this also takes the host's LoRAs back out of its weights
    was_training, management.in_training = getattr(management, "in_training", False), True
    try:
        with torch.inference_mode(False):
            if model is None:
                yield PriorBackbone(_autoencoder(vae, vae.device, SD_SCALE))
            else:
                yield ComfyBackbone(model, clip, vae)
    finally:
        management.in_training = was_training


def round_trip(vae: Any) -> Callable[[Tensor], Tensor]:
    """What any VAE of the host's keeps of a batch, channels first. It needs no gradient, so the host runs it."""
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


def _twin(patcher: Any, device: torch.device, dtype_for: Callable[[str, Tensor], torch.dtype]) -> Any:
    """A differentiable twin of an unloaded patcher's network, on the device, with the patcher's weight patches."""

    def convert(name: str, tensor: Tensor) -> Tensor:
        if type(tensor) not in (Tensor, nn.Parameter):
            raise MyopiaError(f"Quantised weights ({type(tensor).__name__}) have no gradient. Load the plain model.")
        # Dynamic VRAM leaves a weight that the file lacks without memory, and runs it as zeros.
        weight = (torch.zeros(tensor.shape) if tensor.is_meta else alias(tensor)).to(device)
        if name in patcher.patches:
            weight = weight.to(torch.float32, copy=True)
            weight = comfy.lora.calculate_weight(patcher.patches[name], weight, name)
        return weight.to(dtype_for(name, tensor)) if tensor.is_floating_point() else weight

    with torch.no_grad():
        twin = shadow(patcher.model, convert)
    for module in twin.modules():
        for attribute in STREAMING:
            vars(module).pop(attribute, None)
        if isinstance(module, AttnBlock):
            module.optimized_attention = pytorch_attention
        if getattr(module, "fused_norm", None) is True:  # an inference-only kernel of newer hosts
            module.fused_norm = False
    return twin


def _autoencoder(vae: Any, device: torch.device, scale: float, shift: float = 0.0) -> Autoencoder:
    if not isinstance(vae.first_stage_model, AutoencodingEngine) or (vae.latent_dim, vae.downscale_ratio) != (2, 8):
        raise MyopiaError(f"This VAE ({type(vae.first_stage_model).__name__}) is not supported. Use the checkpoint's.")
    twin = _twin(vae.patcher, device, lambda name, tensor: vae.vae_dtype)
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


def _own_input(module: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    """The host's CLIP adds to a LayerNorm's input in place, and the backward pass needs it as it was."""
    return inputs[0].clone()


class ComfyBackbone:
    def __init__(self, model: Any, clip: Any, vae: Any) -> None:
        self.name = type(model.model.model_config).__name__
        if type(model.model) not in FAMILIES:
            raise MyopiaError(f"{self.name} models are not supported. Use Stable Diffusion 1.x, 2.x, XL or 3.")
        latents, device = model.get_model_object("latent_format"), model.load_device
        if model.model.model_config.unet_config["in_channels"] != latents.latent_channels:
            raise MyopiaError("This is an inpainting or editing model. Use a text-to-image model.")
        self.vae = _autoencoder(vae, device, latents.scale_factor, getattr(latents, "shift_factor", 0.0))
        wants_sd_vae = isinstance(latents, comfy.latent_formats.SD15)
        if self.vae.channels != latents.latent_channels or is_sd_vae(self.vae) != wants_sd_vae:
            raise MyopiaError(f"The VAE does not belong to this {self.name} model. Use the checkpoint's own.")

        dtype = model.get_model_object("manual_cast_dtype") or model.model.get_dtype()
        self._model = _twin(model, device, lambda name, each: dtype if "diffusion_model." in name else each.dtype)
        self._model.current_patcher, self._model.manual_cast_dtype = None, dtype
        self._model.model_sampling = shadow(model.get_model_object("model_sampling")).to(device)
        self.schedule = _schedule(self._model.model_sampling)
        self.multiple = DOWNSCALE * getattr(self._model.diffusion_model, "patch_size", 1)
        sd2_768 = self.name == "SD20" and self.schedule.prediction == "v_prediction"
        self.native_size = 768 if sd2_768 else 512 if wants_sd_vae else 1024
        # kohya names the layers of SD 1.x and 2.x as diffusers does, and those of later models as the host does.
        names = comfy.utils.unet_to_diffusers(model.model.model_config.unet_config) if wants_sd_vae else {}
        self.lora_names = {ours.removesuffix(".weight"): name.removesuffix(".weight") for name, ours in names.items()}

        self._clip = clip
        self._encoder = _twin(clip.patcher, clip.patcher.load_device, lambda name, tensor: tensor.dtype)
        for module in self._encoder.modules():
            if isinstance(module, nn.LayerNorm):
                module.register_forward_pre_hook(_own_input)

    @property
    def networks(self) -> dict[str, nn.Module]:
        clips = {key: self._encoder.get_submodule(path) for key, path in _text_encoders(self._encoder).items()}
        return {"unet": self._model.diffusion_model, **clips}

    def condition(self, prompt: str, size: Size) -> Condition:
        self._encoder.reset_clip_options()
        if self._clip.layer_idx is not None:
            self._encoder.set_clip_options({"layer": self._clip.layer_idx})
        tokens, pooled, *_ = self._encoder.encode_token_weights(self._clip.tokenize(prompt))
        conds = self._model.extra_conds(cross_attn=tokens, pooled_output=pooled, height=size[0], width=size[1])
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
