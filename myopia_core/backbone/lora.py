"""Low-rank adapters, kept in fp32 and attached as hooks so that the weights under them are never written."""

import re
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from .chance import Chance

# Attention and feed-forward layers, under the names that diffusers, transformers and ComfyUI give them.
TRANSFORMER_LAYERS = re.compile(r"(blocks|layers)\.\d+\..*(attn|ff|mlp)")


class Adapter(nn.Module):
    """Adds up(down(x)) to a linear layer's output. It starts as nothing."""

    def __init__(self, layer: nn.Linear, rank: int, chance: Chance) -> None:
        super().__init__()
        outputs, inputs = layer.weight.shape
        device = layer.weight.device
        self.down = nn.Parameter(chance.normal(rank, inputs).to(device) / inputs**0.5)
        self.up = nn.Parameter(torch.zeros(outputs, rank, device=device))

    def forward(self, layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        low = functional.linear(inputs[0], self.down.to(output.dtype))
        return output + functional.linear(low, self.up.to(output.dtype))


def attach_adapters(network: nn.Module, rank: int, chance: Chance) -> Iterator[nn.Parameter]:
    """Hooks an adapter onto each transformer layer of a forked network, and yields what there is to train."""
    for name, layer in network.named_modules():
        if isinstance(layer, nn.Linear) and TRANSFORMER_LAYERS.search(name):
            adapter = Adapter(layer, rank, chance)
            layer.register_forward_hook(adapter.forward)
            yield from adapter.parameters()
