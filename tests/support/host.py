"""The real ComfyUI, imported into this process, and small models that its own loaders accept."""

import importlib.util
import json
import os
import pkgutil
import shutil
import sys
from functools import cache

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from transformers import CLIPTextConfig

import myopia_core
from support import CACHE, ROOT
from support.families import denoiser_weights, randomised

COMFYUI = ROOT / os.environ.get("COMFYUI_DIR", CACHE / "ComfyUI")


def _start_dynamic_vram():
    """The steps of the host's main.py, in its order."""
    import comfy_aimdo.control

    comfy_aimdo.control.init()
    import comfy.memory_management
    import comfy.model_patcher

    assert comfy_aimdo.control.init_devices([(0, 0)])
    comfy.model_patcher.CoreModelPatcher = comfy.model_patcher.ModelPatcherDynamic
    comfy.memory_management.aimdo_enabled = True


@cache
def import_host(flags="--cpu"):
    """Imports ComfyUI as if it were started with these flags, and the pack as ComfyUI does, under the name `pack`."""
    sys.path.append(str(COMFYUI))
    import comfy.cli_args

    comfy.cli_args.parser.parse_args(flags.split(), comfy.cli_args.args)
    if comfy.cli_args.enables_dynamic_vram():
        _start_dynamic_vram()
    spec = importlib.util.spec_from_file_location("pack", ROOT / "__init__.py")
    sys.modules["pack"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["pack"])
    # The tests hand the pack's objects to the core, so both must be the one core.
    sys.modules["pack.myopia_core"] = myopia_core
    for module in pkgutil.walk_packages(myopia_core.__path__, "myopia_core."):
        if not module.name.endswith("__main__"):
            sys.modules[f"pack.{module.name}"] = importlib.import_module(module.name)


def real_vae(name="stabilityai/sd-vae-ft-mse"):
    import comfy.sd

    return comfy.sd.VAE(load_file(hf_hub_download(name, "diffusion_pytorch_model.safetensors")))


def checkpoint():
    """An SD 1.5 checkpoint file: the real VAE, with a random CLIP-L and a random UNet of one level."""
    path = CACHE / "checkpoints/random-test-model.safetensors"
    if not path.exists():
        import_host()
        from comfy.sd1_clip import SDClipModel

        parts = {
            "model.diffusion_model.": denoiser_weights("sd1"),
            "cond_stage_model.transformer.text_model.": randomised(SDClipModel()).transformer.text_model.state_dict(),
            "first_stage_model.": real_vae().get_sd(),
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        weights = {
            prefix + key: each.half().contiguous() for prefix, part in parts.items() for key, each in part.items()
        }
        partial = path.with_suffix(f".{os.getpid()}")
        save_file(weights, partial)
        partial.replace(path)
    return path


def describe_checkpoint(folder):
    """The diffusers configs that describe the test checkpoint."""
    import diffusers

    from support.pipelines import SCHEDULE, tiny_pipeline

    tiny_pipeline("sd1").save_config(folder)
    blocks = {"down_block_types": ["CrossAttnDownBlock2D"], "up_block_types": ["CrossAttnUpBlock2D"]}
    with torch.device("meta"):
        unet = diffusers.UNet2DConditionModel(
            block_out_channels=[320], layers_per_block=1, cross_attention_dim=768, sample_size=64, **blocks
        )
        vae = diffusers.AutoencoderKL.from_config(diffusers.AutoencoderKL.load_config("stabilityai/sd-vae-ft-mse"))
    unet.save_config(folder / "unet")
    vae.save_config(folder / "vae")
    diffusers.DDIMScheduler(**SCHEDULE, clip_sample=False).save_config(folder / "scheduler")
    CLIPTextConfig.from_json_file(COMFYUI / "comfy/sd1_clip_config.json").save_pretrained(folder / "text_encoder")
    shutil.copytree(COMFYUI / "comfy/sd1_tokenizer", folder / "tokenizer")
    settings = folder / "tokenizer/tokenizer_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"model_max_length": 77}))
    return str(folder)
