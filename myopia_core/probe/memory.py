"""What training will need, worked out before it starts."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import dropwhile

from ..backbone.base import Backbone
from ..backbone.lora import adaptable
from ..backbone.memory import GB, Plan, by_area, denoiser_bytes, plans, recomputing_denoiser_bytes
from ..errors import MyopiaError
from .settings import RECIPES, ProbeSettings

VAE_VALUES = 1000  # alive at once for each pixel while a sample is decoded
SMALLEST = Plan(recompute=True)


def _optimiser_bytes(backbone: Backbone, settings: ProbeSettings) -> int:
    """Each trained value has an fp32 weight, gradient and two moments, and in half precision two copies more."""
    networks = backbone.networks.values()
    recipe = settings.recipe
    if recipe.trains == "dreambooth":
        return sum((20 if each.itemsize < 4 else 16) * each.numel() for net in networks for each in net.parameters())
    if recipe.trains != "lora":
        return 0
    layers = [layer.weight for net in networks for _, layer in adaptable(net, recipe.convolutions)]
    return 20 * (settings.rank or recipe.rank) * sum(len(weight) + weight[0].numel() for weight in layers)


def fitting_plans(backbone: Backbone, settings: ProbeSettings, free: int) -> list[Plan]:
    """The ways to train with these settled settings in `free` bytes. With none, it raises and says what would fit."""

    @cache
    def activations(recompute: bool) -> Callable[[float], float]:
        return by_area(partial(recomputing_denoiser_bytes if recompute else denoiser_bytes, backbone), 64)

    def needs(settings: ProbeSettings, plan: Plan = SMALLEST) -> float:
        kept = plan.batch * activations(plan.recompute)(settings.size**2)
        decoding = VAE_VALUES * backbone.vae.dtype.itemsize * settings.size**2
        return max(_optimiser_bytes(backbone, settings) + kept, decoding)

    if found := list(dropwhile(lambda plan: needs(settings, plan) > free, plans(settings.batch))):
        return found
    fitting = []
    for method in RECIPES:
        sizes = range(settings.size, 63, -64)
        if size := next((n for n in sizes if needs(replace(settings, method=method, size=n)) <= free), None):
            fitting.append(f"{method} at {size} px")
    raise MyopiaError(
        f"{settings.method} at {settings.size} px needs about {needs(settings) / GB:.1f} GB on top of the model, and "
        f"{free / GB:.1f} GB is free. "
        + (f"What would fit: {'; '.join(fitting)}." if fitting else "No method would fit.")
    )
