"""The adapter for diffusers pipelines."""

import copy
import math
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..errors import MyopiaError
from ..imaging.tensors import Size
from .autoencoders import autoencoder
from .base import DOWNSCALE, Condition, for_batch
from .families import family_of
from .lora import LoraNames
from .schedule import Schedule
from .shadow import shadow

NATIVE_TOKENS = 4096  # In a picture of 1024 px, for the models whose noise levels depend on the size.


def _flow_shift(config: Any) -> float:
    if not config.get("use_dynamic_shifting"):
        return config.get("flow_shift") or config.shift
    shortest, longest = config.base_image_seq_len, config.max_image_seq_len
    share = (NATIVE_TOKENS - shortest) / (longest - shortest)
    return math.exp(config.base_shift + share * (config.max_shift - config.base_shift))


def _schedule(scheduler: Any, device: torch.device) -> Schedule:
    config = scheduler.config
    if type(scheduler).__name__.startswith("FlowMatch") or config.get("use_flow_sigmas"):
        shift, count = _flow_shift(config), config.num_train_timesteps
        even = torch.arange(1, count + 1, device=device) / count
        return Schedule.flow(shift * even / (1 + (shift - 1) * even))
    if not hasattr(scheduler, "alphas_cumprod"):
        raise MyopiaError(f"Models trained for {type(scheduler).__name__} are not supported.")
    return Schedule.variance_preserving(scheduler.alphas_cumprod.to(device), config.prediction_type)


def _remembering(t5: Any) -> nn.Module:
    """T5 is never trained, so it reads each prompt once, on whichever device it is."""
    twin, encode = copy.copy(t5), cache(torch.no_grad()(lambda ids: t5(torch.tensor([ids], device=t5.device))))
    twin.forward = lambda ids, **_: encode(tuple(ids[0].tolist()))
    return twin


def is_quantised(denoiser: Any) -> bool:
    return getattr(denoiser, "hf_quantizer", None) is not None


class DiffusersBackbone:
    """Works on frozen twins of the pipeline's networks, on the device and in the precision that they already have."""

    def __init__(self, pipeline: Any, name: str) -> None:
        self._name = name
        self._family = family_of(type(pipeline).__name__)
        self._pipeline = copy.copy(pipeline)
        self._encoded: dict[str, Condition] = {}
        for part in ("text_encoder_2", "text_encoder_3"):
            if type(getattr(pipeline, part, None)).__name__ == "T5EncoderModel":
                setattr(self._pipeline, part, _remembering(getattr(pipeline, part)))
        self._take_twins()
        self.vae = autoencoder(pipeline.vae)
        self.schedule = _schedule(pipeline.scheduler, self.vae.device)
        self.multiple = self.vae.downscale * self._family.packed * self._family.patch
        self.native_size = native_size(self._denoiser)
        self.lora_names = LoraNames(components=self._family.components if self.schedule.prediction == "flow" else {})
        on_device = all(each.device.type == self.vae.device.type for each in self._denoiser.parameters())
        self.differentiable = on_device and not self._untrainable
        self.name = name if self.differentiable else f"{name}, which cloaks by its forward pass only"
        if self._denoiser.config.in_channels != self.vae.channels * self._family.packed**2:
            raise MyopiaError(f"{name} is an inpainting or editing model. Use a text-to-image model.")

    def _take_twins(self) -> None:
        """Quantised weights are tensors of their library's own kind, which has no twin. They are only ever read."""
        self.networks: dict[str, nn.Module] = {}
        for key, part in self._family.components.items():
            network = getattr(self._pipeline, part)
            self.networks[key] = network if is_quantised(network) else shadow(network)
            setattr(self._pipeline, part, self.networks[key])
        self._denoiser: Any = self.networks["unet"]

    @property
    def _untrainable(self) -> str | None:
        """The reason, if there is one."""
        if any(is_quantised(each) for each in self.networks.values()):
            return "its weights are quantised. Train the unquantised model"
        if self._pipeline.config.get("boundary_ratio"):
            return "it has two denoisers for different noise levels, and one is loaded. Train Wan 2.1, or 2.2's 5B"
        return None

    def condition(self, prompt: str, size: Size) -> Condition:
        if self._family.clips:
            return self._family.condition(self._pipeline, prompt, size, self.vae.device)
        if prompt not in self._encoded:  # A language model is never trained, and may be in main memory.
            with torch.no_grad():
                encoded = self._family.condition(self._pipeline, prompt, size, self._pipeline.text_encoder.device)
            self._encoded[prompt] = {key: value.to(self.vae.device) for key, value in encoded.items()}
        return self._encoded[prompt]

    def denoise(self, noisy: Tensor, t: Tensor, condition: Condition) -> Tensor:
        dtype, inputs = self._denoiser.dtype, for_batch(condition, len(noisy))
        inputs["encoder_hidden_states"] = inputs["encoder_hidden_states"].to(dtype)
        packed = functional.pixel_unshuffle(noisy.to(dtype), self._family.packed)
        output = self._family.denoise(self._denoiser, packed, t, self.schedule.noise[t], inputs)
        return self.schedule.clean(noisy, functional.pixel_shuffle(output, self._family.packed).float(), t)

    def fork(self) -> "DiffusersBackbone":
        if self._untrainable:
            raise MyopiaError(f"{self._name} can make a cloak but cannot be trained: {self._untrainable}.")
        fork = copy.copy(self)
        fork._pipeline = copy.copy(self._pipeline)
        fork._take_twins()
        return fork


def native_size(denoiser: Any) -> int:
    return DOWNSCALE * denoiser.config.get("sample_size", 128)
