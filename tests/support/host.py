"""The real ComfyUI, imported into this process, and small models that its own loaders accept."""

import importlib.util
import json
import os
import pkgutil
import shutil
import sys
from functools import cache

import diffusers
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from transformers import CLIPTextConfig

import myopia_core
from support import CACHE, ROOT
from support.pipelines import SCHEDULE, tiny_pipeline

COMFYUI = ROOT / os.environ.get("COMFYUI_DIR", CACHE / "ComfyUI")
UNET = {"image_size": 32, "in_channels": 4, "out_channels": 4, "model_channels": 320, "use_spatial_transformer": True}
ONE_LEVEL = {"channel_mult": [1], "num_res_blocks": [1], "transformer_depth": [1], "transformer_depth_output": [1, 1]}
UNETS = {
    "sd1": {**ONE_LEVEL, "context_dim": 768, "transformer_depth_middle": 1},
    "sd2": {**ONE_LEVEL, "context_dim": 1024, "transformer_depth_middle": -2, "use_linear_in_transformer": True},
    "sdxl": {
        "channel_mult": [1, 1, 1],
        "num_res_blocks": [1, 1, 1],
        "transformer_depth": [0, 2, 5],
        "transformer_depth_output": [0] * 6,
        "transformer_depth_middle": -2,
        "context_dim": 2048,
        "use_linear_in_transformer": True,
        "num_classes": "sequential",
        "adm_in_channels": 2816,
    },
}
SHALLOW_CLIPS = {f"clip_{name}_model_config": {"num_hidden_layers": 3} for name in "lgh"}
SHALLOW_CLIPS["t5xxl_model_config"] = {"num_layers": 1, "d_ff": 8, "d_kv": 2, "num_heads": 2}


@cache
def import_host():
    """Imports ComfyUI for the CPU, and the pack as ComfyUI does, under the name `pack`."""
    sys.path.append(str(COMFYUI))
    import comfy.cli_args

    comfy.cli_args.args.cpu = True
    spec = importlib.util.spec_from_file_location("pack", ROOT / "__init__.py")
    sys.modules["pack"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["pack"])
    # The tests hand the pack's objects to the core, so both must be the one core.
    sys.modules["pack.myopia_core"] = myopia_core
    for module in pkgutil.walk_packages(myopia_core.__path__, "myopia_core."):
        if not module.name.endswith("__main__"):
            sys.modules[f"pack.{module.name}"] = importlib.import_module(module.name)


def randomised(module):
    """The host leaves new weights uninitialised."""
    generator = torch.Generator().manual_seed(0)
    for name, weight in module.named_parameters():
        if weight.ndim > 1:
            weight.data.normal_(0, 0.6 * weight[0].numel() ** -0.5, generator=generator)
        else:
            weight.data.fill_(name.endswith("weight"))
    return module


def denoiser_weights(family):
    import comfy.ops
    from comfy.ldm.flux.model import Flux
    from comfy.ldm.modules.diffusionmodules.mmdit import MMDiT
    from comfy.ldm.modules.diffusionmodules.openaimodel import UNetModel

    if family == "flux":
        shape = {"in_channels": 16, "out_channels": 16, "vec_in_dim": 768, "context_in_dim": 4096, "hidden_size": 128}
        blocks = {"mlp_ratio": 4.0, "num_heads": 1, "depth": 1, "depth_single_blocks": 1, "qkv_bias": True}
        places = {"axes_dim": [16, 56, 56], "theta": 10000, "patch_size": 2, "txt_ids_dims": []}
        model = Flux(**shape, **blocks, **places, guidance_embed=True, operations=comfy.ops.disable_weight_init)
        return randomised(model).state_dict()
    if family != "flow":
        return randomised(UNetModel(**UNET, **UNETS[family], num_heads=8, legacy=False)).state_dict()
    context = {"target": "torch.nn.Linear", "params": {"in_features": 4096, "out_features": 128}}
    config = {"depth": 2, "in_channels": 16, "adm_in_channels": 2048, "num_patches": 256, "pos_embed_max_size": 16}
    model = MMDiT(**config, input_size=None, context_embedder_config=context, operations=comfy.ops.disable_weight_init)
    model.pos_embed.normal_(0, 0.1, generator=torch.Generator().manual_seed(0))
    return randomised(model).state_dict()


def real_vae(name="stabilityai/sd-vae-ft-mse"):
    import comfy.sd

    return comfy.sd.VAE(load_file(hf_hub_download(name, "diffusion_pytorch_model.safetensors")))


def random_vae(channels):
    import comfy.sd

    shape = {"ch": 32, "ch_mult": [1] * 4, "num_res_blocks": 1, "attn_resolutions": [], "resolution": 256}
    shape["double_z"] = True
    config = {"embed_dim": channels, "ddconfig": {**shape, "z_channels": channels, "in_channels": 3, "out_ch": 3}}
    vae = comfy.sd.VAE(sd={}, config={"params": config})
    vae.latent_channels = channels
    randomised(vae.first_stage_model)
    return vae


@torch.inference_mode()
def small_model(family, weights=None, **model_options):
    """MODEL and CLIP, made in inference mode as the host makes them."""
    import comfy.sd

    model = comfy.sd.load_diffusion_model_state_dict(weights or denoiser_weights(family), model_options)
    target = model.model.model_config.clip_target(
        {f"text_encoders.clip_{name}.transformer.text_model.final_layer_norm.weight": None for name in "lg"}
    )
    clip = comfy.sd.CLIP(target, model_options=SHALLOW_CLIPS)
    randomised(clip.cond_stage_model)
    return model, clip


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
