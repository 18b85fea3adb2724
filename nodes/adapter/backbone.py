"""ComfyUI's MODEL, VAE and CLIP as a backbone, for as long as a node runs."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import comfy.model_management
import torch
from torch import Tensor

from ...myopia_core.backbone.base import Autoencoder, Backbone, Condition
from ...myopia_core.backbone.lora import LoraNames
from ...myopia_core.backbone.prior import PriorBackbone
from ...myopia_core.errors import MyopiaError
from ...myopia_core.imaging.tensors import Size
from ...myopia_core.probe.settings import ProbeSettings
from .autoencoder import autoencoder, require_picture_vae
from .family import Family
from .hosted import HostedDenoiser, HostedText, outline
from .modes import host_mode, unload
from .trainable import TwinBackbone
from .twins import has_twin, twin_widens

Parts = tuple[Any, Any, Any]  # VAE, MODEL and CLIP


class ComfyBackbone:
    """The host runs the model until something forks it or needs its gradient. From then on, its twin does.

    A model whose twin would be a widened copy, or larger than the device, is not differentiable and never has one.
    """

    def __init__(self, model: Any, clip: Any, vae: Any) -> None:
        family = Family(model, vae)
        fits = model.model_size() < comfy.model_management.get_total_memory(model.load_device)
        self.differentiable = fits and has_twin(model) and not twin_widens(model)
        self.name = family.name if self.differentiable else f"{family.name}, by its forward pass only"
        self.vae, self.schedule = family.vae, family.schedule
        self.multiple, self.native_size = family.multiple, family.native_size
        #: They only tell this model from others. A fork has the networks themselves, and their names.
        self.networks = {"unet": outline(model), "te": outline(clip.patcher)}
        self.lora_names = LoraNames()
        self._parts = model, clip, family
        self._text, self._denoiser = HostedText(clip, family), HostedDenoiser(model, vae, family)
        self._twin: TwinBackbone | None = None

    def _twinned(self) -> TwinBackbone:
        if not self.differentiable:
            raise MyopiaError(f"There is no gradient through {self.name}.")
        self._twin = self._twin or TwinBackbone(*self._parts)
        return self._twin

    def condition(self, prompt: str, size: Size) -> Condition:
        return self._twin.condition(prompt, size) if self._twin else self._text(prompt)

    def denoise(self, noisy: Tensor, t: Tensor, condition: Condition) -> Tensor:
        if self._twin or (torch.is_grad_enabled() and noisy.requires_grad):
            return self._twinned().denoise(noisy, t, condition)
        return self._denoiser(noisy, t, condition)

    def fork(self) -> Backbone:
        return self._twinned().fork()


@contextmanager
def _lent(*models: Parts) -> Iterator[None]:
    """Gradients work inside the block, and the host has unloaded what it had on these models' devices."""
    for vae, model, clip in models:
        if (model is None) != (clip is None):
            raise MyopiaError("Connect both model and clip, or neither.")
        require_picture_vae(vae)
    gc.collect()  # An earlier node's twins may still be held by a traceback.
    unload(*(each for vae, model, clip in models for each in (vae.patcher, model, clip and clip.patcher) if each))
    with host_mode(training=True):
        yield


@contextmanager
def borrowed_together(first: Parts, others: Sequence[Parts]) -> Iterator[tuple[Backbone, list[Backbone | Autoencoder]]]:
    """Gradients work inside the block. With no model, the first is the built-in prior and any other is just its VAE."""
    with _lent(first, *others):
        vae, model, clip = first
        main: Backbone = ComfyBackbone(model, clip, vae) if model else PriorBackbone(autoencoder(vae, vae.device))
        yield main, [ComfyBackbone(m, c, v) if m else autoencoder(v, main.vae.device) for v, m, c in others]


@contextmanager
def borrowed(vae: Any, model: Any = None, clip: Any = None) -> Iterator[Backbone]:
    with borrowed_together((vae, model, clip), []) as (backbone, _):
        yield backbone


@contextmanager
def borrowed_to_train(vae: Any, model: Any, clip: Any, attacker: ProbeSettings) -> Iterator[Backbone]:
    """The model's twin. Where that is larger than the device, its linear layers are fetched from main memory."""
    with _lent((vae, model, clip)):
        family = Family(model, vae)
        if not has_twin(model):
            raise MyopiaError(
                f"{family.name} is in a quantised form that cannot be trained, such as GGUF. Load its plain or fp8 "
                "file, or train elsewhere and give the samples to Report. Protect works with it as it is."
            )
        backbone = TwinBackbone(model, clip, family)
        if attacker.recipe.trains == "textual_inversion" and len(backbone.networks) == 1:
            raise MyopiaError("Textual Inversion needs a CLIP text encoder that is not quantised. Use the lora method.")
        yield backbone
