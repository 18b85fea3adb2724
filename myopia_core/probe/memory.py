"""What training will need, worked out before it starts."""

from dataclasses import replace

import torch
from torch import Tensor

from ..backbone.base import Backbone
from ..backbone.lora import adaptable
from ..backbone.sampling import starting_noise
from ..errors import MyopiaError
from .settings import RECIPES, ProbeSettings

GB = 2**30
MARGIN = 1.25  # for what a backward pass holds beside the saved activations, and for fragmentation
VAE_VALUES = 1000  # alive at once for each pixel while a sample is decoded


def _saved_bytes(backbone: Backbone, side: int) -> int:
    """What one forward pass of the denoiser keeps for its backward pass, besides its weights."""
    fork, saved = backbone.fork(), {}
    with torch.no_grad():
        condition = fork.condition("", (side, side))
    weights = {each.untyped_storage().data_ptr() for each in fork.networks["unet"].requires_grad_().parameters()}

    def note(tensor: Tensor) -> None:
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()

    noisy = starting_noise(fork, (side, side), [0])
    with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(note, lambda _: noisy):
        fork.denoise(noisy, noisy.new_zeros(1, dtype=torch.long), condition)
    return sum(storage.nbytes() for address, storage in saved.items() if address not in weights)


class Needs:
    """Memory on top of the loaded model. Activations are measured on two small images and scaled by area."""

    def __init__(self, backbone: Backbone) -> None:
        self._backbone = backbone
        small, large = _saved_bytes(backbone, 64), _saved_bytes(backbone, 128)
        self._per_pixel = (large - small) / (128**2 - 64**2)
        self._fixed = small - self._per_pixel * 64**2

    def _optimiser_bytes(self, settings: ProbeSettings) -> int:
        """Each trained value has an fp32 weight, gradient and two moments, and in half precision two copies more."""
        networks = self._backbone.networks.values()
        if settings.method == "dreambooth":
            return sum(
                (20 if each.itemsize < 4 else 16) * each.numel() for net in networks for each in net.parameters()
            )
        layers = [layer.weight for net in networks for _, layer in adaptable(net, True) if settings.method == "lora"]
        return 20 * settings.rank * sum(len(weight) + weight[0].numel() for weight in layers)

    def __call__(self, settings: ProbeSettings) -> float:
        images = settings.batch * (2 if settings.recipe.prior_preservation and settings.class_images else 1)
        training = self._optimiser_bytes(settings) + MARGIN * images * (
            self._fixed + self._per_pixel * settings.size**2
        )
        return max(training, VAE_VALUES * self._backbone.vae.dtype.itemsize * settings.size**2)


def require_memory(backbone: Backbone, settings: ProbeSettings, free: int) -> None:
    """Raises if training with these settled settings would not fit in `free` bytes, and says what would."""
    needs = Needs(backbone)
    if needs(settings) <= free:
        return
    fitting = []
    for method in RECIPES:
        sizes = range(settings.size, 63, -64)
        size = next((n for n in sizes if needs(replace(settings, method=method, batch=1, size=n)) <= free), None)
        if size:
            fitting.append(f"{method} with batch 1 at {size} px")
    raise MyopiaError(
        f"{settings.method} with batch {settings.batch} at {settings.size} px needs about "
        f"{needs(settings) / GB:.1f} GB on top of the model, and {free / GB:.1f} GB is free. "
        + (f"What would fit: {'; '.join(fitting)}." if fitting else "No method would fit.")
    )
