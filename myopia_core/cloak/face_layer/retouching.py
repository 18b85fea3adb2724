"""From the fields to pixels, within what a retoucher would do: move a contour a little, relight, and soften.

Skin can only lose detail. All that is sharp goes where the photo has an edge already, so no new line is drawn.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from ...imaging.blur import blur
from ...imaging.tensors import Size, Window, is_grey, resize, size_of
from . import anatomy as zones
from .anatomy import Anatomy, Zone

BANDS = (1.5, 5.0)  # The sigmas that split the detail into fine and coarse, in template units.
EDGE = 0.05  # Fine detail of this share of the brightness counts as half an edge.
RELIEF = 0.04  # The same for coarse detail, which is the face's modelling.
MOST_SOFTENING = 0.6  # Of the detail. Skin that loses more looks airbrushed.
COLOUR_AXES = [[1.0, -0.5, 0.0], [0.3, 0.0, -1.5]]  # Red against green, and yellow against blue.


@dataclass(frozen=True)
class Edit:
    """An edit that holds at any resolution."""

    change: Tensor  # [3, H, W], added to the photo.
    move: Tensor  # [2, H, W]: the x and y from which each pixel is then fetched, in these pixels.

    def __call__(self, photo: Tensor) -> Tensor:
        size = size_of(photo)
        changed = photo + resize(self.change.to(photo.device), size)
        move, (height, width) = resize(self.move.to(photo.device), size), size_of(self.move)
        rows, columns = ((2 * torch.arange(side, device=photo.device) + 1) / side - 1 for side in size)
        places = torch.stack([2 / width * move[0] + columns, 2 / height * move[1] + rows[:, None]], 2)
        moved = functional.grid_sample(changed[None], places[None], "bicubic", "border", align_corners=False)
        return moved[0].clamp(0, 1)

    def within(self, window: Window, size: Size) -> "Edit":
        """Returns the edit of a whole picture, of which this one covers the window."""
        rows, columns = window
        margins = columns.start, size[1] - columns.stop, rows.start, size[0] - rows.stop
        return Edit(functional.pad(self.change, margins), functional.pad(self.move, margins))


class Retouching:
    """Knows how much of each field every pixel of one head can take. `unit` is the pixels in a template unit."""

    def __init__(
        self, photo: Tensor, anatomy: Anatomy, unit: float, weight: Tensor, left_alone: Collection[str]
    ) -> None:
        def inside(*some: Zone) -> Tensor:
            return torch.stack([anatomy[each] for each in some]).amax(0)

        self._photo = photo
        fine, coarse = (blur(photo[None], unit * sigma)[0] for sigma in BANDS)
        self._detail = torch.stack([photo - fine, fine - coarse])
        self._tone = _tone_axis(fine, coarse)
        self._colours = photo.new_tensor(COLOUR_AXES) * (not is_grey(photo))
        self._to_pixels = anatomy.to_pixels

        self._free = weight * inside(zones.FACE)
        for name in left_alone:
            self._free = self._free * (1 - inside(zones.FEATURES[name]))
        contrast = self._detail.mean(1) / (coarse.mean(0) + 0.08)
        edges = _presence(contrast[0], EDGE, unit)
        self._contours = edges.sqrt()
        self._relief = _presence(contrast[1], RELIEF, 2.5 * unit)
        # Eyes and brows keep their contrast, and only features may gain any.
        self._grain = edges * (1 - 0.6 * inside(zones.EYES))
        self._softening = 1 - 0.8 * inside(zones.EYES, zones.BROWS)
        self._lightening = 1 - 0.5 * inside(zones.EYES, zones.BROWS)
        self._sharpening = 0.6 * inside(zones.EYES, zones.BROWS, zones.MOUTH)
        # These shadows would add years or a moustache.
        self._darkening = 1 - 0.7 * inside(zones.UPPER_LIP, zones.UNDER_EYES)
        # People miss the shape of their nose first, and then that of their brows.
        self._form = 1 - 0.5 * inside(zones.NOSE)
        self._mobility = self._form * (1 - 0.5 * inside(zones.BROWS))
        # A frown or a drooping mouth would change the expression.
        self._mobility *= 1 - 0.7 * inside(zones.MOUTH_CORNERS, zones.FROWN)

    def __call__(self, fields: Mapping[str, Tensor]) -> Edit:
        clarity = _one_sided(fields["clarity"], self._softening, self._sharpening).clamp(min=-MOST_SOFTENING)
        detail = (clarity[:, None] * self._detail).sum(0)
        light = _one_sided(fields["light"] + self._relief * fields["modelling"], self._darkening, self._lightening)
        grain = self._grain * fields["grain"]
        colour = self._photo * torch.einsum("khw,kc->chw", fields["colour"], self._colours)
        change = self._form * (detail + self._tone * light) + self._tone * grain + colour
        move = self._mobility * (fields["shape"] + self._contours * fields["contours"])
        return Edit(self._free * change, self._free * torch.einsum("ck,khw->chw", self._to_pixels, move))


def _tone_axis(colour: Tensor, surroundings: Tensor) -> Tensor:
    """Returns the colour that makes each pixel lighter or darker. A plain factor would turn a dimmed highlight grey.

    Where a pixel stands out from its surroundings, the axis leads to their colour. Elsewhere it keeps skin warm.
    """
    warm = colour - 1.4 * torch.xlogy(colour, colour) + 0.01
    relief = colour - surroundings
    axis = (0.08 * warm + relief * relief.mean(0).sign()).clamp(min=1e-4)
    return axis * warm.mean(0) / axis.mean(0)


def _presence(detail: Tensor, half: float, reach: float) -> Tensor:
    """Rises from 0 where there is no such detail within `reach` pixels to 1 where there is much."""
    energy = blur(detail.square()[None, None], reach)[0]
    return energy / (energy + half**2)


def _one_sided(field: Tensor, below: Tensor, above: Tensor) -> Tensor:
    """Scales a field by one weight where it is negative and by another where it is positive."""
    return field * torch.where(field < 0, below, above)
