"""Loading a backbone without a host: from a hub name, a diffusers folder or one .safetensors file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from ..errors import MyopiaError
from .base import Autoencoder, Backbone
from .chance import Chance
from .devices import Placement
from .pipelines import DiffusersBackbone, autoencoder, family_of
from .prior import VAE_NAME, PriorBackbone

PICKLES = (".ckpt", ".pt", ".pth", ".bin")
# What marks a single-file checkpoint's family, most particular first.
MARKS = {
    "model.diffusion_model.joint_blocks.": "StableDiffusion3Pipeline",
    "conditioner.embedders.1.": "StableDiffusionXLPipeline",
    "model.diffusion_model.input_blocks.": "StableDiffusionPipeline",
}
# Parts that only a sampling pipeline wants. SD 3 is trained to work without its large T5 encoder.
UNUSED: dict[str, dict[str, Any]] = {
    "StableDiffusionPipeline": {"safety_checker": None, "feature_extractor": None, "requires_safety_checker": False},
    "StableDiffusion3Pipeline": {"text_encoder_3": None, "tokenizer_3": None},
}


def _hub(load: Callable[..., Any], name: str, **options: Any) -> Any:
    """The hub's client would ask for news of a model on every run. Only one that is missing goes to the network."""
    from huggingface_hub import constants, get_session

    try:
        return load(name, local_files_only=True, **options)
    except (OSError, ValueError):
        if Path(name).exists():
            raise
    try:
        get_session().head(constants.ENDPOINT, timeout=10)  # or the client would retry for half a minute
    except Exception as error:
        raise OSError(
            f"it is no folder here, is not downloaded yet, and the hub cannot be reached ({error})."
        ) from error
    return load(name, **options)


def load_sd_vae(placement: Placement) -> Autoencoder:
    from diffusers import AutoencoderKL

    vae = _hub(AutoencoderKL.from_pretrained, VAE_NAME, torch_dtype=placement.vae_dtype, use_safetensors=True)
    return autoencoder(vae.to(placement.device))


def load_backbone(model: str | None, placement: Placement, config: str | None = None) -> Backbone:
    """The built-in prior when `model` is None. `config` is the diffusers folder or hub name that describes a file."""
    from safetensors import SafetensorError

    try:
        if model is None:
            return PriorBackbone(load_sd_vae(placement))
        path = Path(model)
        if path.suffix.lower() in PICKLES:
            raise MyopiaError(f"{model} is a pickle, which can run code when loaded. Use a .safetensors file.")
        if path.is_file() or path.suffix.lower() == ".safetensors":
            return _from_file(path, placement, config)
        return _from_pretrained(model, placement)
    except (OSError, ValueError, SafetensorError) as error:
        raise MyopiaError(f"Cannot load {model or VAE_NAME}: {error}") from error


def _adapt(pipeline: Any, name: str, placement: Placement) -> DiffusersBackbone:
    pipeline.to(placement.device)
    torch.nn.Module.to(pipeline.vae, placement.vae_dtype)
    return DiffusersBackbone(pipeline, name)


def _from_pretrained(model: str, placement: Placement) -> Backbone:
    from diffusers import DiffusionPipeline

    kind = _hub(DiffusionPipeline.load_config, model)["_class_name"]
    family_of(kind)  # refuse before any weights are downloaded
    pipeline = _hub(
        DiffusionPipeline.from_pretrained,
        model,
        torch_dtype=placement.dtype,
        use_safetensors=True,
        **UNUSED.get(kind, {}),
    )
    return _adapt(pipeline, Path(model).resolve().name, placement)


def _from_file(path: Path, placement: Placement, config: str | None) -> Backbone:
    import diffusers
    from diffusers.loaders.single_file_utils import SingleFileComponentError
    from safetensors import safe_open

    with safe_open(path, "pt") as file:
        keys = file.keys()
    kind = next((kind for mark, kind in MARKS.items() if any(key.startswith(mark) for key in keys)), None)
    if kind is None:
        raise MyopiaError(f"{path} is not a whole Stable Diffusion 1.x, 2.x, XL or 3 checkpoint.")
    try:
        pipeline = getattr(diffusers, kind).from_single_file(
            str(path), config=config, torch_dtype=placement.dtype, **UNUSED.get(kind, {})
        )
    except SingleFileComponentError as error:
        raise MyopiaError(f"{path} is not a whole checkpoint: {error.message.splitlines()[0]}") from error
    except OSError as error:
        raise MyopiaError(f"Cannot get the configs for {path}; --model-config names others. {error}") from error
    if config is None and kind != "StableDiffusion3Pipeline":
        # A file does not say what it predicts, and diffusers takes every SD 2 file for the v-prediction one.
        prediction = observed_prediction(_adapt(pipeline, "", placement))
        pipeline.scheduler.register_to_config(prediction_type=prediction)
        if kind == "StableDiffusionPipeline" and prediction == "epsilon":
            pipeline.unet.register_to_config(sample_size=64)
    return _adapt(pipeline, path.stem, placement)


@torch.no_grad()
def observed_prediction(backbone: Backbone) -> str:
    """Given pure noise, a network that predicts noise echoes it, and one that predicts v does not."""
    schedule = backbone.schedule
    noise = Chance(0, backbone.vae.device).normal(1, backbone.vae.channels, 32, 32)
    t = torch.full((1,), len(schedule) - 1, device=noise.device)
    estimate = backbone.denoise(noise, t, backbone.condition("", (256, 256)))
    output = schedule.output_error(estimate - schedule.clean(noise, torch.zeros_like(noise), t), t)
    return "epsilon" if torch.cosine_similarity(output.flatten(), noise.flatten(), 0) > 0.7 else "v_prediction"
