"""Small models as single files, with the keys of their makers' own code."""

import re

import diffusers
import torch
from safetensors.torch import save_file
from transformers import CLIPTextConfig, CLIPTextModel

from support.pipelines import tiny_pipeline

VAE = {
    r"down_blocks\.(\d)\.resnets": r"down.\1.block",
    r"down_blocks\.(\d)\.downsamplers\.0": r"down.\1.downsample",
    r"up_blocks\.(\d)\.resnets": lambda found: f"up.{3 - int(found[1])}.block",
    r"up_blocks\.(\d)\.upsamplers\.0": lambda found: f"up.{3 - int(found[1])}.upsample",
    r"mid_block\.resnets\.(\d)": lambda found: f"mid.block_{int(found[1]) + 1}",
    r"mid_block\.attentions\.0": "mid.attn_1",
    r"group_norm": "norm",
    r"to_out\.0": "proj_out",
    r"to_([qkv])": r"\1",
    r"conv_shortcut": "nin_shortcut",
    r"conv_norm_out": "norm_out",
}
UNET = {  # Of one level.
    r"(resnets\.\d)\.norm1": r"\1.in_layers.0",
    r"(resnets\.\d)\.conv1": r"\1.in_layers.2",
    r"(resnets\.\d)\.norm2": r"\1.out_layers.0",
    r"(resnets\.\d)\.conv2": r"\1.out_layers.3",
    r"time_emb_proj": "emb_layers.1",
    r"conv_shortcut": "skip_connection",
    r"down_blocks\.0\.resnets\.(\d)": lambda found: f"input_blocks.{int(found[1]) + 1}.0",
    r"down_blocks\.0\.attentions\.(\d)": lambda found: f"input_blocks.{int(found[1]) + 1}.1",
    r"up_blocks\.0\.resnets\.(\d)": r"output_blocks.\1.0",
    r"up_blocks\.0\.attentions\.(\d)": r"output_blocks.\1.1",
    r"mid_block\.resnets\.(\d)": lambda found: f"middle_block.{2 * int(found[1])}",
    r"mid_block\.attentions\.0": "middle_block.1",
    r"time_embedding\.linear_(\d)": lambda found: f"time_embed.{2 * int(found[1]) - 2}",
    r"conv_in": "input_blocks.0.0",
    r"conv_norm_out": "out.0",
    r"conv_out": "out.2",
}
OPEN_CLIP = {
    r"text_model\.": "",
    r"embeddings\.position_embedding\.weight": "positional_embedding",
    r"embeddings\.": "",
    r"encoder\.layers": "transformer.resblocks",
    r"final_layer_norm": "ln_final",
    r"layer_norm": "ln_",
    r"fc1": "c_fc",
    r"fc2": "c_proj",
    r"self_attn": "attn",
}


def renamed(network, names, prefix=""):
    weights = {}
    for key, weight in network.state_dict().items():
        for pattern, replacement in names.items():
            key = re.sub(pattern, replacement, key)
        weights[prefix + key] = weight
    return weights


def original_vae(vae, prefix=""):
    """Its attention's layers are convolutions."""
    weights = renamed(vae, VAE, prefix)
    return {key: each[..., None, None] if each.ndim == 2 else each for key, each in weights.items()}


def _open_clip(encoder):
    weights = renamed(encoder, OPEN_CLIP, "cond_stage_model.model.")
    for key in [key for key in weights if ".q_proj." in key]:
        parts = [weights.pop(key.replace("q_proj", f"{letter}_proj")) for letter in "qkv"]
        weights[key.replace("q_proj.", "in_proj_")] = torch.cat(parts)
    return weights


def sd2_pipeline():
    """diffusers knows SD 2.x by the width of its text, in the second block."""
    sizes = {"hidden_size": 1024, "projection_dim": 1024, "intermediate_size": 8, "num_hidden_layers": 1}
    encoder = CLIPTextModel(CLIPTextConfig(vocab_size=54, bos_token_id=52, eos_token_id=53, **sizes))
    unet = diffusers.UNet2DConditionModel(
        block_out_channels=[32],
        down_block_types=["CrossAttnDownBlock2D"],
        up_block_types=["CrossAttnUpBlock2D"],
        cross_attention_dim=1024,
        attention_head_dim=1,
        use_linear_projection=True,
        sample_size=96,
    )
    parts = tiny_pipeline("sd2-v").components | {"unet": unet, "text_encoder": encoder}
    return diffusers.StableDiffusionPipeline(**parts, requires_safety_checker=False)


def save_sd2(pipeline, path, marks=(), with_vae=True):
    weights = renamed(pipeline.unet, UNET, "model.diffusion_model.") | _open_clip(pipeline.text_encoder)
    weights |= original_vae(pipeline.vae, "first_stage_model.") if with_vae else {}
    save_file(weights | {mark: torch.empty(0) for mark in marks}, path)
    return str(path)


def save_gguf(network, path):
    """In Q8_0 where a weight's rows allow it. The network is left with the values that the file holds."""
    import gguf

    writer, kind = gguf.GGUFWriter(path, "flux"), gguf.GGMLQuantizationType.Q8_0
    for key, weight in network.state_dict().items():
        if weight.ndim == 2 and weight.shape[1] % 32 == 0:
            blocks = gguf.quantize(weight.numpy(), kind)
            weight.copy_(torch.from_numpy(gguf.dequantize(blocks, kind)))
            writer.add_tensor(key, blocks, raw_dtype=kind)
        else:
            writer.add_tensor(key, weight.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return str(path)
