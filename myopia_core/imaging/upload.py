"""What a site does to a photo that is posted, with the real codec."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .tensors import Size

LONGEST_SIDE = 2048
SCALE = 0.9
QUALITY = 75


def upload_scale(photo: Size) -> float:
    return SCALE * min(1, LONGEST_SIDE / max(photo))


def through_codec(image: Image.Image, codec: str, quality: int) -> Image.Image:
    file = io.BytesIO()
    image.save(file, codec, quality=quality)
    return Image.open(file).convert("RGB")


def uploaded(rgb: NDArray, scale: float) -> NDArray:
    """Shrinks and compresses an 8-bit [H, W, 3] part of a photo."""
    height, width = (max(1, round(scale * side)) for side in rgb.shape[:2])
    image = Image.fromarray(rgb).resize((width, height), Image.Resampling.LANCZOS)
    return np.array(through_codec(image, "JPEG", QUALITY))
