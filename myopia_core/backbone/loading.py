"""Loading a backbone without a host: from a hub name, a diffusers folder or one file."""

from pathlib import Path
from typing import Any

import torch
from torch import nn

from ..errors import MyopiaError
from .autoencoders import autoencoder
from .base import Autoencoder, Backbone
from .devices import Placement
from .families import Family, family_of
from .gguf_layers import GgufLinear
from .hub import cached_first, config_folder, is_file, loading
from .pipelines import DiffusersBackbone, is_quantised, native_size
from .prior import VAE_NAME, PriorBackbone, is_sd_vae
from .single_files import CHECKPOINTS, checkpoint_family, correct_prediction, keys_of, read_denoiser, stock_config
from .stored import WeightPlacer, keep_stored, linear_layers
from .tokenizer_files import require_tokenizers
from .vae_loading import read_vae

Config = str | None  # The diffusers folder or hub name that describes a file.
Parts = dict[str, Any]  # Networks to use in place of a pipeline's own, by its names for them.
#: What a model's own config says of its latents' scale. A VAE's file does not have it.
SCALING = ("scaling_factor", "shift_factor", "latents_mean", "latents_std")


def load_vae(placement: Placement, name: str = VAE_NAME) -> Autoencoder:
    """From a hub name, a diffusers folder or a .safetensors file, of the VAE or of its whole model."""
    return autoencoder(read_vae(name, placement.vae_dtype).to(placement.device))


def load_backbone(model: str | None, placement: Placement, config: Config = None, vae: str | None = None) -> Backbone:
    """With no `model` it is the built-in prior. `vae` replaces the model's VAE, or the prior's."""
    if model is None:
        return PriorBackbone(load_vae(placement, vae or VAE_NAME))
    parts = {"vae": read_vae(vae, placement.vae_dtype)} if vae else {}
    with loading(model):
        if is_file(model):
            return _from_file(Path(model), placement, config, parts)
        return _from_pretrained(model, Path(model).resolve().name, placement, parts)


def _index(model: str) -> dict[str, Any]:
    """Its model_index.json. A model that cannot be used is refused before any weights are downloaded or read."""
    from diffusers import DiffusionPipeline

    index = cached_first(DiffusionPipeline.load_config, model)
    family = family_of(str(index.get("_class_name")))
    if Path(model).is_dir():
        require_tokenizers(Path(model), index, family.unused)
    return index


def _precisions(family: Family, placement: Placement) -> torch.dtype | dict[str, torch.dtype]:
    """A language model overflows in fp16."""
    if family.clips or placement.dtype != torch.float16:
        return placement.dtype
    return {"default": placement.dtype, "text_encoder": torch.bfloat16}


def _from_pretrained(model: str, name: str, placement: Placement, parts: Parts) -> Backbone:
    import diffusers

    kind = _index(model)["_class_name"]
    family = family_of(kind)
    options = {"dtype": _precisions(family, placement), "use_safetensors": True, **family.unused, **parts}
    # DiffusionPipeline's own from_pretrained ignores an optional part that it is given, such as Wan's transformer.
    pipeline = cached_first(getattr(diffusers, kind).from_pretrained, model, **options)
    _prepare(pipeline, model, placement, parts)
    return DiffusersBackbone(pipeline, name)


def _from_file(path: Path, placement: Placement, config: Config, parts: Parts) -> Backbone:
    keys = keys_of(path)
    if family := checkpoint_family(keys):
        return _from_checkpoint(path, keys, family, placement, config, parts)
    if not config:
        raise MyopiaError(
            f"{path} is not a whole Stable Diffusion 1.x, 2.x, XL or 3 checkpoint. If it is a later model's denoiser, "
            "add --model-config with the hub name or diffusers folder that has its text encoder and VAE."
        )
    denoiser = read_denoiser(path, config, _index(config), placement.dtype)
    return _from_pretrained(config, path.stem, placement, parts | {"transformer": denoiser})


def _from_checkpoint(
    path: Path, keys: list[str], family: str, placement: Placement, config: Config, parts: Parts
) -> Backbone:
    import diffusers
    from diffusers.loaders.single_file_utils import SingleFileComponentError

    kind = CHECKPOINTS[family][1]
    try:
        folder = config_folder(config or stock_config(path))
        _index(folder)
        pipeline = getattr(diffusers, kind).from_single_file(
            str(path), config=folder, dtype=placement.dtype, **family_of(kind).unused, **parts
        )
    except SingleFileComponentError as error:
        cause = error.message.splitlines()[0]
        remedy = " Name one with --vae." if "Autoencoder" in cause else ""
        raise MyopiaError(f"{path} is not a whole checkpoint: {cause}{remedy}") from error
    except OSError as error:
        raise MyopiaError(f"Cannot get the configs for {path}; --model-config names others. {error}") from error
    _prepare(pipeline, folder, placement, parts)
    if family != "sd3":
        correct_prediction(pipeline, DiffusersBackbone(pipeline, path.stem), keys, described=bool(config))
    return DiffusersBackbone(pipeline, path.stem)


def _prepare(pipeline: Any, described_by: str, placement: Placement, parts: Parts) -> None:
    """Language models stay in main memory."""
    family = family_of(type(pipeline).__name__)
    nn.Module.to(pipeline.vae, placement.device, placement.vae_dtype)
    if "vae" in parts:
        _adopt_vae(pipeline, described_by)
    for part in family.clips.values():
        getattr(pipeline, part).to(placement.device)
    _place(getattr(pipeline, family.denoiser), placement)


def _adopt_vae(pipeline: Any, described_by: str) -> None:
    """Checks a VAE that replaces the pipeline's own, and puts it on that one's scale."""
    vae = pipeline.vae
    own = cached_first(vae.load_config, described_by, subfolder="vae")
    shapes = [(each.get("latent_channels"), each.get("z_dim")) for each in (own, vae.config)]
    wants_sd_vae = type(pipeline).__name__ == "StableDiffusionPipeline"
    if shapes[0] != shapes[1] or is_sd_vae(autoencoder(vae)) != wants_sd_vae:
        raise MyopiaError(
            f"The VAE is not one of {family_of(type(pipeline).__name__).name}, which this model is. "
            "Leave --vae out to use the model's own, or leave --model out to cloak against the VAE alone."
        )
    vae.register_to_config(**{key: own[key] for key in SCALING if key in own})


def _place(denoiser: Any, placement: Placement) -> None:
    """The linear layers that the device has no room for stay in main memory."""
    in_blocks = {f"{name}.weight" for name, each in denoiser.named_modules() if isinstance(each, GgufLinear)}
    if is_quantised(denoiser) and not in_blocks:
        denoiser.to(placement.device)  # Only their own library can move other quantised weights.
        return
    placer, linear = WeightPlacer(placement.device, native_size(denoiser)), linear_layers(denoiser)
    for key, tensor in (*denoiser.named_parameters(), *denoiser.named_buffers()):
        tensor.data = (
            placer.place(tensor.data) if key in linear or key in in_blocks else tensor.data.to(placement.device)
        )
    for key in linear.keys() - in_blocks:
        keep_stored(linear[key], placement.device, placement.dtype)
