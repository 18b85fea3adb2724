"""One head's cloak: MYOPIA's noise, then the face layer, both within the budget."""

from collections.abc import Sequence
from dataclasses import dataclass

from numpy.typing import NDArray
from torch import Tensor

from ..backbone.base import Autoencoder
from ..backbone.randomness import RandomSource
from ..faces.encoder import DifferentiableEncoder
from ..imaging.tensors import quantise, resize
from ..progress import Callback, part
from .frame import cloak_grid
from .heads import Head
from .noise import Noise
from .settings import CloakSettings
from .shading import Shading
from .visibility import Visibility

SHADING_COST = 0.3  # of an identity step, in steps of the noise: for the progress bar


@dataclass(frozen=True)
class Layers:
    noise: Noise
    encoder: DifferentiableEncoder | None
    vaes: Sequence[Autoencoder]
    settings: CloakSettings
    seed: int

    def __call__(
        self, photo: Tensor, head: Head, others: Sequence[NDArray], callback: Callback
    ) -> tuple[Tensor, float]:
        """Returns the cloaked head, and how much its cloak shows. `others` are embeddings of the same person."""
        settings = self.settings
        if not (self.encoder and head.face):
            return self._within_budget(photo, self.noise(photo, head, settings.visibility, callback) - photo, head)
        total, cloaked = settings.steps + SHADING_COST * settings.identity_steps, photo
        # The noise makes a VAE drop detail, and the shading's with it. So it goes first, and keeps off the features.
        around = head.around_features()
        if around.weight is not None and around.weight.any():  # a mask may leave nothing else
            rest = settings.visibility * (1 - settings.identity_share) ** 0.5
            cloaked = self.noise(photo, around, rest, part(callback, 0, total, settings.steps))
        cloaked = Shading(self.encoder, self.vaes, cloaked, head, RandomSource(self.seed, self.vaes[0].device))(
            others,
            settings.visibility * settings.identity_share**0.5,
            settings.budget,
            settings.identity_steps,
            part(callback, settings.steps, total, total - settings.steps),
        )
        return self._within_budget(photo, cloaked - photo, head)

    def _within_budget(self, photo: Tensor, change: Tensor, head: Head) -> tuple[Tensor, float]:
        """Each layer kept to its share. This holds their sum, as it will be saved, to the whole."""
        grid, peak = cloak_grid(head.size, self.noise.working_size(head.size)), int(self.settings.budget) / 255
        visibility = Visibility(resize(photo, grid).clamp(0, 1)[None], head.box)
        while True:
            cloaked = quantise(photo + change.clamp_(-peak, peak))
            shown = float(visibility(resize(cloaked - photo, grid)))
            if not 0 < self.settings.visibility < shown:
                return cloaked, shown
            change *= 0.995 * self.settings.visibility / shown
