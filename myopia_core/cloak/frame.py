"""Between a photo of any size and the size that the model works at."""

import torch
from torch import Tensor

from ..errors import MyopiaError
from ..images import SMALLEST_SIDE, Size, as_rgb, quantise, resize, resize_mask, size_of, working_size
from .jnd import heat_map, jnd_map, jnd_mask
from .settings import MaskSettings


def cloak_grid(photo: Size, working: Size) -> Size:
    """The cloak is no finer than the photo, which could not hold it, or the working size, which could not show it."""
    if min(photo) < SMALLEST_SIDE:
        raise MyopiaError(
            f"A photo of {photo[1]} x {photo[0]} pixels is too small: each side needs {SMALLEST_SIDE} or more."
        )
    return min(photo[0], working[0]), min(photo[1], working[1])


def mask_pictures(photo: Tensor, settings: MaskSettings, size: int) -> tuple[Tensor, Tensor]:
    """The mask that a cloak at this working size stays inside, and its heat map, both at the photo's size."""
    full = size_of(photo)
    jnd = jnd_map(resize(as_rgb(photo), cloak_grid(full, working_size(full, size, 8))))
    return resize_mask(jnd_mask(jnd, settings), full).float(), resize(heat_map(jnd), full).clamp(0, 1)


def _resampling(*lengths: int) -> Tensor:
    """The matrix that resamples one axis through each of these lengths in turn."""
    matrix = torch.eye(lengths[0])[None]
    for length in lengths[1:]:
        matrix = resize(matrix, (length, lengths[0]))
    return matrix[0]


class Frame:
    """A photo, with the way from a cloak to the finished photo (`paste`) and to what a trainer makes of that (`view`).

    `photo` is 8-bit RGB on the CPU, and `region` an optional [H, W] mask, of any size, that the cloak stays inside.
    """

    def __init__(self, photo: Tensor, region: Tensor | None, working: Size, device: torch.device) -> None:
        full = size_of(photo)
        grid = cloak_grid(full, working)
        self.photo, self.working = photo, working
        self.base = resize(photo, grid).clamp(0, 1)[None].to(device)  # the photo on the cloak's grid
        self.clean = resize(photo, working).clamp(0, 1)[None].to(device)
        self._region = None if region is None else resize_mask(region.cpu()[None] > 0.5, full)
        self._rows, self._columns = (_resampling(*each).to(device) for each in zip(grid, full, working, strict=True))

    def mask(self, settings: MaskSettings) -> Tensor:
        """Where the cloak may go, on its grid. Raises if that leaves it no room."""
        base = self.base[0].cpu()
        allowed = torch.ones_like(base[:1], dtype=torch.bool)
        if self._region is not None:
            allowed = resize_mask(self._region, size_of(base))
        if not allowed.any():
            raise MyopiaError("The mask is empty, so nothing would be cloaked. Paint the face white, or remove it.")
        if (base.amax((1, 2)) - base.amin((1, 2))).max() < 0.5 / 255:
            raise MyopiaError("The photo is one flat colour, so there is nothing to cloak.")
        mask = jnd_mask(jnd_map(base), settings) & allowed
        if mask.any(0).sum() < allowed.sum() / 100:
            raise MyopiaError("The JND mask leaves no room for a cloak here. Lower its threshold.")
        return mask[None].float().to(self.base.device)

    def view(self, cloak: Tensor) -> Tensor:
        """The cloaked photo at the working size, through both resamplings without their cost at full size."""
        return self.clean + self._rows @ cloak @ self._columns.T

    def paste(self, cloak: Tensor, budget: float) -> Tensor:
        """The cloaked photo at its own size, on exact 8-bit values within `budget` grey levels of the original."""
        limit = int(budget) / 255
        change = resize(cloak[0].cpu(), size_of(self.photo)).clamp(-limit, limit)
        if self._region is not None:
            change *= self._region
        return quantise(change.add_(self.photo))
