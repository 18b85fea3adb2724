"""Small random models of each family, built by ComfyUI's own classes. The host must have been imported."""

import io
import json
from unittest.mock import patch

import torch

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
BLOCKS = {"hidden_size": 64, "num_heads": 2, "depth": 2, "depth_single_blocks": 2, "mlp_ratio": 3.0, "theta": 2000}
#: Each family's class in `comfy.supported_models`, and what the host would read from its file, made narrow.
TRANSFORMERS = {
    "ZImage": {
        **{"image_model": "lumina2", "in_channels": 16, "dim": 256, "n_layers": 2, "n_refiner_layers": 1},
        **{"n_heads": 2, "axes_dims": [32, 48, 48], "cap_feat_dim": 32, "ffn_dim_multiplier": 1.0, "qk_norm": True},
        **{"z_image_modulation": True, "time_scale": 1000.0, "pad_tokens_multiple": 32, "rope_theta": 256.0},
    },
    "QwenImage": {"image_model": "qwen_image", "num_layers": 3, "num_attention_heads": 1, "joint_attention_dim": 128},
    "Flux2": {
        **BLOCKS,
        **{"image_model": "flux2", "in_channels": 128, "out_channels": 128, "patch_size": 1, "context_in_dim": 96},
        **{"axes_dim": [8] * 4, "txt_ids_dims": [3], "vec_in_dim": None, "guidance_embed": True, "qkv_bias": False},
        **{"global_modulation": True, "mlp_silu_act": True, "ops_bias": False},
    },
    "Chroma": {
        **BLOCKS,
        **{"image_model": "chroma", "in_channels": 64, "out_channels": 64, "patch_size": 2, "context_in_dim": 32},
        **{"axes_dim": [8, 12, 12], "txt_ids_dims": [], "vec_in_dim": None, "qkv_bias": True},
        **{"in_dim": 64, "out_dim": 64, "hidden_dim": 32, "n_layers": 1},
    },
    "WAN21_T2V": {"image_model": "wan2.1", "dim": 128, "ffn_dim": 128, "num_heads": 1, "num_layers": 3, "text_dim": 32},
}
LLAMA = {"hidden_size": 32, "intermediate_size": 8, "num_attention_heads": 1, "num_key_value_heads": 1}
T5 = {"d_model": 32, "num_layers": 1, "d_ff": 8, "d_kv": 2, "num_heads": 2}
TEXT_ENCODERS = {
    "ZImage": LLAMA | {"num_hidden_layers": 3},
    "QwenImage": LLAMA | {"num_hidden_layers": 1, "hidden_size": 128},
    "Flux2": LLAMA | {"num_hidden_layers": 28},  # It reads the 27th.
    "Chroma": T5,
    "WAN21_T2V": T5 | {"vocab_size": 64},
}
#: Each breaks an assumption that holds for the usual VAEs. The host knows it by these weights' shapes.
UNUSUAL_VAES = {
    "pixels": {"pixel_space_vae": [1]},
    "Flux.2's preview": {"taesd_decoder.1.weight": [64, 128]},
    "Wan's preview": {"decoder.22.bias": [3], "decoder.1.weight": [1, 16]},
    "LTX": {"decoder.up_blocks.0.res_blocks.0.conv1.conv.weight": [512]},
}
NARROW_LTX = {
    **{"dims": 3, "latent_channels": 128, "patch_size": 16, "norm_layer": "pixel_norm"},
    **{"encoder_base_channels": 8, "decoder_base_channels": 8, "blocks": [["res_x", 1], ["compress_all", 1]]},
}


def randomised(module):
    """The host leaves new weights uninitialised."""
    generator = torch.Generator().manual_seed(0)
    for name, weight in module.named_parameters():
        if name.endswith(("gamma", "vae_scale")):
            weight.data.fill_(1)
        elif weight.ndim > 1:
            weight.data.copy_(
                torch.empty(weight.shape).normal_(0, 0.6 * weight[0].numel() ** -0.5, generator=generator)
            )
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


def random_vae(channels, **options):
    import comfy.sd

    shape = {"ch": 32, "ch_mult": [1] * 4, "num_res_blocks": 1, "attn_resolutions": [], "resolution": 256}
    shape |= {"double_z": True, **options}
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


def wan_vae():
    import comfy.sd
    from comfy.ldm.wan.vae import WanVAE

    return comfy.sd.VAE(randomised(WanVAE(dim=8, z_dim=16, temperal_downsample=[False, True, True])).state_dict())


def flux2_vae():
    """It packs each 2 x 2 latents into one, and normalises them."""
    vae = random_vae(32, batch_norm_latent=True)
    vae.latent_channels, vae.downscale_ratio, vae.upscale_ratio = 128, 16, 16
    vae.first_stage_model.bn.running_mean.fill_(0.1)
    vae.first_stage_model.bn.running_var.fill_(0.3)
    return vae


@torch.inference_mode()
def unusual_vae(kind):
    import comfy.sd

    weights = {key: torch.zeros(shape) for key, shape in UNUSUAL_VAES[kind].items()}
    with patch.object(torch.nn.Module, "load_state_dict", return_value=([], [])):
        vae = comfy.sd.VAE(weights, metadata={"config": json.dumps({"vae": NARROW_LTX})})
    for name, statistic in randomised(vae.first_stage_model).named_buffers():
        statistic.fill_("std" in name)
    return vae


