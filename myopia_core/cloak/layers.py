"""One head's cloak: the face layer, then MYOPIA's noise over it, both within the budget."""

from collections.abc import Sequence
from dataclasses import dataclass

from numpy.typing import NDArray
from torch import Tensor

from ..imaging.tensors import quantise, resize
from ..progress import Callback, part
from .face_layer.search import FaceLayer
from .frame import cloak_grid
from .heads import Head
from .noise import Noise
from .settings import CloakSettings
from .visibility import Visibility

FACE_STEP_COST = 0.15  # In steps of the noise, for the progress bar.


@dataclass(frozen=True)
class Layers:
    noise: Noise
    face_layer: FaceLayer | None
    settings: CloakSettings

    def __call__(
        self, photo: Tensor, head: Head, others: Sequence[Sequence[NDArray]], face_seed: int, callback: Callback
    ) -> tuple[Tensor, float]:
        """Returns the cloaked head, and how much its cloak shows. See `FaceLayer` for `others`."""
        settings = self.settings
        if not (self.face_layer and head.face):
            return self._within_budget(photo, self.noise(photo, head, settings.visibility, callback) - photo, head)
        face_cost = FACE_STEP_COST * settings.identity_steps
        total = face_cost + settings.steps
        # The noise goes last: it only works on the very pixels that it was made for, and a warp would move them.
        retouched = self.face_layer(photo, head, others, face_seed, part(callback, 0, total, face_cost))
        watch = part(callback, face_cost, total, settings.steps)
        return self._within_budget(photo, self.noise(retouched, head, settings.noise_visibility, watch) - photo, head)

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
