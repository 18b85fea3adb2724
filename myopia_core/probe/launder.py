"""What sites and attackers do to a photo before training, with real codecs."""

import random
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageFilter
from torch import Tensor

from ..backbone.base import Backbone
from ..backbone.sampling import sample, starting_noise
from ..errors import MyopiaError
from ..files import write_text
from ..imaging.tensors import as_rgb, from_pil, resize, size_of, to_pil, working_size
from ..imaging.upload import through_codec
from ..options import SEED
from ..photos import save_photo
from ..progress import Callback, Progress, silent
from .settings import LaunderSettings

LARGEST_SIDE = 16383  # WebP's limit


def _window(length: int, share: float, draw: random.Random) -> tuple[int, int]:
    cut = max(1, int(length * share))
    start = draw.randint(1, cut)
    start -= start % 8 == 0
    return start, start + length - cut


def _filtered(image: Image.Image, passes: int) -> Image.Image:
    """Many light bilateral passes wipe out fine noise, and a guided filter puts the photo's edges back."""
    from kornia.filters import guided_blur

    smooth = np.asarray(image, np.float32)
    for _ in range(passes):
        smooth = cv2.bilateralFilter(smooth, 5, 8, 8)
    planes = torch.from_numpy(smooth).movedim(-1, 0)[:, None] / 255
    return to_pil(guided_blur(from_pil(image)[:, None], planes, 9, (4 / 255) ** 2)[:, 0])


@torch.no_grad()
def _purified(photo: Tensor, backbone: Backbone, strength: float, seed: int, callback: Callback) -> Tensor:
    """Comes back at the model's own resolution, which is all that a trainer would keep."""
    size = working_size(size_of(photo), backbone.native_size, backbone.multiple)
    source, empty = backbone.vae.encode(resize(photo, size).clamp(0, 1)[None]), backbone.condition("", size)
    start, steps = starting_noise(backbone, size, [seed]), max(2, round(50 * strength))
    latents = sample(
        backbone, start, empty, empty, steps=steps, guidance=1, source=source, strength=strength, callback=callback
    )
    return as_rgb(backbone.vae.decode(latents)[0])


def require_model(settings: LaunderSettings, model: object) -> None:
    if settings.purify and model is None:
        raise MyopiaError("Purification needs a model. Give one, or set purify to 0.")


def launder(
    photo: Tensor,
    settings: LaunderSettings,
    *,
    seed: int = 0,
    backbone: Backbone | None = None,
    callback: Callback = silent,
) -> Tensor:
    SEED.check("seed", seed)
    require_model(settings, backbone)
    image, draw = to_pil(as_rgb(photo)), random.Random(seed)
    scale = settings.resize * (min(1, settings.longest_side / max(image.size)) if settings.longest_side else 1)
    width, height = (round(side * scale) for side in image.size)
    if min(width, height) < 16 or max(width, height) > LARGEST_SIDE:
        raise MyopiaError(f"It would be {width} x {height} pixels, and sides must be from 16 to {LARGEST_SIDE}.")
    image = image.resize((width, height), Image.Resampling.LANCZOS)
    for codec, quality in (("JPEG", settings.jpeg), ("WEBP", settings.webp)):
        if quality:
            image = through_codec(image, codec, quality)
    if settings.crop:
        (left, right), (top, bottom) = (_window(side, settings.crop, draw) for side in image.size)
        image = image.crop((left, top, right, bottom))
    if settings.greyscale:
        image = ImageEnhance.Color(image).enhance(1 - settings.greyscale)
    if settings.blur:
        image = image.filter(ImageFilter.GaussianBlur(settings.blur))
    if settings.noise:
        grain = torch.randn(3, image.height, image.width, generator=torch.Generator().manual_seed(seed))
        image = to_pil(from_pil(image) + grain * settings.noise / 255)
    if settings.filter:
        image = _filtered(image, settings.filter)
    result = from_pil(image)
    if settings.purify and backbone is not None:
        result = _purified(result, backbone, settings.purify, seed, callback)
    callback(Progress(1))
    return result


def export(photo: Tensor, caption: str, path: Path) -> None:
    """A PNG with its caption in a .txt file of the same name, as kohya, OneTrainer and ComfyUI's trainer read them."""
    save_photo(photo, path)
    write_text(caption + "\n", path.with_suffix(".txt"))