def _config(family):
    import comfy.supported_models

    return getattr(comfy.supported_models, family)(TRANSFORMERS[family])


def transformer_weights(family):
    import comfy.memory_management

    config = _config(family)
    config.set_inference_dtype(torch.float32, None)
    with patch.object(comfy.memory_management, "aimdo_enabled", False):  # Its layers have no weights until loaded.
        return randomised(config.get_model({}).diffusion_model).state_dict()


@torch.inference_mode()
def transformer(family, weights=None, **model_options):
    """Through the host's loader, but for its detection, which knows most of these at their full width only."""
    import comfy.sd
    import comfy.utils

    weights, config = comfy.utils.convert_old_quants(weights or transformer_weights(family))[0], _config(family)
    config.quant_config = comfy.utils.detect_layer_quantization(weights, "")
    with patch("comfy.model_detection.model_config_from_unet", return_value=config):
        return comfy.sd.load_diffusion_model_state_dict(weights, model_options)


def wan_with_lora(model, strength=1.0):
    import comfy.sd

    generator, name = torch.Generator().manual_seed(0), "lora_unet_blocks_0_self_attn_v"
    down, up = torch.randn(2, 4, 128, generator=generator) / 2
    lora = {f"{name}.lora_down.weight": down, f"{name}.lora_up.weight": up.T}
    return comfy.sd.load_lora_for_models(model, None, lora, strength, 0)[0]


def in_int8(weights):
    """As the host's int8 files hold Wan."""
    stored, marker = dict(weights), json.dumps({"format": "int8_tensorwise"}).encode()
    for name, weight in weights.items():
        if name.startswith("blocks.") and weight.ndim == 2:
            stored[f"{name}_scale"] = scale = weight.abs().max().float() / 127
            stored[name] = (weight / scale).round().clamp(-127, 127).to(torch.int8)
            stored[name.replace(".weight", ".comfy_quant")] = torch.tensor(list(marker), dtype=torch.uint8)
    return stored


def in_fp8(weights, scaled):
    """As the two kinds of fp8 file hold a model."""
    stored = {"scaled_fp8": torch.empty(0, dtype=torch.float8_e4m3fn)} if scaled else {}
    for name, weight in weights.items():
        if weight.ndim == 2 and scaled:
            stored[name.replace(".weight", ".scale_weight")] = scale = weight.abs().max().float() / 400
            weight = weight / scale
        stored[name] = weight.to(torch.float8_e4m3fn) if weight.ndim == 2 else weight
    return stored


def _sentence_pieces():
    """Wan's tokenizer comes with its weights."""
    import sentencepiece

    file, text = io.BytesIO(), iter(["a photo of sks person", "man and woman"])
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=text, model_writer=file, model_type="char", minloglevel=2
    )
    return file.getvalue()


@torch.inference_mode()
def text_encoder(family):
    import comfy.memory_management
    import comfy.sd

    klein = {"text_encoders.qwen3_4b.transformer.model.norm.weight": torch.ones(1)}
    options = {f"{name}_model_config": TEXT_ENCODERS[family] for name in ("qwen3_4b", "qwen25_7b", "t5xxl", "umt5xxl")}
    with (
        patch("comfy.text_encoders.qwen_vl.Qwen2VLVisionTransformer"),  # It is large, and reads no text.
        patch.object(comfy.memory_management, "aimdo_enabled", False),
    ):
        tokenizers = {"spiece_model": _sentence_pieces()}
        clip = comfy.sd.CLIP(_config(family).clip_target(klein), tokenizer_data=tokenizers, model_options=options)
    randomised(clip.cond_stage_model)
    return clip


@torch.inference_mode()
def vae_of(family):
    return {"QwenImage": wan_vae, "WAN21_T2V": wan_vae, "Flux2": flux2_vae}.get(family, lambda: random_vae(16))()


@torch.inference_mode()
def hosts_estimate(model, clip, prompt, noisy, sigma):
    """What the first step of the host's own sampler makes of latents [B, C, h, w] that are on the model's scale."""
    import comfy.sample
    import comfy.samplers

    estimates, positive = [], clip.encode_from_tokens_scheduled(clip.tokenize(prompt), add_dict={"guidance": 1.0})
    if "guidance_embed" not in model.model.model_config.unet_config:
        del positive[0][1]["guidance"]
    empty = comfy.sample.fix_empty_latent_channels(model, torch.zeros(noisy.shape))

    def one_step(denoise, start, sigmas, extra_args, **_):
        estimates.append(denoise(noisy.view_as(start).to(start), sigmas[:1].expand(len(start)), **extra_args))
        return estimates[0]

    sampler, sigmas = comfy.samplers.KSAMPLER(one_step), torch.tensor([float(sigma), 0])
    comfy.sample.sample_custom(model, empty, 1.0, sampler, sigmas, positive, positive, empty, disable_pbar=True, seed=0)
    return estimates[0].view_as(noisy)
