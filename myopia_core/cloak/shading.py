"""The identity term: light and shade that make a recogniser fail on a face, and on what a VAE keeps of it.

It is laid out in the face's own coordinates, so it means the same at any crop and training size.
"""

from collections.abc import Sequence
from functools import partial

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from ..backbone.base import DOWNSCALE, Autoencoder
from ..backbone.randomness import RandomSource
from ..faces.encoder import DifferentiableEncoder
from ..imaging.blur import blur
from ..imaging.tensors import SMALLEST_SIDE, size_of
from ..progress import Callback, Progress
from .descent import Descent, Term, unit
from .frame import Frame
from .heads import Head
from .visibility import Visibility

CROP_SIDE = 160  # the recogniser's crop spans this many pixels here: a small face, which a VAE keeps least of
WINDOW = 128  # eyes, nose and mouth: all that goes through the VAE
GRAIN = 0.7  # sigma of the finest shading
PEAK = 4  # times the visibility: more in one place reads as a mark
ROUND_TRIP_EVERY = 4
RATE, LAST_RATE = 0.35, 0.05


def _rule(pattern: Tensor, direction: Tensor, progress: float) -> Tensor:
    moved = pattern - (RATE + (LAST_RATE - RATE) * progress) * unit(direction)
    return moved / torch.linalg.vector_norm(moved).clamp(min=1)


class Shading:
    """The state is a pattern within the unit ball, which `cloak` takes to the full visibility."""

    def __init__(
        self,
        recogniser: DifferentiableEncoder,
        vaes: Sequence[Autoencoder],
        photo: Tensor,
        head: Head,
        rng: RandomSource,
    ) -> None:
        assert head.face is not None
        self._recogniser, self._vaes, self._rng = recogniser, vaes, rng
        height, width = size_of(photo)
        alignment = recogniser.alignment(head.landmarks, (height, width))
        scale = CROP_SIDE / float(torch.hypot(alignment[0, 0] * width, alignment[1, 0] * height))
        canvas = max(SMALLEST_SIDE, round(scale * height)), max(SMALLEST_SIDE, round(scale * width))
        self._frame = Frame(photo, head.weight, canvas, rng.device)
        self._alignment = alignment.to(rng.device)
        self._centre = (scale * head.landmarks.mean(0))[::-1]
        self._grain = GRAIN * min(1, 1 / scale)
        self._visibility = Visibility(self._frame.base, head.box)

    def _cloak(self, pattern: Tensor, visibility: float, peak: float) -> Tensor:
        shade = self._visibility.tolerance * blur(pattern, self._grain)
        gain = self._visibility.room(shade, visibility)
        for _ in range(4):  # the peak takes some of the gain away
            gain = gain * self._visibility.room(peak * (gain * shade / peak).tanh(), visibility).clamp(max=2)
        return peak * (gain * shade / peak).tanh()

    def _round_trip(self, vae: Autoencoder, image: Tensor) -> Tensor:
        """The middle of the face through the VAE, anywhere on its grid, and softened as a trained model draws it."""
        draw, window, margins = self._rng.python, image, list[int]()
        for axis, centre in zip((2, 3), self._centre, strict=True):
            side = image.shape[axis]
            length = min(WINDOW, side // DOWNSCALE * DOWNSCALE)
            start = min(max(0, round(centre - length / 2) + draw.randint(-4, 4)), side - length)
            window, margins = window.narrow(axis, start, length), [start, side - start - length, *margins]
        latents = vae.encode(window)
        kept = vae.decode(latents.lerp(blur(latents, 0.8), draw.uniform(0, 0.4)))
        return image + functional.pad(kept - window, margins)

    def __call__(
        self, others: Sequence[NDArray], visibility: float, budget: float, steps: int, callback: Callback
    ) -> Tensor:
        """The shaded photo. It leads away from this face and from `others`, embeddings of the same person."""
        frame, rng, peak = self._frame, self._rng, min(int(budget), PEAK * visibility) / 255
        own = self._recogniser(blur(frame.clean, GRAIN), self._alignment, 2).sum(0)
        person = unit(sum((torch.from_numpy(each).to(own) for each in others), unit(own)))

        def shaded(pattern: Tensor) -> Tensor:
            return frame.view(self._cloak(pattern, visibility, peak)).clamp(0, 1)

        def likeness(image: Tensor, views: int) -> Tensor:
            soft = blur(image, GRAIN + rng.python.uniform(0, 0.3))
            return (self._recogniser(soft, self._alignment, views, rng) @ person).mean() / own.norm()

        def kept_likeness(vae: Autoencoder, pattern: Tensor) -> Tensor:
            return likeness(self._round_trip(vae, shaded(pattern)), 6)

        terms = [Term(lambda pattern: likeness(shaded(pattern), 2), momentum=0.5)]
        terms += [Term(partial(kept_likeness, vae), 1.3 / len(self._vaes), 0.7, ROUND_TRIP_EVERY) for vae in self._vaes]
        descent = Descent(torch.zeros_like(frame.base[:, :1]), _rule, steps)
        for step in descent.run(terms, steps):
            callback(Progress(step / steps, lambda: frame.preview(self._cloak(descent.state, visibility, peak))))
        return frame.paste(self._cloak(descent.state, visibility, peak), budget)
