"""Captioned pictures laid out in rows, under optional text."""

import textwrap
from collections.abc import Sequence
from functools import cache
from typing import Any

from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from .tensors import from_pil, thumbnail, to_pil

Tile = tuple[str, Tensor]
GAP = 8
CAPTION = 24


@cache
def font_of(size: int) -> Any:
    try:
        return ImageFont.load_default(size)
    except TypeError:  # the WebUIs' Pillow has no scalable font, but they have matplotlib's
        from matplotlib.font_manager import findfont

        return ImageFont.truetype(findfont("DejaVu Sans"), size * 7 // 8)


def sheet(rows: Sequence[Sequence[Tile]], cell: int = 256) -> Tensor:
    """Each picture is shrunk to fit a square of `cell` pixels."""
    canvas = Image.new("RGB", (GAP + max(map(len, rows)) * (cell + GAP), len(rows) * (cell + CAPTION) + GAP), "white")
    draw, font = ImageDraw.Draw(canvas), font_of(14)
    for row, tiles in enumerate(rows):
        for column, (caption, image) in enumerate(tiles):
            left, top = GAP + column * (cell + GAP), row * (cell + CAPTION) + CAPTION
            draw.text((left, top - 18), caption, "black", font)
            canvas.paste(to_pil(thumbnail(image[:3], cell)), (left, top))
    return from_pil(canvas)


def text_block(
    paragraphs: Sequence[str], width: int, size: int = 16, ink: str = "black", paper: str = "white"
) -> Tensor:
    lines = [line for each in paragraphs for line in textwrap.wrap(each, int((width - 2 * GAP) / (0.52 * size)))]
    canvas = Image.new("RGB", (width, round(1.4 * size * len(lines)) + 2 * GAP), paper)
    for index, line in enumerate(lines):
        ImageDraw.Draw(canvas).text((GAP, GAP + 1.4 * size * index), line, ink, font_of(size))
    return from_pil(canvas)


def stacked(*pictures: Tensor) -> Tensor:
    """One above another, on white."""
    images = [to_pil(each) for each in pictures]
    canvas = Image.new("RGB", (max(each.width for each in images), sum(each.height for each in images)), "white")
    top = 0
    for image in images:
        canvas.paste(image, (0, top))
        top += image.height
    return from_pil(canvas)
