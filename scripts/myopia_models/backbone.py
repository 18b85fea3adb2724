"""What the hosts' adapters share, and the backbone that can be trained, which is the same in all of them."""

import copy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from modules import prompt_parser
from torch import Tensor, nn

from myopia_core.backbone.base import Autoencoder, Condition, for_batch
from myopia_core.backbone.lora import LoraNames
from myopia_core.backbone.schedule import Schedule
from myopia_core.backbone.shadow import shadow
from myopia_core.imaging.tensors import Size

from .text import clips_in

NO_CHECKPOINT = "The WebUI has no checkpoint. Select one, or cloak with the preset fast, which needs none."
NOT_TEXT_TO_IMAGE = "The selected checkpoint is an inpainting or editing model. Select a text-to-image model."


def name_of(model: Any, *other_files: str | None) -> str:
    """`other_files` are those that were loaded over the checkpoint, such as a VAE."""
    return " with ".join(Path(each).stem for each in (model.sd_checkpoint_info.filename, *other_files) if each)


def native_size(model: Any, schedule: Schedule) -> int:
    if getattr(model, "is_sd2", False):  # Forge Neo has no such flag.
        return 768 if schedule.prediction == "v_prediction" else 512
    return 512 if model.is_sd1 else 1024


def multiple_for(denoiser: nn.Module, vae: Autoencoder) -> int:
    patch = getattr(denoiser, "patch_size", 1)
    return vae.downscale * (patch if isinstance(patch, int) else patch[-1])  # A video model's has the frames first.


def prompts_for(prompt: str, size: Size) -> Any:
    """A batch of one, as the hosts' text models take it."""
    prompts = prompt_parser.SdConditioning([prompt], height=size[0], width=size[1])
    prompts.distilled_cfg_scale = 1.0  # Flux is trained on without guidance.
    return prompts


def as_condition(encoded: Any, vae: Autoencoder) -> Condition:
    """The hosts give the tokens of each prompt, or those under "crossattn" with whatever else the model takes."""
    parts = encoded if isinstance(encoded, Mapping) else {"crossattn": encoded}
    return {key: value[0][None].to(vae.device, copy=True) for key, value in parts.items()}


class TwinBackbone:
    """Stable Diffusion 1.x, 2.x, XL or 3 on twins. `encode` is the host's reading of prompts, on a twin of `text`."""

    differentiable = True
    lora_names = LoraNames()

    def __init__(
        self,
        name: str,
        vae: Autoencoder,
        schedule: Schedule,
        size: int,
        denoiser: Any,
        text: nn.Module,
        encode: Callable[[nn.Module, Any], Any],
    ) -> None:
        self.name, self.vae, self.schedule, self.native_size = name, vae, schedule, size
        self.multiple = multiple_for(denoiser, vae)
        self._denoiser, self._text, self._encode = denoiser, text, encode

    @property
    def networks(self) -> dict[str, nn.Module]:
        return {"unet": self._denoiser, **clips_in(self._text)}

    def condition(self, prompt: str, size: Size) -> Condition:
        return as_condition(self._encode(self._text, prompts_for(prompt, size)), self.vae)

    def denoise(self, noisy: Tensor, t: Tensor, condition: Condition) -> Tensor:
        dtype = self._denoiser.dtype
        inputs = {key: value.to(dtype) for key, value in for_batch(condition, len(noisy)).items()}
        timestep = 1000 * self.schedule.noise[t] if self.schedule.prediction == "flow" else t.float()
        output = self._denoiser(noisy.to(dtype), timestep, context=inputs["crossattn"], y=inputs.get("vector"))
        return self.schedule.clean(noisy, output.float(), t)

    def fork(self) -> "TwinBackbone":
        fork = copy.copy(self)
        fork._denoiser, fork._text = shadow(self._denoiser), shadow(self._text)
        return fork
