"""The CLIP encoders in a twin of a host's text model, with their layers named as LoRA files name them."""

from typing import Any

from torch import Tensor, nn

from myopia_core.backbone.stored import StoredLinear

from .twins import attend


class SplitAttention(nn.Module):
    """OpenCLIP's attention with a layer for each projection, so that each can take an adapter."""

    def __init__(self, fused: Any) -> None:
        super().__init__()
        self.heads = fused.num_heads
        weights = (*fused.in_proj_weight.chunk(3), fused.out_proj.weight)
        biases = (*fused.in_proj_bias.chunk(3), fused.out_proj.bias)
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = map(_linear, weights, biases)

    def forward(self, tokens: Tensor, *_: Tensor, attn_mask: Tensor | None, **__: Any) -> tuple[Tensor]:
        """As OpenCLIP calls it: for self-attention, on [tokens, batch, channels]."""
        projected = (layer(tokens.transpose(0, 1)) for layer in (self.q_proj, self.k_proj, self.v_proj))
        query, key, value = projected
        return (self.out_proj(attend(query, key, value, self.heads, attn_mask)).transpose(0, 1),)


def _linear(weight: Tensor, bias: Tensor) -> StoredLinear:
    layer = StoredLinear(weight.shape[1], len(weight), device="meta")
    layer.weight, layer.bias = (nn.Parameter(each.detach(), requires_grad=False) for each in (weight, bias))
    layer.runs_as = bias.device, bias.dtype
    return layer


def prepare_for_training(twin: nn.Module) -> None:
    """Changes what in Automatic1111's text models would stop a gradient or an adapter."""
    module: Any
    for module in list(twin.modules()):
        if isinstance(getattr(module, "attn", None), nn.MultiheadAttention):
            module.attn = SplitAttention(module.attn)
        if type(module).__name__ == "EmbeddingsWithFixes":
            module.weight = module.wrapped.weight
        if hasattr(module, "is_trainable"):
            module.is_trainable = True


def _renamed(open_clip: Any) -> nn.Module:
    layers = nn.ModuleList(
        nn.ModuleDict(
            {
                "self_attn": block.attn,
                "mlp": nn.ModuleDict({"fc1": block.mlp.c_fc, "fc2": block.mlp.c_proj}),
                "layer_norm1": block.ln_1,
                "layer_norm2": block.ln_2,
            }
        )
        for block in open_clip.transformer.resblocks
    )
    return nn.ModuleDict(
        {
            "embeddings": nn.ModuleDict({"token_embedding": open_clip.token_embedding}),
            "encoder": nn.ModuleDict({"layers": layers}),
            "final_layer_norm": open_clip.ln_final,
        }
    )


def clips_in(twin: nn.Module) -> dict[str, nn.Module]:
    """By their keys in `Backbone.networks`. Of two, the narrower is the first."""
    clips: list[Any] = [each.text_model for each in twin.modules() if hasattr(each, "text_model")]
    clips += [_renamed(each) for each in twin.modules() if hasattr(each, "ln_final")]
    clips.sort(key=lambda each: len(each.final_layer_norm.weight))
    return {"te" if len(clips) == 1 else f"te{index + 1}": each for index, each in enumerate(clips)}
