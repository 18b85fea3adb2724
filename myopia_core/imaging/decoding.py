"""Reading a photo file as a viewer shows it."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageFile, ImageOps, UnidentifiedImageError
from torch import Tensor

from ..errors import MyopiaError
from .colour import as_srgb, beyond_srgb, profile_of
from .tensors import levels_of, require_at_most_limit, to_floats

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF")
# Photos that cannot be read are still found, so that they fail by name and are not passed over in silence.
RAW = {".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2"}


@dataclass(frozen=True)
class Photo:
    values: Tensor  # upright sRGB, as levels or floats: [3, H, W], or [4, H, W] with transparency
    wide: Image.Image | None = None  # its values in its own colour space, where it has colours that sRGB lacks

    @property
    def pixels(self) -> Tensor:
        return to_floats(self.values)


@contextmanager
def _our_limits() -> Iterator[None]:
    """Pillow's size limit is lower than ours, and a host may have told it to pad cut files with grey."""
    hosts = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES
    Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = None, False
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = hosts


def decode(source: Path | io.BytesIO) -> Photo:
    """The first frame. Errors give the cause, and leave naming the file to the caller."""
    from pillow_heif import register_heif_opener

    if isinstance(source, Path) and source.suffix.lower() in RAW:  # some would open, as their thumbnail
        raise MyopiaError("raw files cannot be read. Export it as JPEG or TIFF.")
    register_heif_opener()
    Image.init()
    try:
        with _our_limits(), Image.open(source, formats=[each for each in FORMATS if each in Image.OPEN]) as file:
            require_at_most_limit(file.size[::-1])
            file.load()
            profile = profile_of(file)
            return _as_viewed(ImageOps.exif_transpose(file), profile)
    except UnidentifiedImageError as error:
        raise MyopiaError(f"not an image in a format that can be read ({', '.join(FORMATS)}).") from error
    except (OSError, EOFError, ValueError, SyntaxError, RuntimeError, ImageCms.PyCMSError) as error:
        raise MyopiaError(f"cannot be read: {error}") from error


def _as_viewed(image: Image.Image, profile: bytes | None) -> Photo:
    if image.mode in ("I", "F"):
        raise ValueError("32-bit images have no fixed range. Export it with 8 or 16 bits a channel.")
    alpha = None
    if image.mode.startswith("I;16"):  # Pillow's own conversion would clip it to white
        values = np.asarray(image)
        if "transparency" in image.info:
            alpha = Image.fromarray(values != image.info["transparency"]).convert("L")
        image = Image.fromarray((values / 257).round().astype(np.uint8))
    elif image.mode.endswith(("A", "a")) or "transparency" in image.info or image.mode == "P":
        alpha = image.convert("RGBA").getchannel("A")
    image.info.pop("transparency", None)
    viewed = as_srgb(image, profile)
    if alpha and (image.mode != "P" or alpha.getextrema()[0] != 255):
        viewed.putalpha(alpha)
    return Photo(levels_of(viewed), beyond_srgb(image, profile))
