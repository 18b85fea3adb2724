"""Show the device, versions and models, and what to do about anything that is missing. It downloads nothing."""

import argparse
import importlib
import platform

from ..dependencies import dependencies
from ..faces.packs import LICENCE, PACKS
from .common import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes only the flags that every command has."""


def _device(name: str) -> str:
    import torch

    from ..backbone.devices import free_bytes, place
    from ..backbone.memory import GB

    placement = place(name)
    device = torch.cuda.get_device_name(placement.device) if placement.device.type == "cuda" else placement.device
    text = f"{device}, {str(placement.dtype).removeprefix('torch.')}, {free_bytes(placement.device) / GB:.1f} GB free."
    if placement.device.type == "cpu":
        text += " Use --preset fast." + " This build of torch has no CUDA." * (not torch.version.cuda)
    return text


def _vae(_: str) -> str:
    from huggingface_hub import try_to_load_from_cache

    from ..backbone.prior import VAE_NAME

    found = try_to_load_from_cache(VAE_NAME, "diffusion_pytorch_model.safetensors")
    return f"{VAE_NAME}, " + (
        "downloaded." if isinstance(found, str) else "not downloaded. Protect does that (335 MB)."
    )


def _face_model(_: str) -> str:
    from ..jobs.models import face_model_for

    model = face_model_for(None, settings=None)
    return f"{model.name}." if model else f"{PACKS[0]}, not downloaded. Protect does that. {LICENCE}"


def run(args: argparse.Namespace) -> Outcome:
    versions, found, failures = {"python": platform.python_version()}, {}, []
    for package, _, module, _ in dependencies():
        try:
            versions[package] = getattr(importlib.import_module(module), "__version__", "installed")
        except Exception as error:
            cure = "--force-reinstall --no-deps " * (not isinstance(error, ModuleNotFoundError))
            build = "opencv-python-headless" if module == "cv2" else package
            failures.append(f"{module} cannot be imported ({error}). Run: pip install {cure}{build}")
    for name, look in (("device", _device), ("vae", _vae), ("face_model", _face_model)):
        try:
            found[name] = look(args.device)
        except Exception as error:
            failures.append(f"{name}: {error}")
    lines = [f"{name.replace('_', ' ')}: {text}" for name, text in (found | versions).items()]
    return Outcome(found | {"versions": versions, "problems": failures}, "\n".join(lines), failures)
