"""Captioned pictures laid out in rows."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from .images import from_pil, thumbnail, to_pil

Tile = tuple[str, Tensor]
GAP = 8
CAPTION = 24


def sheet(rows: Sequence[Sequence[Tile]], cell: int = 256) -> Tensor:
    """Each picture is shrunk to fit a square of `cell` pixels."""
    canvas = Image.new("RGB", (GAP + max(map(len, rows)) * (cell + GAP), len(rows) * (cell + CAPTION) + GAP), "white")
    draw, font = ImageDraw.Draw(canvas), ImageFont.load_default(14)
    for row, tiles in enumerate(rows):
        for column, (caption, image) in enumerate(tiles):
            left, top = GAP + column * (cell + GAP), row * (cell + CAPTION) + CAPTION
            draw.text((left, top - 18), caption, "black", font)
            canvas.paste(to_pil(thumbnail(image, cell)), (left, top))
    return from_pil(canvas)
