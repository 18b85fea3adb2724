"""Low-rank adapters, kept in fp32 and attached as hooks so that the weights under them are never written."""

import re
from collections.abc import Iterator, Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from .chance import Chance

Layer = nn.Linear | nn.Conv2d
# Layers by the names that diffusers, transformers and ComfyUI give them.
TRANSFORMER_LAYERS = re.compile(r"(blocks|layers)\.\d+\..*(attn|ff|mlp)|block.*\.proj_(in|out)$")
RESIDUAL_LAYERS = re.compile(
    r"resnets\.|samplers\.|(in|out|emb)_layers\.|skip_connection$|_blocks\.\d+\.\d\.(op|conv)$"
)


class Adapter(nn.Module):
    """Adds up(down(x)) to a layer's output. It starts as nothing."""

    def __init__(self, layer: Layer, rank: int, chance: Chance) -> None:
        super().__init__()
        outputs, *inputs = layer.weight.shape
        down = chance.normal(rank, *inputs).to(layer.weight.device)
        self.down = nn.Parameter(down / (3 * down[0].numel()) ** 0.5)  # the spread that kohya and PEFT start from
        self.up = nn.Parameter(down.new_zeros(outputs, rank, *[1] * (len(inputs) - 1)))

    def forward(self, layer: Layer, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        down, up = self.down.to(output.dtype), self.up.to(output.dtype)
        if isinstance(layer, nn.Linear):
            return output + functional.linear(functional.linear(inputs[0], down), up)
        return output + functional.conv2d(functional.conv2d(inputs[0], down, None, layer.stride, layer.padding), up)


def adaptable(network: nn.Module, convolutions: bool) -> Iterator[tuple[str, Layer]]:
    """The transformer layers, and with `convolutions` those of the residual and resampling blocks too (LoCon)."""
    for name, layer in network.named_modules():
        if isinstance(layer, Layer) and (
            TRANSFORMER_LAYERS.search(name) or (convolutions and RESIDUAL_LAYERS.search(name))
        ):
            yield name, layer


def attach_adapters(network: nn.Module, rank: int, chance: Chance, convolutions: bool = False) -> dict[str, Adapter]:
    """Hooks adapters onto a forked network. Returns them by their layers' names."""
    adapters = {}
    for name, layer in adaptable(network, convolutions):
        adapters[name] = Adapter(layer, rank, chance)
        layer.register_forward_hook(adapters[name].forward)
    return adapters


def parameters_of(adapters: Mapping[str, Adapter]) -> list[nn.Parameter]:
    return [parameter for adapter in adapters.values() for parameter in adapter.parameters()]


def kohya_weights(network: str, adapters: Mapping[str, Adapter], lora_names: Mapping[str, str]) -> dict[str, Tensor]:
    """One network's part of a LoRA file with kohya's keys, for its key in `Backbone.networks`."""
    weights = {}
    for name, adapter in adapters.items():
        path = lora_names.get(name, name) if network == "unet" else f"text_model.{name.removeprefix('text_model.')}"
        key = f"lora_{network}_{path.replace('.', '_')}"
        weights[f"{key}.lora_down.weight"] = adapter.down.detach().to("cpu", copy=True)
        weights[f"{key}.lora_up.weight"] = adapter.up.detach().to("cpu", copy=True)
        weights[f"{key}.alpha"] = torch.tensor(float(len(adapter.down)))
    return weights
