"""The heads' cloaks: the face layer, then MYOPIA's noise over it, both within the budget."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from ..backbone.base import DOWNSCALE
from ..imaging.tensors import Size, quantise, resize, working_size
from ..progress import Callback, part
from .face_layer.layer import FaceLayer
from .face_layer.search import Sitter
from .frame import cloak_grid
from .heads import USUAL_SIZE, Head
from .noise import Noise
from .settings import CloakSettings
from .visibility import Visibility

FACE_STEP_COST = 0.15  # In steps of the noise, for the progress bar.


@dataclass(frozen=True)
class Layers:
    """At least one of the two layers is there."""

    noise: Noise | None
    face_layer: FaceLayer | None
    settings: CloakSettings

    def working_size(self, head: Size) -> Size:
        if self.noise:
            return self.noise.working_size(head)
        return working_size(head, self.settings.size or USUAL_SIZE, DOWNSCALE)

    def __call__(self, sitters: Sequence[Sitter], callback: Callback) -> list[tuple[Tensor, float]]:
        """Returns each cloaked head, and how much its cloak shows. All of them have a face, or none has."""
        settings, heads = self.settings, [each.head for each in sitters]
        face_layer = self.face_layer if heads[0].face else None
        face_cost = FACE_STEP_COST * settings.identity_steps if face_layer else 0
        noise_cost = settings.steps if self.noise else 0
        photos = [each.photo for each in sitters]
        if face_layer:
            photos = face_layer(sitters, part(callback, 0, face_cost + noise_cost, face_cost))
        # The noise goes last: it only works on the very pixels that it was made for, and a warp would move them.
        if self.noise:
            visibility = settings.noise_visibility if face_layer else settings.visibility
            photos = self.noise(
                photos, heads, visibility, part(callback, face_cost, face_cost + noise_cost, noise_cost)
            )
        return [
            self._within_budget(each.photo, cloaked - each.photo, each.head)
            for each, cloaked in zip(sitters, photos, strict=True)
        ]

    def _within_budget(self, photo: Tensor, change: Tensor, head: Head) -> tuple[Tensor, float]:
        """Each layer kept to its share. This holds their sum, as it will be saved, to the whole."""
        grid, peak = cloak_grid(head.size, self.working_size(head.size)), int(self.settings.budget) / 255
        visibility = Visibility(resize(photo, grid).clamp(0, 1)[None], head.box)
        while True:
            cloaked = quantise(photo + change.clamp_(-peak, peak))
            shown = float(visibility(resize(cloaked - photo, grid)))
            if not 0 < self.settings.visibility < shown:
                return cloaked, shown
            change *= 0.995 * self.settings.visibility / shown
