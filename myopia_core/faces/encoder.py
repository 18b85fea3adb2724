"""The seam: all that the core knows of a recogniser."""

from typing import Protocol

import torch
from numpy.typing import NDArray
from torch import Tensor

from ..backbone.randomness import RandomSource
from ..imaging.tensors import Size
from .face import Face


class DifferentiableEncoder(Protocol):
    """An encoder as a torch network, for the cloak to descend on."""

    def alignment(self, landmarks: NDArray, size: Size) -> Tensor:
        """Returns the [2, 3] map from the encoder's crop into a picture that has these landmarks, in pixels."""

    def __call__(self, image: Tensor, alignment: Tensor, views: int, rng: RandomSource | None = None) -> Tensor:
        """Embeds `views` crops of a [1, 3, H, W] image, without normalising. Every other crop is mirrored."""


class Encoder(Protocol):
    name: str
    #: Encoders of one family share a design, so what fools one says little about encoders at large.
    family: str
    #: It tells whether two encoders have the same weights, whatever they are called.
    fingerprint: str
    #: From this cosine on, two faces are taken for the same person.
    threshold: float

    def embed(self, rgb: NDArray, face: Face) -> NDArray:
        """Returns the unit embedding of a face in an 8-bit [H, W, 3] picture."""

    def differentiable(self, device: torch.device) -> DifferentiableEncoder:
        """Builds the same network in torch, on this device."""
