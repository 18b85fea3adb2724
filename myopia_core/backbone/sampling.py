"""Generating latents with any backbone."""

from collections.abc import Iterable

import torch
from torch import Tensor

from ..imaging.tensors import Size
from ..progress import Callback, Progress, silent
from .base import Backbone, Condition
from .memory import Plan, plans, within_memory
from .randomness import RandomSource
from .schedule import Schedule


def usual_guidance(backbone: Backbone) -> float:
    return 3.5 if backbone.schedule.prediction == "flow" else 7.5


def starting_noise(backbone: Backbone, size: Size, seeds: Iterable[int]) -> Tensor:
    """A batch of unit noise for images of this size. Each item depends on its own seed alone."""
    shape = backbone.vae.channels, size[0] // backbone.vae.downscale, size[1] // backbone.vae.downscale
    return torch.stack([RandomSource(seed, backbone.vae.device).normal(*shape) for seed in seeds])


def _reaches(schedule: Schedule, times: Tensor) -> Tensor:
    """Returns how far each step's estimate is carried on along its last change: to the middle of the step, in log SNR.

    The first and last steps take theirs as it is, and so does one after a step of no length.
    """
    lengths = (schedule.signal[times] / schedule.noise[times]).log().diff()
    reaches = torch.zeros(len(times), device=times.device)
    reaches[1:-1] = (lengths[1:] / lengths[:-1] / 2).nan_to_num(0, 0, 0)
    return reaches


@torch.no_grad()
def sample(
    backbone: Backbone,
    start: Tensor,
    positive: Condition,
    negative: Condition,
    *,
    steps: int = 20,
    guidance: float = 0,
    source: Tensor | None = None,
    strength: float = 1.0,
    callback: Callback = silent,
) -> Tensor:
    """DPM-Solver++ (2M) with classifier-free guidance, from the unit noise `start`.

    With `source` latents it is image-to-image, from the share `strength` of the way up the schedule.
    A `guidance` of 0 is the model's usual one.
    """
    schedule, guidance = backbone.schedule, guidance or usual_guidance(backbone)
    if "guidance" in positive:  # Flux is told the guidance, and runs once
        positive, guidance = positive | {"guidance": torch.full_like(positive["guidance"], guidance)}, 1
    times = torch.linspace(strength * (len(schedule) - 1), 0, steps + 1, device=start.device).round().long()[:-1]
    clean, draw = torch.zeros_like(start) if source is None else source, start

    def denoise(noisy: Tensor, t: Tensor, condition: Condition) -> Tensor:
        def in_pieces(plan: Plan) -> Tensor:
            del choices[: choices.index(plan)]  # what ran out of memory once is not tried again
            pieces = zip(noisy.split(plan.batch), t.split(plan.batch), strict=True)
            return torch.cat([backbone.denoise(*piece, condition) for piece in pieces])

        return within_memory(in_pieces, [*choices])

    choices, last = plans(len(start)), clean
    for index, (time, reach) in enumerate(zip(times, _reaches(schedule, times), strict=True)):
        t = time.expand(len(start))
        noisy = schedule.add_noise(clean, draw, t)
        estimate = denoise(noisy, t, positive)
        if guidance != 1:
            estimate = denoise(noisy, t, negative).lerp(estimate, guidance)
        clean, last = estimate + reach * (estimate - last), estimate
        signal, noise = schedule.levels(t)
        draw = (noisy - signal * clean) / noise
        callback(Progress((index + 1) / steps))
    return clean
