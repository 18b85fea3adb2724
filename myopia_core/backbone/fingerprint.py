"""Hashes that tell one model from another without reading every weight."""

from collections.abc import Iterable

import torch
from torch import nn

from ..digests import digest
from .base import Backbone
from .stored import effective_weights


def weight_sample(networks: Iterable[nn.Module]) -> bytes:
    """Some values of every weight, so that a merged LoRA makes another model."""
    weights = (each for network in networks for each in effective_weights(network))
    return b"".join(each.flatten()[:: max(1, each.numel() // 61)].float().cpu().numpy().tobytes() for each in weights)


@torch.no_grad()
def model_digest(backbone: Backbone, *prompts: str) -> str:
    """The prompts show what the weights do not, such as CLIP skip. They are compared coarsely, as devices round."""
    conditions = [each for prompt in prompts for each in backbone.condition(prompt, (64, 64)).values()]
    return digest(
        weight_sample([backbone.vae.network, *backbone.networks.values()]),
        (backbone.schedule.prediction, backbone.native_size, backbone.schedule.noise[::100].half().tolist()),
        backbone.differentiable,
        [f"{float(each.float().norm()):.3g}" for each in conditions],
    )
