"""Diffusers pipelines of each family's architecture, with a few random weights."""

import string

import diffusers
import torch
from transformers import (
    CLIPTextConfig,
    CLIPTextModel,
    CLIPTextModelWithProjection,
    CLIPTokenizer,
    T5Config,
    T5EncoderModel,
)

from myopia_core.backbone.pipelines import DiffusersBackbone
from support.later_pipelines import LATER

WIDTH = 16
SCHEDULE = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear", "steps_offset": 1}


def tokenizer():
    words = [*string.ascii_lowercase, *(f"{letter}</w>" for letter in string.ascii_lowercase)]
    vocab = {word: index for index, word in enumerate([*words, "<|startoftext|>", "<|endoftext|>"])}
    return CLIPTokenizer(vocab=vocab, merges=[], model_max_length=77)


def _clip(kind=CLIPTextModel):
    sizes = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "projection_dim": WIDTH, "num_attention_heads": 2}
    return kind(CLIPTextConfig(vocab_size=54, bos_token_id=52, eos_token_id=53, num_hidden_layers=2, **sizes))


def _vae(**config):
    return diffusers.AutoencoderKL(
        block_out_channels=(8,) * 4,
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        norm_num_groups=2,
        **config,
    )


def _unet(**config):
    return diffusers.UNet2DConditionModel(
        block_out_channels=(16, 32),
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        layers_per_block=1,
        norm_num_groups=4,
        attention_head_dim=2,
        sample_size=64,
        **{"cross_attention_dim": WIDTH, **config},
    )


@torch.random.fork_rng()
def tiny_pipeline(family):
    torch.manual_seed(0)
    if family in LATER:
        return LATER[family]()
    text = {"tokenizer": tokenizer(), "tokenizer_2": tokenizer(), "text_encoder_2": _clip(CLIPTextModelWithProjection)}
    if family == "flux":
        sizes = {"joint_attention_dim": WIDTH, "pooled_projection_dim": WIDTH, "axes_dims_rope": (2, 4, 2)}
        return diffusers.FluxPipeline(
            transformer=diffusers.FluxTransformer2DModel(
                num_layers=1,
                num_single_layers=1,
                attention_head_dim=8,
                num_attention_heads=2,
                guidance_embeds=True,
                **sizes,
            ),
            scheduler=diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True),
            vae=_vae(latent_channels=16, scaling_factor=0.3611, shift_factor=0.1159),
            text_encoder=_clip(),
            text_encoder_2=T5EncoderModel(T5Config(vocab_size=54, d_model=WIDTH, d_kv=4, d_ff=8, num_layers=1)).eval(),
            tokenizer=tokenizer(),
            tokenizer_2=tokenizer(),
        )
    if family == "flow":
        transformer = diffusers.SD3Transformer2DModel(
            in_channels=16,
            num_layers=2,
            attention_head_dim=8,
            num_attention_heads=2,
            joint_attention_dim=2 * WIDTH,
            caption_projection_dim=16,
            pooled_projection_dim=2 * WIDTH,
        )
        return diffusers.StableDiffusion3Pipeline(
            transformer=transformer,
            scheduler=diffusers.FlowMatchEulerDiscreteScheduler(shift=3.0),
            vae=_vae(latent_channels=16, scaling_factor=1.5305, shift_factor=0.0609),
            text_encoder=_clip(CLIPTextModelWithProjection),
            text_encoder_3=None,
            tokenizer_3=None,
            **text,
        )
    if family == "sdxl":
        unet = _unet(
            cross_attention_dim=2 * WIDTH,
            addition_embed_type="text_time",
            addition_time_embed_dim=8,
            projection_class_embeddings_input_dim=WIDTH + 6 * 8,
        )
        scheduler = diffusers.EulerDiscreteScheduler(**SCHEDULE)
        vae = _vae(scaling_factor=0.13025)
        return diffusers.StableDiffusionXLPipeline(
            vae=vae, text_encoder=_clip(), unet=unet, scheduler=scheduler, **text
        )
    prediction = {"sd1": "epsilon", "sd2-v": "v_prediction", "inpainting": "epsilon"}[family]
    return diffusers.StableDiffusionPipeline(
        vae=_vae(),
        text_encoder=_clip(),
        tokenizer=tokenizer(),
        unet=_unet(use_linear_projection=family == "sd2-v", in_channels=9 if family == "inpainting" else 4),
        scheduler=diffusers.DDIMScheduler(**SCHEDULE, clip_sample=False, prediction_type=prediction),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )


def tiny_backbone(family="sd1", dtype=torch.float32, device="cpu"):
    return DiffusersBackbone(tiny_pipeline(family).to(device, dtype), family)
