"""The face layer's state: a few smooth fields over the standard face, each small and nearly symmetric.

Any one kind of change looks wrong by the time that it works. Several kinds at once look like retouching.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ...backbone.randomness import RandomSource
from .anatomy import Anatomy

SIDE = 128  # The fields cover this many template units each way, at one value a unit.
MIDDLE = 62  # Their middle's y.
AREA = 9000  # The part of them that lies on a face.
PEAK = 2.5  # No value is more than this many times its field's RMS.
START = 0.3  # The length of the random state that a descent starts from.


@dataclass(frozen=True)
class Field:
    channels: int
    smoothing: float  # A Gaussian's sigma, in template units.
    rms: float  # At an amplitude of 1.
    lopsided: float  # The share that it keeps of any difference between the face's halves.
    is_move: bool = False  # Its channels are x and y, and x changes sign in a mirror.


FIELDS = {
    "shape": Field(2, 4.0, 0.1, 0.25, is_move=True),  # In template units, as is the next.
    "contours": Field(2, 1.4, 0.08, 0.3, is_move=True),
    "light": Field(1, 4.5, 0.009, 0.4),  # Shares of the range, as are all below but clarity.
    "modelling": Field(1, 1.7, 0.016, 0.5),
    "colour": Field(2, 5.0, 0.003, 0.3),
    "clarity": Field(2, 1.8, 0.13, 0.5),  # A gain on the photo's own fine and coarse detail.
    "grain": Field(1, 0.45, 0.02, 1.0),
}


class Fields:
    """A state is [channels, SIDE, SIDE], and each field's channels together lie within the unit ball."""

    def __init__(self, anatomy: Anatomy) -> None:
        device = anatomy.x.device
        self._counts = [each.channels for each in FIELDS.values()]
        channels = [(field, index) for field in FIELDS.values() for index in range(field.channels)]

        def column(values: list[float]) -> Tensor:
            return torch.tensor(values, device=device).view(-1, 1, 1)

        self._mirror = column([-1.0 if field.is_move and index == 0 else 1.0 for field, index in channels])
        self._lopsided = column([field.lopsided for field, _ in channels])
        self._rms = column([field.rms for field, _ in channels])
        self._gain = column([(AREA * field.channels) ** 0.5 for field, _ in channels])
        steps = torch.arange(SIDE, device=device)
        sigmas = column([field.smoothing for field, _ in channels])
        smoothing = (-((steps[:, None] - steps) / sigmas).square() / 2).softmax(2)
        self._smoothing = smoothing * (smoothing > 1e-9)  # Denormal numbers would slow a CPU down.
        self._places = torch.stack([anatomy.x, anatomy.y - MIDDLE], 2)[None] / (SIDE / 2)

    def _smoothed(self, state: Tensor) -> Tensor:
        return self._smoothing @ state @ self._smoothing.mT

    def lengths(self, state: Tensor) -> Tensor:
        """Returns, for each channel, the length of the field that it belongs to."""
        lengths = [torch.linalg.vector_norm(each).expand(len(each), 1, 1) for each in state.split(self._counts)]
        return torch.cat(lengths).clamp(min=1e-30)

    def start(self, rng: RandomSource) -> Tensor:
        """Draws a state. It depends on the seed alone, so all photos of a person set out the same way."""
        state = self._smoothed(rng.normal(sum(self._counts), SIDE, SIDE))
        return START * state / self.lengths(state)

    def __call__(self, state: Tensor, amplitude: Tensor) -> dict[str, Tensor]:
        """Returns each field at the picture's pixels."""
        symmetric = (state + self._mirror * state.flip(2)) / 2
        values = self._gain * self._smoothed(symmetric.lerp(state, self._lopsided))
        values = amplitude * self._rms * PEAK * (values / PEAK).tanh()
        [placed] = functional.grid_sample(values[None], self._places, align_corners=False)
        return dict(zip(FIELDS, placed.split(self._counts), strict=True))
