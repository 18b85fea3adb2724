"""The three ways to teach a model a face. Each makes one network of a fork trainable, and can say what it learned."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from ..backbone.base import Backbone
from ..backbone.lora import attach_adapters, parameters_of
from ..backbone.randomness import RandomSource
from ..backbone.stored import StoredLinear
from ..errors import MyopiaError
from .settings import ProbeSettings


@dataclass(frozen=True)
class Trainable:
    parameters: list[nn.Parameter] = field(default_factory=list)
    #: The network's part of a LoRA file.
    lora: Callable[[], dict[str, Tensor]] = dict
    #: What to add to the network's weights, by their names.
    changes: Callable[[], dict[str, Tensor]] = dict


def lora(fork: Backbone, key: str, settings: ProbeSettings, rng: RandomSource) -> Trainable:
    recipe = settings.recipe
    if key != "unet" and not recipe.text_share:
        return Trainable()
    adapters = attach_adapters(fork.networks[key], settings.rank, rng, recipe.convolutions, recipe.scale)
    return Trainable(parameters_of(adapters), lora=lambda: fork.lora_names.weights(key, adapters))


def dreambooth(fork: Backbone, key: str, settings: ProbeSettings, rng: RandomSource) -> Trainable:
    for layer in fork.networks[key].modules():
        if isinstance(layer, StoredLinear):
            layer.make_trainable()
    weights = {name: each for name, each in fork.networks[key].named_parameters() if each.is_floating_point()}
    shared = {name: each.data for name, each in weights.items()}
    return Trainable(
        list(weights.values()), changes=lambda: {name: (each - shared[name]).cpu() for name, each in weights.items()}
    )


@torch.no_grad()
def _tokens(fork: Backbone, table: nn.Module, prompt: str) -> set[int]:
    seen: set[int] = set()
    with table.register_forward_pre_hook(lambda _, inputs: seen.update(inputs[0].flatten().tolist())):
        fork.condition(prompt, (64, 64))
    return seen


def textual_inversion(fork: Backbone, key: str, settings: ProbeSettings, rng: RandomSource) -> Trainable:
    """Learns the embeddings of the tokens that every caption has and the class prompt lacks."""
    if key == "unet":
        return Trainable()
    [(name, table)] = (each for each in fork.networks[key].named_modules() if each[0].endswith("token_embedding"))
    shared = set.intersection(*(_tokens(fork, table, each) for each in settings.captions))
    words = shared - _tokens(fork, table, settings.class_prompt)
    if not words:
        raise MyopiaError("Textual Inversion needs a word that every caption has and the class prompt lacks.")
    tokens = torch.tensor(sorted(words), device=table.weight.device)
    offsets = nn.Parameter(torch.zeros(len(tokens), table.weight.shape[1], device=tokens.device))

    def add_offsets(_: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        return output + ((inputs[0][..., None] == tokens).float() @ offsets).to(output.dtype)

    def changes() -> dict[str, Tensor]:
        return {f"{name}.weight": torch.zeros(table.weight.shape).index_copy_(0, tokens.cpu(), offsets.cpu())}

    table.register_forward_hook(add_offsets)
    return Trainable([offsets], changes=changes)


METHODS = {"lora": lora, "dreambooth": dreambooth, "textual_inversion": textual_inversion}
