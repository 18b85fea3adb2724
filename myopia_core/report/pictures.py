"""Scores and reports as pictures."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw
from torch import Tensor

from ..faces.crop import head_crop
from ..imaging.sheet import GAP, Tile, font_of, sheet, stacked, text_block
from ..imaging.tensors import as_rgb, from_pil, thumbnail, to_pil
from ..progress import smoothed
from ..score.faces import Sighting
from ..score.identity import Person
from ..score.likeness import Match, Score
from .answers import AT_BEST_WEAKENED, NOT_TESTED
from .check_report import CheckReport
from .evidence import RUNS
from .verdict import INCONCLUSIVE, NOT_PROTECTED, PROTECTED, WEAKENED

CELL = 160
COLUMNS = 8
WIDTH = GAP + COLUMNS * (CELL + GAP)
CAPTION_LENGTH = 23
MOST_HEADS = 3  # In the picture. The page has them all.
GREY = "#57606a"
COLOURS = {
    PROTECTED: "#1a7f37",
    WEAKENED: "#9a6700",
    NOT_PROTECTED: "#cf222e",
    INCONCLUSIVE: GREY,
    NOT_TESTED: GREY,
    AT_BEST_WEAKENED: "#bc4c00",
}
CURVES = {
    "clean": "#0072b2",
    "cloaked": "#d55e00",
    "clean_laundered": "#56b4e9",
    "laundered": "#009e73",
    "mixed": "#cc79a7",
}
HEADS = {
    "clean": "Original",
    "cloaked": "Cloaked",
    "cloaked_upload": "Uploaded",
    "clean_round_trip": "VAE, original",
    "cloaked_round_trip": "VAE, cloaked",
}


def _tile(image: Tensor, face: Match | None, caption: str) -> Tile:
    """The picture with a box around the face that was scored."""
    small = to_pil(as_rgb(thumbnail(image, 2 * CELL)))
    if face:
        corners = [share * side for share, side in zip(face.box, small.size * 2, strict=True)]
        ImageDraw.Draw(small).rectangle(corners, outline="#00e0ff", width=2)
    return caption, from_pil(small)


def scored_tiles(images: Sequence[Tensor], score: Score) -> list[Tile]:
    return [_tile(*each) for each in zip(images, score.faces, score.captions, strict=False)]


def _head(face: Sighting, caption: str) -> Tile:
    return _tile(head_crop(face.picture, face.inside), None, caption)


def reference_tiles(person: Person) -> list[Tile]:
    read = zip(person.faces, person.left_out, strict=True)
    return [_head(face, f"left out: {why}" if why else "used") for face, why in read if face]


def _section(title: str, tiles: Sequence[Tile]) -> Tensor:
    rows = [tiles[first : first + COLUMNS] for first in range(0, len(tiles), COLUMNS)]
    return stacked(text_block([title], WIDTH, paper="#eaeef2"), sheet(rows, CELL))


def score_sheet(images: Sequence[Tensor], names: Sequence[str], score: Score, person: Person) -> Tensor:
    scored = zip(scored_tiles(images, score), names, strict=True)
    tiles = [(f"{caption}  {name}"[:CAPTION_LENGTH], image) for (caption, image), name in scored]
    return stacked(_section(str(score), tiles), _section("References", reference_tiles(person)))


def loss_plot(curves: Mapping[str, Sequence[float]], height: int = 240) -> Tensor:
    smooth = {name: np.array(smoothed(losses)) for name, losses in curves.items()}
    low, high = min(map(min, smooth.values())), max(map(max, smooth.values()))
    canvas, font = Image.new("RGB", (WIDTH, height), "white"), font_of(14)
    draw, (left, top, right, bottom) = ImageDraw.Draw(canvas), (60, 28, WIDTH - GAP, height - 24)
    draw.rectangle((left, top, right, bottom), outline="#d0d7de")
    draw.text((left, 6), "Training loss (moving average):", "black", font)
    draw.text((GAP, top), f"{high:.3f}", "black", font)
    draw.text((GAP, bottom - 16), f"{low:.3f}", "black", font)
    draw.text((right, bottom + 4), f"step {max(map(len, curves.values()))}", "black", font, anchor="ra")
    for index, (name, values) in enumerate(smooth.items()):
        ys = bottom - (values - low) / ((high - low) or 1) * (bottom - top)
        draw.line(list(zip(np.linspace(left, right, len(ys)), ys, strict=True)), CURVES[name], 2)
        draw.text((left + 220 + 130 * index, 6), name.replace("_", " "), CURVES[name], font)
    return from_pil(canvas)


def run_rows(report: CheckReport) -> list[tuple[str, list[Tile]]]:
    """Each run's samples under its title, as the first recogniser scored them."""
    scores = report.findings[0].runs
    return [(RUNS[name], scored_tiles(report.evidence.runs[name].samples, score)) for name, score in scores.items()]


def head_rows(report: CheckReport) -> list[tuple[str, list[Tile]]]:
    """Each face under its photo's name, in each view, as the first recogniser scored it."""
    scores = report.findings[0].photos
    return [
        (each.name, [_head(each.first(view), f"{HEADS[view]}: {scores[view].captions[index]}") for view in scores])
        for index, each in enumerate(report.evidence.appearances)
    ]


def report_losses(report: CheckReport) -> Tensor | None:
    curves = {name: run.losses for name, run in report.evidence.runs.items() if run.losses and name in CURVES}
    return loss_plot(curves) if curves else None


def report_picture(report: CheckReport) -> Tensor:
    """The answers, then one row of each run, so that a column holds one seed, then the first few faces."""
    parts = []
    for answer in report.answers:
        parts.append(text_block([answer.title], WIDTH, 28, "white", COLOURS[answer.outcome]))
        parts.append(text_block([answer.headline, f"Next: {answer.next_step}"], WIDTH, 20))
    parts += [_section(title, tiles[:: math.ceil(len(tiles) / COLUMNS)]) for title, tiles in run_rows(report)]
    parts += [_section(name, tiles) for name, tiles in head_rows(report)[:MOST_HEADS]]
    footer = "Each number is a likeness to you: 0 is a stranger's. Keep this private: it shows uncloaked faces."
    return stacked(*parts, text_block([footer], WIDTH, 14))
