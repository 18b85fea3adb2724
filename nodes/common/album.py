"""What travels between nodes as photos: IMAGE batches, or albums, whose photos stay on disk until they are needed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from comfy_api.latest import io
from torch import Tensor

from ...myopia_core.errors import MyopiaError
from ...myopia_core.imaging.lazy import Lazy
from ...myopia_core.imaging.tensors import thumbnail

if TYPE_CHECKING:
    from ...myopia_core.jobs.sources import Album, Source
    from .provenance import Cloaking

ALBUM = io.Custom("MYOPIA_ALBUM")
GLIMPSE = 1024


@dataclass(frozen=True)
class NodeAlbum:
    """The value of an album socket."""

    album: Album
    cloaking: Cloaking | None = None  # What Protect or Mark did, if it comes from there.
    whole_input: bool = False  # It is whatever lies in the input folder, which nobody picked.


Photos = Sequence[Tensor | NodeAlbum]


def photos_input(name: str, tooltip: str, optional: bool = False) -> Any:
    return io.MultiType.Input(name, [io.Image, ALBUM], optional=optional, tooltip=tooltip)


def sources_in(values: Photos | None) -> list[Source]:
    from ...myopia_core.jobs.sources import Source

    sources: list[Source] = []
    for value in values or ():
        if isinstance(value, NodeAlbum):
            sources += value.album.sources
        elif value.ndim != 4:
            raise MyopiaError(f"An IMAGE is [batch, height, width, channels]; this one is {list(value.shape)}.")
        else:
            first = len(sources) + 1
            sources += [Source(image.movedim(-1, 0), f"Photo {number}") for number, image in enumerate(value, first)]
    if values is not None and not sources:
        raise MyopiaError("There are no images in the batch.")
    return sources


def album_in(values: Photos) -> Album:
    """Joins all that an input was given, with the files in its albums that are no photos."""
    from ...myopia_core.jobs.sources import Album

    return Album(sources_in(values), [other for each in albums_in(values) for other in each.album.others])


def albums_in(values: Photos | None) -> list[NodeAlbum]:
    return [each for each in values or () if isinstance(each, NodeAlbum)]


def photos_in(values: Photos | None) -> Lazy:
    """Returns each photo, channels first."""
    return Lazy(source.pixels for source in sources_in(values))


def reference_sources(values: Photos | None) -> list[Source]:
    """Returns photos that say who the person is. Whatever lies in the input folder cannot say that."""
    if any(each.whole_input for each in albums_in(values)):
        raise MyopiaError(
            "Add a reference first: press New album on References, and pick a photo of the person. "
            "It is set to '.', the whole input folder, which may hold anyone."
        )
    return sources_in(values)


def glimpses_in(values: Photos) -> Lazy:
    """For nodes that only illustrate: an album's photos are shrunk, so that the results fit in memory together."""

    def load(source: Source) -> Tensor:
        return thumbnail(source.pixels(), GLIMPSE) if isinstance(source.content, Path) else source.pixels()

    return Lazy(partial(load, source) for source in sources_in(values))


def as_batch(photos: Iterable[Tensor]) -> Tensor:
    first, *rest = photos
    return (torch.stack([first, *rest]) if rest else first[None]).movedim(1, -1)


def batched_like(values: Photos, photos: Iterable[Tensor]) -> list[Tensor]:
    """Reverses `photos_in`: results go back into batches of the lengths that they came in."""
    lengths: list[int] = []
    for value in values:
        lengths += [1] * len(value.album.sources) if isinstance(value, NodeAlbum) else [len(value)]
    remaining = iter(photos)
    return [as_batch([next(remaining) for _ in range(length)]) for length in lengths if length]


@contextmanager
def naming_photo(index: int, count: int) -> Iterator[None]:
    try:
        yield
    except MyopiaError as error:
        raise MyopiaError(f"Photo {index + 1} of {count}: {error}") from error
