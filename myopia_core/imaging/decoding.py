"""Reading a photo file as a viewer shows it."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, UnidentifiedImageError
from torch import Tensor

from ..errors import MyopiaError, naming_lack_of_memory
from .colour import as_srgb, beyond_srgb, profile_of
from .credits import Credits, credits_of
from .metadata import upright, without_extras
from .tensors import levels_of, require_at_most_limit, shrunk_levels, size_of, to_floats, to_pil

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF")
# Photos that cannot be read are still found, so that they fail by name and are not passed over in silence.
RAW = {".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2"}


@dataclass(frozen=True)
class Photo:
    values: Tensor  # upright sRGB, as levels or floats: [3, H, W], or [4, H, W] with transparency
    wide: Image.Image | None = None  # its values in its own colour space, where it has colours that sRGB lacks
    credits: Credits = field(default_factory=Credits)

    @property
    def pixels(self) -> Tensor:
        return to_floats(self.values)

    def shrunk(self, long_edge: int) -> "Photo":
        """Returns the photo with no side longer than `long_edge`. With 0 it stays as it is."""
        if not 0 < long_edge < max(size_of(self.values)):
            return self
        values = shrunk_levels(self.values, long_edge)
        if not self.wide:
            return replace(self, values=values)
        stored = self.wide.copy()
        if len(values) == 4:
            stored.putalpha(to_pil(self.values[3:]))
        wide = to_pil(shrunk_levels(levels_of(stored), long_edge)[:3])
        wide.info = self.wide.info
        return replace(self, values=values, wide=wide)


@contextmanager
def _our_limits() -> Iterator[None]:
    """Pillow's size limit is lower than ours, and a host may have told it to pad cut files with grey."""
    hosts = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES
    Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = None, False
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = hosts


def _open(source: Path | io.BytesIO) -> Image.Image:
    from pillow_heif import register_heif_opener

    register_heif_opener()
    Image.init()
    return Image.open(source, formats=[each for each in FORMATS if each in Image.OPEN])


def is_photo(file: Path) -> bool:
    """Says whether a file starts as a picture that can be read, whatever it is called."""
    with suppress(Exception), _our_limits(), _open(file):
        return True
    return False


def _read(source: Path | io.BytesIO) -> Photo:
    with naming_lack_of_memory(), _our_limits(), _open(source) as file:
        require_at_most_limit(file.size[::-1])
        file.load()
        return replace(_as_viewed(upright(file), profile_of(file)), credits=credits_of(file))


def decode(source: Path | io.BytesIO) -> Photo:
    """Reads the first frame. Errors give the cause, and leave naming the file to the caller."""
    if isinstance(source, Path) and source.suffix.lower() in RAW:  # Some would open, as their thumbnail.
        raise MyopiaError("raw files cannot be read. Export it as JPEG or TIFF.")
    try:
        try:
            return _read(source)
        except (OSError, ValueError, SyntaxError):
            content = source.read_bytes() if isinstance(source, Path) else source.getvalue()
            return _read(io.BytesIO(without_extras(content)))
    except MyopiaError:
        raise
    except UnidentifiedImageError as error:
        raise MyopiaError(f"not an image in a format that can be read ({', '.join(FORMATS)}).") from error
    except Exception as error:  # Pillow's parsers raise errors of every kind for a damaged file.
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
