"""Models that ComfyUI runs itself, forwards only: with its own kernels, quantised weights and VRAM management."""

from collections.abc import Iterator
from typing import Any

import comfy.model_management as management
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from ...myopia_core.backbone.base import Condition
from ...myopia_core.backbone.shadow import alias
from .autoencoder import as_clip
from .family import Family
from .modes import host_mode, unload

SAMPLED = 61  # Values of each weight. A prime, so that they do not all lie in one column.


def _numbers_in(patches: Any) -> Iterator[Tensor]:
    """A patch is a nest of strengths, tensors and adapters that hold tensors."""
    for each in tree_leaves(patches):
        if isinstance(each, Tensor | float | int):
            yield torch.as_tensor(each)
        elif hasattr(each, "weights"):
            yield from _numbers_in(each.weights)


def outline(patcher: Any) -> nn.Module:
    """Some stored values of each weight and patch of an unloaded network: enough to tell it from another."""
    patches = [patcher.patches[name] for name in sorted(patcher.patches)]
    stored = (getattr(each, "_qdata", each) for each in (*patcher.model.parameters(), *_numbers_in(patches)))
    rows = (alias(each).flatten() for each in stored if not each.is_meta)
    samples = (row[:: max(1, len(row) // SAMPLED)].to("cpu", torch.float32, copy=True) for row in rows)
    return nn.ParameterList(nn.Parameter(each, requires_grad=False) for each in samples)


class HostedText:
    """Reads each prompt once, and gives the device back: many text encoders are larger than their denoisers."""

    def __init__(self, clip: Any, family: Family) -> None:
        self._clip, self._family = clip, family
        self._known: dict[str, Condition] = {}

    def __call__(self, prompt: str) -> Condition:
        if prompt not in self._known:
            with host_mode(training=False):
                encoded = self._clip.encode_from_tokens(self._clip.tokenize(prompt), return_dict=True)
            unload(self._clip.patcher)
            encoded = tree_map_only(Tensor, torch.clone, encoded)  # Autograd refuses inference tensors.
            self._known[prompt] = self._family.condition(encoded.pop("cond"), encoded)
        return self._known[prompt]


class HostedDenoiser:
    def __init__(self, model: Any, vae: Any, family: Family) -> None:
        self._model, self._vae, self._family = model, vae, family
        self._room = 0.0

    def _load(self, noisy: Tensor) -> None:
        """The host leaves room for the denoiser's activations or the VAE's, and streams the weights that do not fit."""
        shape = as_clip(noisy, self._family.dimensions).shape
        room = max(self._model.memory_required(shape), self._vae.memory_used_decode(shape, self._vae.vae_dtype))
        if room > self._room or self._model not in management.loaded_models(only_currently_used=True):
            self._room = max(room, self._room)
            management.load_models_gpu([self._model], memory_required=self._room)

    def __call__(self, noisy: Tensor, t: Tensor, condition: Condition) -> Tensor:
        with host_mode(training=False):
            self._load(noisy)
            self._model.pre_run()
            try:
                estimate = self._family.denoise(self._model.model, noisy, t, condition)
            finally:
                self._model.cleanup()
        return estimate.clone()
