"""What the face layer lowers: each encoder's likeness, and the change to the forms by which people know a face."""

from collections.abc import Sequence

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from ...backbone.randomness import RandomSource
from ...imaging.blur import Blur, blur
from ...imaging.tensors import size_of
from .fields import AREA

DECOY = 0.6  # The pull towards the decoy, against a push of 1 from the person.
FORMS = (1.2, 6.0)  # The sigmas between which a face's forms lie, in template units.
FORM_REACH = 4.0  # A change is measured against the forms within this distance.
FLAT = 0.02  # Forms that are fainter than this hide nothing.


class Likeness:
    """One encoder's view of a face. `clean` embeds its crops, and `others` the person's other photos.

    The decoy is a direction that depends on the seed alone. It leads all of a person's photos the same way, so that
    their mean is no nearer to the person than each one is.
    """

    def __init__(self, clean: Tensor, others: Sequence[NDArray], rng: RandomSource) -> None:
        own = functional.normalize(clean.sum(0), dim=0)
        person = functional.normalize(sum((torch.from_numpy(each).to(own) for each in others), own), dim=0)
        self._known = (own + person) / 2
        decoy = rng.normal(len(own))
        self._decoy = functional.normalize(decoy - (decoy @ person) * person, dim=0)

    def __call__(self, embedding: Tensor) -> tuple[Tensor, Tensor]:
        """Returns a unit embedding's cosine to the person, and the loss that leads to the decoy."""
        return embedding @ self._known, -DECOY * (embedding @ self._decoy)


class FormChange:
    """How far the light and shade that model a face have changed, as a share of what was there."""

    def __init__(self, photo: Tensor, unit: float) -> None:
        self._fine, self._coarse = (Blur(size_of(photo), unit * sigma, photo.device) for sigma in FORMS)
        self._forms = self._forms_of(photo)
        self._weight = 1 / (blur(self._forms.square(), unit * FORM_REACH) + FLAT**2) / (AREA * unit**2)

    def _forms_of(self, image: Tensor) -> Tensor:
        grey = image.mean(1, keepdim=True)
        return self._fine(grey) - self._coarse(grey)

    def __call__(self, image: Tensor) -> Tensor:
        return (self._weight * (self._forms_of(image) - self._forms).square()).sum()
