"""Loading a diffusers VAE of any family from a hub name, a folder or one .safetensors file."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from ..errors import MyopiaError
from .hub import cached_first, is_file, loading

Weights = Mapping[str, Tensor]
# What comes before a key in a whole checkpoint, and before two layers' keys in the original file of Flux.2's VAE.
PREFIXES = re.compile(r"^(first_stage_model\.|vae\.|(en|de)coder\.(?=(post_)?quant_conv))")
PARTS = ("encoder.", "decoder.", "quant_conv.", "post_quant_conv.", "bn.", "conv1.", "conv2.")


def read_vae(name: str, dtype: torch.dtype) -> Any:
    """A whole model's name, folder or file gives that model's VAE, and nothing else of it is loaded."""
    with loading(name):
        if is_file(name):
            return torch.nn.Module.to(_from_file(name), dtype)
        return cached_first(_from_pretrained, name, dtype=dtype)


def _from_pretrained(name: str, dtype: torch.dtype, **options: Any) -> Any:
    import diffusers

    try:
        subfolder, config = "vae", diffusers.AutoencoderKL.load_config(name, subfolder="vae", **options)
    except OSError:
        subfolder, config = None, diffusers.AutoencoderKL.load_config(name, **options)
    kind = config.get("_class_name", "")
    if not (kind.startswith("Autoencoder") and hasattr(diffusers, kind)):
        raise MyopiaError(f"{name} holds no VAE that this version of diffusers knows.")
    return getattr(diffusers, kind).from_pretrained(
        name, subfolder=subfolder, dtype=dtype, use_safetensors=True, **options
    )


def _count(weights: Weights, pattern: str) -> int:
    return sum(bool(re.fullmatch(pattern, key)) for key in weights)


def _wan(weights: Weights) -> tuple[Any, Weights]:
    """Wan 2.1's, or Qwen-Image's, which has the same layers."""
    from diffusers import AutoencoderKLWan
    from diffusers.loaders.single_file_utils import convert_wan_vae_to_diffusers

    if "conv1.weight" in weights:
        weights = convert_wan_vae_to_diffusers(weights)
    return AutoencoderKLWan(base_dim=len(weights["encoder.conv_in.weight"])), weights


def _kl(weights: Weights) -> tuple[Any, Weights]:
    """That of any Stable Diffusion, Flux.1 or Flux.2. The weights' shapes give the config, which the file lacks."""
    import diffusers
    from diffusers.loaders.single_file_utils import convert_ldm_vae_checkpoint

    if levels := _count(weights, r"encoder\.down\.\d\.block\.0\.conv1\.weight"):
        config = {"down_block_types": [None] * levels, "up_block_types": [None] * levels}
        weights = {**weights, **convert_ldm_vae_checkpoint(weights, config)}
    levels = _count(weights, r"encoder\.down_blocks\.\d\.resnets\.0\.conv1\.weight")
    kind = diffusers.AutoencoderKLFlux2 if "bn.running_mean" in weights else diffusers.AutoencoderKL
    vae = kind(
        latent_channels=weights["decoder.conv_in.weight"].shape[1],
        block_out_channels=[len(weights[f"encoder.down_blocks.{n}.resnets.0.conv1.weight"]) for n in range(levels)],
        layers_per_block=_count(weights, r"encoder\.down_blocks\.0\.resnets\.\d\.conv1\.weight"),
        down_block_types=["DownEncoderBlock2D"] * levels,
        up_block_types=["UpDecoderBlock2D"] * levels,
        use_quant_conv="quant_conv.weight" in weights,
        use_post_quant_conv="post_quant_conv.weight" in weights,
    )
    return vae, weights


def _from_file(path: str) -> Any:
    from accelerate import init_empty_weights
    from safetensors import safe_open

    with safe_open(path, "pt") as file:
        names = {PREFIXES.sub("", key): key for key in file.keys()}  # noqa: SIM118
        weights: Weights = {name: file.get_tensor(key) for name, key in names.items() if name.startswith(PARTS)}
    try:
        with init_empty_weights():
            vae, weights = (_wan if any(each.ndim == 5 for each in weights.values()) else _kl)(weights)
        vae.load_state_dict({key: weights[key] for key in vae.state_dict()}, assign=True)
    except (KeyError, IndexError, RuntimeError) as error:
        raise MyopiaError(
            f"{path} holds no whole VAE of the kinds that are read from one file: those of Stable Diffusion, Flux.1, "
            "Flux.2, Qwen-Image and Wan 2.1. For any other, name its diffusers folder or its repository on the hub."
        ) from error
    return vae.eval()
