"""Choices of faces as people type them, in flags and forms."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ..errors import MyopiaError
from ..photos import find_photos
from .settings import TypedChoices
from .sources import Album, Source


def with_choices(album: Album, typed: TypedChoices) -> Album:
    """Gives each photo the choices and the mask that are meant for it."""
    sources = list(album.sources)
    for kind, read in {"include": _numbers, "exclude": _numbers, "add": _point, "pick": _pick}.items():
        for text in getattr(typed, kind):
            name, _, listed = text.rpartition(":")
            index = _index_of(sources, name.strip(), text)
            values = read(listed)
            choice = sources[index].choice
            sources[index] = replace(sources[index], choice=replace(choice, **{kind: getattr(choice, kind) + values}))
    masks = find_photos(typed.masks)
    if len(masks) == 1 and typed.masks[0].is_file() and not _named(sources, masks[0].stem):
        return replace(album, sources=[replace(each, mask=masks[0]) for each in sources])
    for mask in masks:
        index = _index_of(sources, mask.stem, mask.name)
        sources[index] = replace(sources[index], mask=mask)
    return replace(album, sources=sources)


def _named(sources: Sequence[Source], name: str) -> list[int]:
    """Finds photos by their path, or failing that by their name or stem."""
    paths = [PurePosixPath(each.name) for each in sources]
    exact = [index for index, each in enumerate(sources) if Path(name) in (Path(each.name), each.file)]
    return exact or [index for index, path in enumerate(paths) if name in (path.name, path.stem)]


def _index_of(sources: Sequence[Source], name: str, text: str) -> int:
    if not name and len(sources) > 1:
        raise MyopiaError(f"Say which photo {text!r} is about, as in {sources[0].name}:{text}.")
    found = _named(sources, name) if name else [0]
    if len(found) != 1:
        raise MyopiaError(f"{text!r} must name one of the photos, and {len(found)} are called {name!r}.")
    return found[0]


def _numbers(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\s*\d+([,\s]+\d+)*\s*", text):
        raise MyopiaError(f"Faces are chosen by their numbers, as in 1,3, and not as {text!r}.")
    return tuple(map(int, re.findall(r"\d+", text)))


def _point(text: str) -> tuple[tuple[float, float]]:
    if not (found := re.fullmatch(r"\s*(\d+(?:\.\d+)?)[,\s]+(\d+(?:\.\d+)?)\s*", text)):
        raise MyopiaError(f"A face is added by its x and y in pixels, as in 640,410, and not as {text!r}.")
    return ((float(found[1]), float(found[2])),)


def _pick(text: str) -> tuple[tuple[int, int]]:
    if not (found := re.fullmatch(r"\s*(\d+)\s*=\s*(\d{1,3})\s*", text)) or not int(found[2]):
        raise MyopiaError(f"A candidate is picked as FACE=CANDIDATE, as in 1=3, and not as {text!r}.")
    return ((int(found[1]), int(found[2])),)
