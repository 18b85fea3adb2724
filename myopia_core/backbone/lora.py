"""Low-rank adapters, kept in fp32 and attached as hooks so that the weights under them are never written."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn import functional

from .randomness import RandomSource

Layer = nn.Linear | nn.Conv2d
# Layers by the names that diffusers, transformers and ComfyUI give them.
TRANSFORMER_LAYERS = re.compile(
    r"(blocks|layers|refiner)\.\d+\..*(attn|attention\.|ff|feed_forward|mlp|linear[12]$)|block.*\.proj_(in|out)$"
)
RESIDUAL_LAYERS = re.compile(
    r"resnets\.|samplers\.|(in|out|emb)_layers\.|skip_connection$|_blocks\.\d+\.\d\.(op|conv)$"
)


class Adapter(nn.Module):
    """Adds scale * up(down(x)) to a layer's output. It starts as nothing."""

    def __init__(self, layer: Layer, rank: int, rng: RandomSource, scale: float) -> None:
        super().__init__()
        self.scale = scale
        outputs, *inputs = layer.weight.shape
        down = rng.normal(rank, *inputs).to(getattr(layer, "runs_as", [layer.weight.device])[0])
        self.down = nn.Parameter(down / (3 * down[0].numel()) ** 0.5)  # the spread that kohya and PEFT start from
        self.up = nn.Parameter(down.new_zeros(outputs, rank, *[1] * (len(inputs) - 1)))

    def forward(self, layer: Layer, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        down, up = self.down.to(output.dtype), self.up.to(output.dtype)
        if isinstance(layer, nn.Linear):
            change = functional.linear(functional.linear(inputs[0], down), up)
        else:
            change = functional.conv2d(functional.conv2d(inputs[0], down, None, layer.stride, layer.padding), up)
        return output.add(change, alpha=self.scale)


def adaptable(network: nn.Module, convolutions: bool) -> Iterator[tuple[str, Layer]]:
    """The transformer layers, and with `convolutions` those of the residual and resampling blocks too (LoCon)."""
    for name, layer in network.named_modules():
        if isinstance(layer, Layer) and (
            TRANSFORMER_LAYERS.search(name) or (convolutions and RESIDUAL_LAYERS.search(name))
        ):
            yield name, layer


def attach_adapters(
    network: nn.Module, rank: int, rng: RandomSource, convolutions: bool = False, scale: float = 1.0
) -> dict[str, Adapter]:
    """Hooks adapters onto a forked network. Returns them by their layers' names."""
    adapters = {}
    for name, layer in adaptable(network, convolutions):
        adapters[name] = Adapter(layer, rank, rng, scale)
        layer.register_forward_hook(adapters[name].forward)
    return adapters


def parameters_of(adapters: Mapping[str, Adapter]) -> list[nn.Parameter]:
    return [parameter for adapter in adapters.values() for parameter in adapter.parameters()]


@dataclass(frozen=True)
class LoraNames:
    """A LoRA file's keys are kohya's, unless `components` is given: then they are PEFT's."""

    layers: Mapping[str, str] = field(default_factory=dict)  # a denoiser layer's name in the file, where it differs
    components: Mapping[str, str] = field(default_factory=dict)  # each network's name in its diffusers pipeline

    def weights(self, network: str, adapters: Mapping[str, Adapter]) -> dict[str, Tensor]:
        """One network's part of the file, for its key in `Backbone.networks`."""
        weights: dict[str, Tensor] = {}
        for name, adapter in adapters.items():
            path = (
                self.layers.get(name, name) if network == "unet" else f"text_model.{name.removeprefix('text_model.')}"
            )
            down, up = (each.detach().to("cpu", copy=True) for each in (adapter.down, adapter.scale * adapter.up))
            if self.components:
                key, parts = f"{self.components[network]}.{path}", {"lora_A.weight": down, "lora_B.weight": up}
            else:
                key = f"lora_{network}_{path.replace('.', '_')}"
                parts = {"lora_down.weight": down, "lora_up.weight": up, "alpha": torch.tensor(float(len(down)))}
            weights |= {f"{key}.{part}": value for part, value in parts.items()}
        return weights
