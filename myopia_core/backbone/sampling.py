"""Generating latents with any backbone."""

import torch
from torch import Tensor

from ..progress import Callback, Progress, silent
from .base import Backbone, Condition


@torch.no_grad()
def sample(
    backbone: Backbone,
    start: Tensor,
    positive: Condition,
    negative: Condition,
    *,
    steps: int = 20,
    guidance: float = 7.5,
    callback: Callback = silent,
) -> Tensor:
    """DDIM with classifier-free guidance, from the unit noise `start`. For a flow model that is Euler's method."""
    schedule = backbone.schedule
    times = torch.linspace(len(schedule) - 1, 0, steps + 1, device=start.device).round().long()[:-1]
    clean, draw = torch.zeros_like(start), start
    for index, time in enumerate(times):
        t = time.expand(len(start))
        noisy = schedule.add_noise(clean, draw, t)
        clean = backbone.denoise(noisy, t, positive)
        if guidance != 1:
            clean = backbone.denoise(noisy, t, negative).lerp(clean, guidance)
        signal, noise = schedule.levels(t)
        draw = (noisy - signal * clean) / noise
        callback(Progress((index + 1) / steps))
    return clean
