"""Between a photo of any size and the size that the model works at."""

import torch
from torch import Tensor

from ..errors import MyopiaError
from ..imaging.tensors import (
    SMALLEST_SIDE,
    Size,
    as_rgb,
    is_grey,
    quantise,
    resampling,
    resize,
    resize_mask,
    size_of,
    working_size,
)
from .jnd import heat_map, jnd_map, jnd_mask
from .settings import MaskSettings

GAIN = 6


def amplify(cloak: Tensor) -> Tensor:
    """A picture of the cloak, on mid-grey. With the cloaked photo it gives away the original."""
    return (GAIN * 255 * cloak).add_(127.5).round_().clamp_(0, 255).div_(255)


def _require_size(photo: Size) -> None:
    if min(photo) < SMALLEST_SIDE:
        raise MyopiaError(
            f"A photo of {photo[1]} x {photo[0]} pixels is too small: each side needs {SMALLEST_SIDE} or more."
        )


def require_detail(photo: Tensor) -> None:
    _require_size(size_of(photo))
    if (photo.amax((1, 2)) - photo.amin((1, 2))).max() < 0.5 / 255:
        raise MyopiaError("The photo is one flat colour, so there is nothing to cloak.")


def cloak_grid(photo: Size, working: Size) -> Size:
    """The cloak is no finer than the photo, which could not hold it, or the working size, which could not show it."""
    _require_size(photo)
    return min(photo[0], working[0]), min(photo[1], working[1])


def mask_pictures(photo: Tensor, settings: MaskSettings, size: int) -> tuple[Tensor, Tensor]:
    """The mask that a cloak at this working size stays inside, and its heat map, both at the photo's size."""
    full = size_of(photo)
    jnd = jnd_map(resize(as_rgb(photo), cloak_grid(full, working_size(full, size, 8))))
    return resize_mask(jnd_mask(jnd, settings), full).float(), resize(heat_map(jnd), full).clamp(0, 1)


class Frame:
    """A photo, with the way from a cloak to the finished photo (`paste`) and to what a trainer makes of that (`view`).

    `photo` is 8-bit RGB on the CPU, and `weight` an optional [1, H, W] share of the cloak that each pixel takes.
    """

    def __init__(self, photo: Tensor, weight: Tensor | None, working: Size, device: torch.device) -> None:
        full = size_of(photo)
        grid = cloak_grid(full, working)
        self.photo, self.working, self._weight = photo, working, weight
        self.base = resize(photo, grid).clamp(0, 1)[None].to(device)  # the photo on the cloak's grid
        self.clean = resize(photo, working).clamp(0, 1)[None].to(device)
        self._share = (torch.ones(1, *grid) if weight is None else resize(weight, grid).clamp(0, 1)).to(device)
        self._rows, self._columns = (resampling(each, device) for each in zip(grid, full, working, strict=True))

    def mask(self, settings: MaskSettings) -> Tensor:
        """Where the cloak may go, on its grid, with one channel for a grey photo. Raises if that leaves it no room."""
        base, allowed = self.base[0].cpu(), self._share.cpu() > 0
        require_detail(base)
        mask = jnd_mask(jnd_map(base), settings) & allowed
        if mask.any(0).sum() <= allowed.sum() / 100:
            raise MyopiaError("The JND mask leaves no room for a cloak here. Lower its threshold.")
        if is_grey(base):
            mask = mask.any(0, keepdim=True)
        return mask[None].float().to(self.base.device)

    def view(self, cloak: Tensor) -> Tensor:
        """The cloaked photo at the working size, through both resamplings without their cost at full size."""
        return self.clean + self._rows @ (self._share * cloak) @ self._columns.T

    def preview(self, cloak: Tensor) -> Tensor:
        cloak = (self._share * cloak).expand_as(self.base)
        return torch.cat([self.base + cloak, amplify(cloak)], 3)[0]

    def paste(self, cloak: Tensor, budget: float) -> Tensor:
        """The cloaked photo at its own size, on exact 8-bit values within `budget` grey levels of the original."""
        limit = int(budget) / 255
        change = resize(cloak[0].cpu(), size_of(self.photo)).clamp(-limit, limit)
        if self._weight is not None:
            change *= self._weight
        return quantise(change + self.photo)
