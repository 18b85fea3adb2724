"""The seam: all that the core knows of a recogniser, or of any other network that tools read a face with."""

from collections.abc import Callable
from typing import Protocol

import torch
from numpy.typing import NDArray
from torch import Tensor

from .face import Face

#: Embeds [B, 3, side, side] aligned crops with values in [0, 1], with gradients and without normalising.
Network = Callable[[Tensor], Tensor]
#: A recogniser takes two faces for one person from this cosine on. The cloak's goals are stated on this scale.
USUAL_THRESHOLD = 0.3


class Encoder(Protocol):
    name: str
    #: Encoders of one family learned from the same faces, so what fools one is likely to fool the others.
    family: str
    #: It tells whether two encoders have the same weights, whatever they are called.
    fingerprint: str
    #: From this cosine on, two faces are taken for the same person.
    threshold: float
    #: The side of the crop that it reads, in pixels.
    side: int

    def embed(self, rgb: NDArray, face: Face) -> NDArray:
        """Returns the unit embedding of a face in an 8-bit [H, W, 3] picture."""

    def differentiable(self, device: torch.device) -> Network:
        """Builds the same network in torch, on this device."""


def on_scale_of(encoder: Encoder, likeness: float) -> float:
    """Carries a recogniser's cosine over to an encoder, keeping its place between the threshold and 1."""
    return 1 - (1 - likeness) * (1 - encoder.threshold) / (1 - USUAL_THRESHOLD)
