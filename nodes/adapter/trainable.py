"""A model's twin as a backbone, for the work that needs gradients through the denoiser."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import comfy.sd
import comfy.utils
import torch
from comfy.ldm.modules.attention import attention_pytorch
from comfy.sd1_clip import SDClipModel
from torch import Tensor, nn

from ...myopia_core.backbone.base import Condition
from ...myopia_core.backbone.lora import LoraNames
from ...myopia_core.backbone.shadow import shadow
from ...myopia_core.backbone.stored import WeightPlacer
from ...myopia_core.errors import MyopiaError, naming_lack_of_memory
from ...myopia_core.imaging.tensors import Size
from ...myopia_core.probe.methods import Trainable
from .family import Family
from .hosted import HostedText
from .modes import unload
from .twins import guard_inputs, has_twin, twin_of


def _clips(encoder: nn.Module) -> dict[str, str]:
    """The path of each CLIP in the host's text encoder, by its key in `Backbone.networks`."""
    paths = [f"{name}.transformer" for name, _ in encoder.named_children() if name.startswith("clip_")]
    return {"te" if len(paths) == 1 else f"te{index + 1}": path for index, path in enumerate(paths)}


def with_training(model: Any, clip: Any, trained: Mapping[str, Trainable]) -> tuple[Any, Any]:
    """Clones of MODEL and CLIP that carry what was learned as patches, as Load LoRA's outputs do."""
    lora = {name: weight for each in trained.values() for name, weight in each.lora().items()}
    model, clip = comfy.sd.load_lora_for_models(model, clip, lora, 1.0, 1.0)
    paths = {"unet": "diffusion_model", **_clips(clip.cond_stage_model)}
    for key, each in trained.items():
        patches = {f"{paths[key]}.{name}": ("diff", (change,)) for name, change in each.changes().items()}
        (model if key == "unet" else clip).add_patches(patches)
    return model, clip


def _fused_attention(chosen: Any, *args: Any, **kwargs: Any) -> Tensor:
    """PyTorch's attention in place of the host's choice, which may have no backward pass."""
    return attention_pytorch(*args, **kwargs)


def _remembering(encode: Callable[[Any], Any]) -> Callable[[Any], Any]:
    known = {}

    @torch.no_grad()
    def remembered(tokens: Any) -> Any:
        if repr(tokens) not in known:
            known[repr(tokens)] = encode(tokens)
        return known[repr(tokens)]

    return remembered


def _text_twin(clip: Any) -> Any:
    """A language model beside the CLIPs is huge and never trained. It stays in main memory and reads a prompt once."""
    encoder = twin_of(
        clip.patcher,
        lambda name: clip.patcher.load_device if name.startswith("clip_") else torch.device("cpu"),
        lambda name, tensor: tensor.dtype,
    )
    guard_inputs(encoder)
    for name, part in encoder.named_children():
        if isinstance(part, SDClipModel) and not name.startswith("clip_"):
            part.reset_clip_options()
            part.encode_token_weights = _remembering(shadow(part).encode_token_weights)
    return encoder


def _denoiser_twin(model: Any, family: Family) -> Any:
    device, dtype = model.load_device, model.get_model_object("manual_cast_dtype") or model.model.get_dtype()
    twin = twin_of(
        model,
        lambda name: device,
        lambda name, each: dtype if "diffusion_model." in name else each.dtype,
        WeightPlacer(device, family.native_size),
    )
    twin.current_patcher, twin.manual_cast_dtype, twin.model_sampling = None, dtype, family.sampling
    if not family.is_unet:
        guard_inputs(twin)
    return twin


class TwinBackbone:
    """Of the text encoders, only CLIP is trained. One with no CLIP, or in GGUF, is left to the host."""

    differentiable = True

    def __init__(self, model: Any, clip: Any, family: Family) -> None:
        self.name, self.vae, self.schedule = family.name, family.vae, family.schedule
        self.multiple, self.native_size = family.multiple, family.native_size
        self._family, self._clip, self._hosted_text = family, clip, HostedText(clip, family)
        unload(model, clip.patcher)
        self._encoder = _text_twin(clip) if _clips(clip.cond_stage_model) and has_twin(clip.patcher) else None
        self._model = _denoiser_twin(model, family)
        # kohya names the layers of SD 1.x and 2.x as diffusers does, and those of later models as the host does.
        names = comfy.utils.unet_to_diffusers(model.model.model_config.unet_config) if family.has_sd_latents else {}
        self.lora_names = LoraNames(
            {ours.removesuffix(".weight"): name.removesuffix(".weight") for name, ours in names.items()}
        )
        if not family.is_unet:
            self._require_backward_pass()

    @torch.enable_grad()
    def _require_backward_pass(self) -> None:
        """The host writes its transformers for inference, and a new one may use a kernel that has no gradient."""
        size, side = (2 * self.multiple,) * 2, 2 * self.multiple // self.vae.downscale
        noisy = torch.ones(1, self.vae.channels, side, side, device=self.vae.device, requires_grad=True)
        estimate = self.denoise(noisy, torch.tensor([len(self.schedule) // 2]), self.condition("", size))
        try:
            with naming_lack_of_memory():
                torch.autograd.grad(estimate.sum(), noisy)
        except RuntimeError as error:
            raise MyopiaError(
                f"ComfyUI's code for {self.name} has no backward pass, so it cannot be trained here. To cloak for it, "
                "use the distilled gradient with no surrogate steps. To check it, train elsewhere and use Report."
            ) from error

    @property
    def networks(self) -> dict[str, nn.Module]:
        paths = _clips(self._encoder) if self._encoder else {}
        clips = {key: self._encoder.get_submodule(path) for key, path in paths.items() if self._encoder}
        return {"unet": self._model.diffusion_model, **clips}

    def condition(self, prompt: str, size: Size) -> Condition:
        if self._encoder is None:
            return self._hosted_text(prompt)
        self._encoder.reset_clip_options()
        if self._clip.layer_idx is not None:
            self._encoder.set_clip_options({"layer": self._clip.layer_idx})
        text, pooled, *extras = self._encoder.encode_token_weights(self._clip.tokenize(prompt))
        return self._family.condition(text, dict(*extras, pooled_output=pooled))

    def denoise(self, noisy: Tensor, t: Tensor, condition: Condition) -> Tensor:
        return self._family.denoise(self._model, noisy, t, condition, optimized_attention_override=_fused_attention)

    def fork(self) -> "TwinBackbone":
        fork = copy.copy(self)
        fork._model, fork._encoder = shadow(self._model), self._encoder and shadow(self._encoder)
        return fork
