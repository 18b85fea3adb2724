"""Image tensors: float, in [0, 1], channels first.

A whole photo also travels as its *levels*, the same in uint8, which take a quarter of the memory.
"""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn import functional

from ..errors import MyopiaError

Size = tuple[int, int]  # height, width
Box = tuple[float, ...]  # left, top, right and bottom, as shares of a picture's width and height
Window = tuple[slice, slice]  # rows, columns
SMALLEST_SIDE = 16
MOST_PIXELS = 200_000_000
GREY = 4.5 / 255  # A scan or JPEG of a grey photo has channels that differ by this much.


def size_of(image: Tensor) -> Size:
    return image.shape[-2], image.shape[-1]


def require_at_most_limit(size: Size) -> None:
    if size[0] * size[1] > MOST_PIXELS:
        raise MyopiaError(f"{size[1]} x {size[0]} pixels is over the limit of {MOST_PIXELS // 10**6} megapixels.")


def pixels_in(box: Box, size: Size) -> tuple[slice, slice]:
    """The rows and columns of the part of a box that is inside the picture: at least one of each."""

    def span(start: float, stop: float, length: int) -> slice:
        first = min(max(0, math.floor(start * length)), length - 1)
        return slice(first, min(max(first + 1, math.ceil(stop * length)), length))

    return span(box[1], box[3], size[0]), span(box[0], box[2], size[1])


def working_size(photo: Size, size: int, multiple: int) -> Size:
    """The photo's shape with about size x size pixels, in sides that the model takes."""
    scale = size / (photo[0] * photo[1]) ** 0.5
    height, width = (max(SMALLEST_SIDE, multiple * round(side * scale / multiple)) for side in photo)
    return height, width


def to_levels(image: Tensor) -> Tensor:
    """The nearest 8-bit values, as uint8 on the CPU. OpenCV gets them in one pass, with no second float copy."""
    import cv2

    if image.dtype == torch.uint8:
        return image.cpu()
    order = sorted(range(image.ndim), key=image.stride().__getitem__, reverse=True)
    values = np.ascontiguousarray(image.detach().float().cpu().permute(order).numpy())
    row = values.reshape(1, -1)
    levels = cv2.addWeighted(row, 255, row, 0, 0, dtype=cv2.CV_8U).reshape(values.shape)
    return torch.from_numpy(levels).permute(np.argsort(order).tolist())


def to_floats(image: Tensor) -> Tensor:
    """The reverse of `to_levels`. Floats stay as they are."""
    if image.dtype != torch.uint8:
        return image
    return image.to(torch.float32, memory_format=torch.contiguous_format).div_(255)


def to_array(image: Tensor) -> NDArray:
    """8-bit values, channels last."""
    import cv2

    levels = to_levels(image).numpy()
    return cv2.merge([*levels]) if len(levels) == 1 or levels[0].flags.c_contiguous else levels.transpose(1, 2, 0)


def quantise(image: Tensor) -> Tensor:
    """Exactly k / 255 in fp32, which even a saver that truncates stores unchanged."""
    return image.float().clamp(0, 1).mul_(255).round_().div_(255)


def require_image(image: Tensor) -> None:
    if image.ndim != 3 or len(image) not in (1, 3, 4):
        raise MyopiaError(f"An image needs 1, 3 or 4 channels; this one has the shape {tuple(image.shape)}.")
    require_at_most_limit(size_of(image))
    # Not with torch, whose threads would go on spinning while the face model wants the cores.
    if image.is_floating_point() and not np.isfinite(image.detach().float().cpu().numpy().sum()):
        raise MyopiaError("The image holds NaN or infinite values.")


def is_grey(image: Tensor) -> bool:
    return bool((image.amax(0) - image.amin(0)).max() < GREY)


def rgb_levels(image: Tensor) -> Tensor:
    """Without alpha, and with grey in all three channels. It may share the image's memory."""
    return to_levels(image[:3]).expand(3, -1, -1)


def rgb_array(image: Tensor) -> NDArray:
    """Returns any image as the 8-bit [H, W, 3] array that face models read."""
    require_image(image)
    return np.ascontiguousarray(to_array(rgb_levels(image)))


def as_rgb(image: Tensor) -> Tensor:
    """A grey, RGB or RGBA image from anywhere, as 8-bit RGB values on the CPU."""
    require_image(image)
    return to_floats(rgb_levels(image))


def visible_levels(image: Tensor) -> Tensor:
    """RGB, black where the image is fully transparent: editors leave what was erased there, faces too."""
    require_image(image)
    rgb = rgb_levels(image)
    return rgb * (to_levels(image[3:]) > 0) if len(image) == 4 else rgb


def visible_rgb(image: Tensor) -> Tensor:
    return to_floats(visible_levels(image))


def resize(image: Tensor, size: Size) -> Tensor:
    """Antialiased bicubic resampling of [C, H, W], as Pillow does it. The result may overshoot the input's range."""
    if size_of(image) == size:
        return image
    return functional.interpolate(image[None], size, mode="bicubic", antialias=True)[0]


def _cubic_weights(before: int, after: int, device: torch.device) -> Tensor:
    """Keys' cubic, widened when it shrinks. It is written out because many Macs have no antialiased resampling."""
    step = before / after
    centres = (torch.arange(after, device=device) + 0.5) * step - 0.5
    x = ((torch.arange(before, device=device) - centres[:, None]) / max(1, step)).abs_().clamp_(max=2)
    weights = torch.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)
    return weights / weights.sum(1, keepdim=True)


def resampling(lengths: Sequence[int], device: torch.device) -> Tensor:
    """The matrix that does `resize` to one axis, through each of these lengths in turn. Every device can derive it."""
    return reduce(torch.matmul, [_cubic_weights(*each, device) for each in pairwise(lengths)][::-1])


def resize_mask(mask: Tensor, size: Size) -> Tensor:
    """Resamples a boolean [C, H, W] mask."""
    return functional.interpolate(mask[None].to(torch.uint8), size, mode="nearest-exact")[0].bool()


def thumbnail(image: Tensor, longest: int) -> Tensor:
    return resize(image.float().cpu(), shrunk_size(size_of(image), longest))


def shrunk_size(size: Size, longest: int) -> Size:
    """Returns the size at which the longer side is at most `longest`."""
    scale = min(1, longest / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def shrunk_levels(image: Tensor, longest: int) -> Tensor:
    """Shrinks a whole photo in 8 bits. Pillow weighs colours by alpha, so what is transparent does not bleed in."""
    size = shrunk_size(size_of(image), longest)
    if size == size_of(image):
        return to_levels(image)
    return levels_of(to_pil(image).resize(size[::-1], Image.Resampling.LANCZOS, reducing_gap=3))


def to_pil(image: Tensor) -> Image.Image:
    """A Pillow image that carries pixels and nothing else."""
    return Image.fromarray(to_array(image))


def levels_of(image: Image.Image) -> Tensor:
    """From a Pillow image with 8 bits a channel."""
    return torch.from_numpy(np.atleast_3d(np.array(image))).movedim(-1, 0)


def from_array(rgb: NDArray) -> Tensor:
    return to_floats(torch.from_numpy(rgb).movedim(-1, 0))


def from_pil(image: Image.Image) -> Tensor:
    return to_floats(levels_of(image))
