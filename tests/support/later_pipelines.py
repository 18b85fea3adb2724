"""Small pipelines of the families that read their prompts with a language model, with random weights."""

import diffusers
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

WIDTH = 32  # GGUF quantises rows in blocks of this many.
HEADS = {"attention_head_dim": 16, "num_attention_heads": 2}
CHAT = "{% for message in messages %}<{{ message.role }}>{{ message.content }}{% endfor %}"
CHAT_IN_PARTS = "{% for message in messages %}<{{ message.role }}>{{ message.content[0].text }}{% endfor %}"
LANGUAGE = {
    "vocab_size": 260,
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_attention_heads": 1,
    "num_key_value_heads": 1,
    "initializer_range": 0.3,
    "bos_token_id": None,
    "eos_token_id": None,
}
T5 = {"vocab_size": 260, "d_model": WIDTH, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 1}


def _tokenizer():
    """One token for each byte."""
    alphabet = ["<pad>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    inner = Tokenizer(models.BPE({each: index for index, each in enumerate(alphabet)}, []))
    inner.pre_tokenizer, inner.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=inner, pad_token="<pad>", chat_template=CHAT)


def _qwen3(layers):
    config = transformers.Qwen3Config(num_hidden_layers=layers, head_dim=8, **LANGUAGE)
    return transformers.Qwen3ForCausalLM(config).eval()


def kl_vae(kind=diffusers.AutoencoderKL, width=8, groups=2, **config):
    return kind(
        block_out_channels=(width,) * 4,
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        layers_per_block=1,
        norm_num_groups=groups,
        **config,
    )


def flux_vae(**config):
    return kl_vae(latent_channels=16, scaling_factor=0.3611, shift_factor=0.1159, **config)


def flux2_vae(**config):
    vae = kl_vae(diffusers.AutoencoderKLFlux2, **config)
    vae.bn.running_mean.normal_(0, 0.2)
    vae.bn.running_var.uniform_(0.2, 1)
    return vae


def _flow(**config):
    return diffusers.FlowMatchEulerDiscreteScheduler(**config)


def _z_image():
    transformer = diffusers.ZImageTransformer2DModel(
        dim=96, n_layers=1, n_refiner_layers=1, n_heads=6, n_kv_heads=6, cap_feat_dim=8, axes_dims=[8, 4, 4]
    )
    return diffusers.ZImagePipeline(_flow(shift=3.0), flux_vae(), _qwen3(2), _tokenizer(), transformer)


def _qwen_image():
    rope = {"rope_type": "default", "mrope_section": [1, 1, 2], "rope_theta": 1e6}
    config = transformers.Qwen2_5_VLConfig(
        text_config={"num_hidden_layers": 1, "rope_parameters": rope, **LANGUAGE},
        vision_config={"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 1, "out_hidden_size": 8},
    )
    return diffusers.QwenImagePipeline(
        _flow(use_dynamic_shifting=True, max_shift=0.9, max_image_seq_len=8192),
        diffusers.AutoencoderKLQwenImage(base_dim=4, num_res_blocks=1),
        transformers.Qwen2_5_VLForConditionalGeneration(config).eval(),
        _tokenizer(),
        diffusers.QwenImageTransformer2DModel(num_layers=2, joint_attention_dim=8, axes_dims_rope=(8, 4, 4), **HEADS),
    )


def _flux2_transformer(guided):
    return diffusers.Flux2Transformer2DModel(
        num_layers=1,
        num_single_layers=1,
        joint_attention_dim=3 * 8,
        axes_dims_rope=(4, 4, 4, 4),
        guidance_embeds=guided,
        **HEADS,
    )


def _flux2():
    config = transformers.Mistral3Config(
        text_config={"model_type": "mistral", "num_hidden_layers": 30, "head_dim": 8, **LANGUAGE},
        vision_config={"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1},
    )
    encoder, tokenizer = transformers.Mistral3ForConditionalGeneration(config).eval(), _tokenizer()
    tokenizer.chat_template = CHAT_IN_PARTS
    scheduler = _flow(use_dynamic_shifting=True)
    return diffusers.Flux2Pipeline(scheduler, flux2_vae(), encoder, tokenizer, _flux2_transformer(True))


def _klein():
    scheduler = _flow(use_dynamic_shifting=True)
    return diffusers.Flux2KleinPipeline(scheduler, flux2_vae(), _qwen3(27), _tokenizer(), _flux2_transformer(False))


def _chroma():
    transformer = diffusers.ChromaTransformer2DModel(
        num_layers=1,
        num_single_layers=1,
        joint_attention_dim=WIDTH,
        axes_dims_rope=(8, 4, 4),
        approximator_hidden_dim=WIDTH,
        approximator_layers=1,
        **HEADS,
    )
    encoder = transformers.T5EncoderModel(transformers.T5Config(**T5)).eval()
    return diffusers.ChromaPipeline(_flow(shift=3.0), flux_vae(), encoder, _tokenizer(), transformer)


def _wan_transformer(channels):
    return diffusers.WanTransformer3DModel(
        in_channels=channels, out_channels=channels, text_dim=WIDTH, ffn_dim=WIDTH, num_layers=2, **HEADS
    )


def _wan(vae=None, **options):
    vae = vae or diffusers.AutoencoderKLWan(base_dim=4)
    return diffusers.WanPipeline(
        _tokenizer(),
        transformers.UMT5EncoderModel(transformers.UMT5Config(**T5)).eval(),
        vae,
        diffusers.UniPCMultistepScheduler(prediction_type="flow_prediction", use_flow_sigmas=True, flow_shift=3.0),
        _wan_transformer(vae.config.z_dim),
        **options,
    )


def _wan_5b():
    """Its VAE has 48 channels, for squares of 16 pixels."""
    scales = {"latents_mean": torch.randn(48).tolist(), "latents_std": (torch.rand(48) + 0.5).tolist()}
    shape = {"z_dim": 48, "in_channels": 12, "out_channels": 12, "patch_size": 2, "scale_factor_spatial": 16}
    vae = diffusers.AutoencoderKLWan(base_dim=4, num_res_blocks=1, is_residual=True, **shape, **scales)
    return _wan(vae, expand_timesteps=True)


LATER = {
    "z-image": _z_image,
    "qwen-image": _qwen_image,
    "flux2": _flux2,
    "klein": _klein,
    "chroma": _chroma,
    "wan": _wan,
    "wan-5b": _wan_5b,
    "wan-experts": lambda: _wan(transformer_2=_wan_transformer(16), boundary_ratio=0.875),
}
