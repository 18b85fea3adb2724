"""Loading a backbone without a host: from a hub name, a diffusers folder or one .safetensors file."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from ..errors import MyopiaError
from .base import Autoencoder, Backbone
from .devices import Placement
from .pipelines import DiffusersBackbone, autoencoder, family_of, is_t5, native_size
from .prior import VAE_NAME, PriorBackbone
from .randomness import RandomSource
from .stored import WeightPlacer, keep_stored, linear_layers

#: The diffusers folder or hub name that describes a checkpoint file, or stock ones by the keys of FILES.
Config = str | Mapping[str, str] | None
PICKLES = (".ckpt", ".pt", ".pth", ".bin")
# What marks a single-file checkpoint's family, most particular first.
FILES = {
    "sd3": ("model.diffusion_model.joint_blocks.", "StableDiffusion3Pipeline"),
    "sdxl": ("conditioner.embedders.1.", "StableDiffusionXLPipeline"),
    "sd2": ("cond_stage_model.model.", "StableDiffusionPipeline"),
    "sd1": ("model.diffusion_model.input_blocks.", "StableDiffusionPipeline"),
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


@contextmanager
def _loading(name: str) -> Iterator[None]:
    from safetensors import SafetensorError

    if Path(name).suffix.lower() in PICKLES:
        raise MyopiaError(f"{name} is a pickle, which can run code when loaded. Use a .safetensors file.")
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        raise MyopiaError(f"Cannot load {name}: {error}") from error


def load_vae(placement: Placement, name: str = VAE_NAME) -> Autoencoder:
    """From a hub name or a diffusers folder."""
    from diffusers import AutoencoderKL

    with _loading(name):
        vae = _hub(AutoencoderKL.from_pretrained, name, torch_dtype=placement.vae_dtype, use_safetensors=True)
    return autoencoder(vae.to(placement.device))


def load_backbone(model: str | None, placement: Placement, config: Config = None) -> Backbone:
    """The built-in prior when `model` is None."""
    if model is None:
        return PriorBackbone(load_vae(placement))
    with _loading(model):
        if Path(model).is_file() or Path(model).suffix.lower() == ".safetensors":
            return _from_file(Path(model), placement, config)
        return _from_pretrained(model, placement)


def _place(pipeline: Any, placement: Placement) -> None:
    """T5 stays in main memory, as does the part of a denoiser that the device has no room for."""
    denoiser = getattr(pipeline, family_of(type(pipeline).__name__).components["unet"])
    torch.nn.Module.to(pipeline.vae, placement.vae_dtype)
    for part in pipeline.components.values():
        if isinstance(part, torch.nn.Module) and part is not denoiser and not is_t5(part):
            part.to(placement.device)
    placer = WeightPlacer(placement.device, native_size(denoiser))
    linear = linear_layers(denoiser)
    for key, tensor in (*denoiser.named_parameters(), *denoiser.named_buffers()):
        tensor.data = placer.place(tensor.data) if key in linear else tensor.data.to(placement.device)
    for layer in linear.values():
        keep_stored(layer, placement.device, placement.dtype)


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
    _place(pipeline, placement)
    return DiffusersBackbone(pipeline, Path(model).resolve().name)


def family_of_file(path: Path) -> str:
    """A key of FILES."""
    from safetensors import safe_open

    with safe_open(path, "pt") as file:
        keys = file.keys()
    family = next((name for name, (mark, _) in FILES.items() if any(key.startswith(mark) for key in keys)), None)
    if family is None:
        raise MyopiaError(
            f"{path} is not a whole Stable Diffusion 1.x, 2.x, XL or 3 checkpoint. Flux needs a diffusers folder."
        )
    return family


def _from_file(path: Path, placement: Placement, config: Config) -> Backbone:
    import diffusers
    from diffusers.loaders.single_file_utils import SingleFileComponentError

    family = family_of_file(path)
    kind, described = FILES[family][1], isinstance(config, str)
    config = config.get(family) if isinstance(config, Mapping) else config
    try:
        pipeline = getattr(diffusers, kind).from_single_file(
            str(path), config=config, torch_dtype=placement.dtype, **UNUSED.get(kind, {})
        )
    except SingleFileComponentError as error:
        raise MyopiaError(f"{path} is not a whole checkpoint: {error.message.splitlines()[0]}") from error
    except OSError as error:
        raise MyopiaError(f"Cannot get the configs for {path}; --model-config names others. {error}") from error
    _place(pipeline, placement)
    if not described and kind != "StableDiffusion3Pipeline":
        # A file does not say what it predicts, and diffusers takes every SD 2 file for the v-prediction one.
        prediction = observed_prediction(DiffusersBackbone(pipeline, ""))
        pipeline.scheduler.register_to_config(prediction_type=prediction)
        if kind == "StableDiffusionPipeline" and prediction == "epsilon":
            pipeline.unet.register_to_config(sample_size=64)
    return DiffusersBackbone(pipeline, path.stem)


@torch.no_grad()
def observed_prediction(backbone: Backbone) -> str:
    """Given pure noise, a network that predicts noise echoes it, and one that predicts v does not."""
    schedule = backbone.schedule
    noise = RandomSource(0, backbone.vae.device).normal(1, backbone.vae.channels, 32, 32)
    t = torch.full((1,), len(schedule) - 1, device=noise.device)
    estimate = backbone.denoise(noise, t, backbone.condition("", (256, 256)))
    output = schedule.output_error(estimate - schedule.clean(noise, torch.zeros_like(noise), t), t)
    return "epsilon" if torch.cosine_similarity(output.flatten(), noise.flatten(), 0) > 0.7 else "v_prediction"
