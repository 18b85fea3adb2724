"""What travels between nodes as photos: IMAGE batches, or albums, whose photos stay on disk until they are needed."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from comfy_api.latest import io
from torch import Tensor

from ...myopia_core.errors import MyopiaError
from ...myopia_core.imaging.decoding import Photo, decode
from ...myopia_core.imaging.lazy import Lazy
from ...myopia_core.imaging.tensors import thumbnail, to_floats

ALBUM = io.Custom("MYOPIA_ALBUM")
GLIMPSE = 1024


@dataclass(frozen=True)
class Entry:
    content: Path | Tensor
    name: str | None = None  # of the file that it first came from
    original: "Entry | None" = None  # what it was before Protect

    def read(self) -> Photo:
        return decode(self.content) if isinstance(self.content, Path) else Photo(self.content)

    def values(self) -> Tensor:
        """A file's levels, or the tensor."""
        try:
            return self.read().values
        except MyopiaError as error:
            raise MyopiaError(f"{self.name}: {error}") from error

    def pixels(self) -> Tensor:
        return to_floats(self.values())


@dataclass(frozen=True)
class Album:
    entries: Sequence[Entry]
    failures: Sequence[str] = ()  # the photos that were lost on the way here


Photos = Sequence[Tensor | Album]


def photos_input(name: str, tooltip: str, optional: bool = False) -> Any:
    return io.MultiType.Input(name, [io.Image, ALBUM], optional=optional, tooltip=tooltip)


def entries_in(values: Photos | None) -> list[Entry]:
    entries: list[Entry] = []
    for value in values or ():
        if isinstance(value, Album):
            entries += value.entries
        elif value.ndim != 4:
            raise MyopiaError(f"An IMAGE is [batch, height, width, channels]; this one is {list(value.shape)}.")
        else:
            entries += [Entry(image.movedim(-1, 0)) for image in value]
    if values is not None and not entries:
        raise MyopiaError("There are no images in the batch.")
    return entries


def failures_in(values: Photos) -> list[str]:
    return [failure for value in values if isinstance(value, Album) for failure in value.failures]


def photos_in(values: Photos | None) -> Lazy:
    """Each photo, channels first."""
    return Lazy(entry.pixels for entry in entries_in(values))


def glimpses_in(values: Photos) -> Lazy:
    """For nodes that only illustrate: an album's photos are shrunk, so that the results fit in memory together."""

    def load(entry: Entry) -> Tensor:
        return thumbnail(entry.pixels(), GLIMPSE) if entry.name else entry.pixels()

    return Lazy(partial(load, entry) for entry in entries_in(values))


def as_batch(photos: Iterable[Tensor]) -> Tensor:
    first, *rest = photos
    return (torch.stack([first, *rest]) if rest else first[None]).movedim(1, -1)


def batched_like(values: Photos, photos: Iterable[Tensor]) -> list[Tensor]:
    """The reverse of `photos_in`: results go back into batches of the lengths that they came in."""
    remaining = iter(photos)
    lengths = (n for each in values for n in ([1] * len(each.entries) if isinstance(each, Album) else [len(each)]))
    return [as_batch([next(remaining) for _ in range(length)]) for length in lengths if length]


@contextmanager
def naming_photo(index: int, count: int) -> Iterator[None]:
    try:
        yield
    except MyopiaError as error:
        raise MyopiaError(f"Photo {index + 1} of {count}: {error}") from error
