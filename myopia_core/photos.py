"""Photos on disk: finding them, loading them as tensors, and writing bare pixels."""

import io
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from torch import Tensor

from .errors import MyopiaError
from .files import write_bytes
from .imaging.decoding import RAW, decode
from .imaging.lazy import Lazy
from .imaging.tensors import to_pil

SUFFIXES = {*".jpg .jpeg .jpe .jfif .png .webp .avif .heic .heif .hif .tif .tiff .bmp .gif .jxl".split(), *RAW}  # noqa: SIM905


def photos_inside(folder: Path) -> list[Path]:
    return [
        file
        for file in sorted(folder.iterdir())
        if file.suffix.lower() in SUFFIXES and not file.name.startswith(".") and not file.is_dir()
    ]


def find_photos(paths: Iterable[Path]) -> list[Path]:
    """The given files, and the photos directly inside the given folders, each once."""
    found = []
    for path in paths:
        if not path.exists():
            raise MyopiaError(f"{path}: no such file or folder.")
        if not (inside := photos_inside(path) if path.is_dir() else [path]):
            raise MyopiaError(f"{path}: there are no photos in this folder.")
        found += inside
    return list({file.resolve(): file for file in found}.values())


def load_photo(path: Path) -> Tensor:
    """Upright sRGB, as [3, H, W], or [4, H, W] when the file has transparency."""
    try:
        return decode(path).pixels
    except MyopiaError as error:
        raise MyopiaError(f"{path}: {error}") from error


def load_photos(paths: Iterable[Path]) -> Lazy:
    return Lazy(partial(load_photo, file) for file in find_photos(paths))


def save_jpeg(image: Tensor, path: Path) -> None:
    """Writes a picture that is only for looking at, with no metadata."""
    file = io.BytesIO()
    to_pil(image[:3]).save(file, "JPEG", quality=92, subsampling="4:4:4")
    write_bytes(file.getvalue(), path)


def save_photo(image: Tensor, path: Path, compression: int = 3) -> None:
    """Writes a PNG with no metadata."""
    file = io.BytesIO()
    to_pil(image).save(file, "PNG", compress_level=compression)
    write_bytes(file.getvalue(), path)
