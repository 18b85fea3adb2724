"""Photos on disk: finding them, reading them as a viewer shows them, and writing bare pixels."""

import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError
from torch import Tensor

from .errors import MyopiaError
from .files import whole
from .images import from_pil, to_pil

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF")
# Photos that cannot be read are still found, so that they fail by name and are not passed over in silence.
UNREADABLE = {".heic", ".heif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2"}
SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".tif", ".tiff", ".bmp", ".gif"} | UNREADABLE


def find_photos(paths: Iterable[Path]) -> list[Path]:
    """The given files, and the photos directly inside the given folders, each once."""
    found = []
    for path in paths:
        if path.is_dir():
            inside = [
                file
                for file in sorted(path.iterdir())
                if file.suffix.lower() in SUFFIXES and not file.name.startswith(".") and not file.is_dir()
            ]
            if not inside:
                raise MyopiaError(f"{path}: there are no photos in this folder.")
            found += inside
        elif path.exists():
            found.append(path)
        else:
            raise MyopiaError(f"{path}: no such file or folder.")
    return list({file.resolve(): file for file in found}.values())


def load_photo(path: Path) -> Tensor:
    """Upright sRGB, as [3, H, W], or [4, H, W] when the file has transparency."""
    try:
        with Image.open(path, formats=FORMATS) as file:
            image = ImageOps.exif_transpose(file)
        return from_pil(_as_viewed(image))
    except UnidentifiedImageError as error:
        raise MyopiaError(f"{path}: not an image in a format that can be read ({', '.join(FORMATS)}).") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError, ImageCms.PyCMSError) as error:
        raise MyopiaError(f"{path}: cannot be read: {error}") from error


def load_photos(paths: Iterable[Path]) -> list[Tensor]:
    return [load_photo(file) for file in find_photos(paths)]


def _as_viewed(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode in ("I", "F"):
        raise ValueError("32-bit images have no fixed range. Export it with 8 or 16 bits a channel.")
    if image.mode.startswith("I;16"):  # Pillow's own conversion would clip it to white
        image = Image.fromarray((np.asarray(image) / 257).round().astype(np.uint8))
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    if profile:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        mode = {"GRAY": "L", "CMYK": "CMYK"}.get(source.profile.xcolor_space.strip(), "RGB")
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
        image = transform.apply(image.convert(mode))
    image = image.convert("RGB")
    if alpha:
        image.putalpha(alpha)
    return image


def save_photo(image: Tensor, path: Path) -> None:
    """Writes a PNG with no metadata."""
    with whole(path) as partial:
        to_pil(image).save(partial, "PNG", compress_level=3)
